package timeline

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/jobtracker/jobtracker/api"
)

const (
	slowestShown = 5
	// sampleSize is how many attempts a median is taken from, at least, in a job with more.
	sampleSize = 20_000
	// An attempt stands out when it takes skewRatio times the median, and skewTime longer.
	skewRatio = 2
	skewTime  = 100 * time.Millisecond
	// causeRatio is how much larger an input, or slower a tracker, must be to get the blame.
	causeRatio = 1.5
)

// Skew compares a job's slowest maps, or reduces, with the usual ones.
type Skew struct {
	Kind    string
	Median  time.Duration // of the attempts that succeeded
	Slowest []Slow        // Running and killed attempts count with the time that they have had.
	Skewed  bool
	Verdict string
}

// Slow is an attempt, and its time over the median.
type Slow struct {
	Attempt
	Ratio float64
}

// Skews has an entry for each of maps and reduces, once one has succeeded.
func (t *Table) Skews(nowUs int64) (skews []Skew) {
	for _, kind := range workKinds {
		if survey := t.survey(kind, nowUs); len(survey.times) > 0 {
			skews = append(skews, t.judge(survey, nowUs))
		}
	}
	return skews
}

type survey struct {
	times, inputs []float64
	slowest       []*record
	byTracker     []mean
	all           mean
}

type mean struct{ sum, count float64 }

func (m *mean) add(value float64) { m.sum, m.count = m.sum+value, m.count+1 }

func (t *Table) survey(kind api.TaskKind, nowUs int64) survey {
	s := survey{byTracker: make([]mean, len(t.trackers.list))}
	length := func(r *record) int64 { return r.endOr(nowUs) - r.startUs }
	for i := range t.records {
		r := &t.records[i]
		state := r.state()
		if api.TaskKind(r.kind) != kind || r.cleanupTry > 0 || r.mayBeQueued(nowUs) || state == Failed || state == Lost || (state == Killed && r.backup) {
			continue
		}
		if len(s.slowest) < slowestShown || length(r) > length(s.slowest[slowestShown-1]) {
			s.slowest = append(s.slowest, r)
			slices.SortStableFunc(s.slowest, func(a, b *record) int { return cmp.Compare(length(b), length(a)) })
			s.slowest = s.slowest[:min(len(s.slowest), slowestShown)]
		}
		if state == Succeeded {
			s.byTracker[r.tracker].add(float64(length(r)))
			s.all.add(float64(length(r)))
			if len(s.times) == 0 || sampled(r.task, len(t.records), kind) {
				s.times, s.inputs = append(s.times, float64(length(r))), append(s.inputs, float64(r.input))
			}
		}
	}
	return s
}

// sampled picks maps by a hash, since a stride could fall in step with a job's own pattern. Reduces are few enough.
func sampled(task uint32, attempts int, kind api.TaskKind) bool {
	const goldenRatio = 0x9E3779B1
	return kind == api.TaskKind_REDUCE || uint64(task*goldenRatio)*uint64(attempts)>>32 < sampleSize
}

func median(values []float64) float64 {
	slices.Sort(values)
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}

func (t *Table) judge(s survey, nowUs int64) Skew {
	skew := Skew{Median: max(time.Duration(median(s.times)), 1) * time.Microsecond}
	for _, r := range s.slowest {
		attempt := t.attempt(r, nowUs)
		skew.Slowest = append(skew.Slowest, Slow{attempt, float64(attempt.Time) / float64(skew.Median)})
	}
	worst := skew.Slowest[0]
	skew.Kind, skew.Skewed = worst.Kind(), worst.Ratio >= skewRatio && worst.Time-skew.Median >= skewTime

	there, medianInput := s.byTracker[s.slowest[0].tracker], median(s.inputs)
	elsewhere := mean{s.all.sum - there.sum, s.all.count - there.count}
	if worst.Outcome == Succeeded { // A tracker is judged by its other attempts.
		there = mean{there.sum - float64(worst.Time.Microseconds()), there.count - 1}
	}
	slowness := (there.sum / there.count) / (elsewhere.sum / elsewhere.count)
	switch inputRatio := float64(worst.Input) / max(medianInput, 1); {
	case worst.Ratio < skewRatio:
		skew.Verdict = "None stands out."
	case !skew.Skewed:
		skew.Verdict = fmt.Sprintf("All are within %s of the median.", skewTime)
	case inputRatio >= causeRatio && medianInput == 0:
		skew.Verdict = fmt.Sprintf("Data skew: %s had input, and most had none.", worst.Key)
	case inputRatio >= causeRatio:
		skew.Verdict = fmt.Sprintf("Data skew: %s had %.1f× the median input.", worst.Key, inputRatio)
	case there.count > 0 && elsewhere.sum > 0 && slowness >= causeRatio:
		skew.Verdict = fmt.Sprintf("Slow tracker: %s takes %.1f× as long as the others.", worst.Tracker, slowness)
	default:
		skew.Verdict = fmt.Sprintf("Straggler: %s ran for %.1f× the median time.", worst.Key, worst.Ratio)
	}
	return skew
}
