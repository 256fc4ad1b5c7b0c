package scheduler

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/jobtracker/jobtracker/api"
)

const (
	keptRatios = 5
	// leastTelling is the expected time below which a task says more about chance than about its tracker.
	leastTelling = 0.1
	// anchor pulls each slowness towards 1. Expected times are derived from slowness in turn, so both could drift.
	anchor = 0.95
)

// speed is how a tracker's latest tasks compared with their expected times.
type speed struct {
	ratios   []float64
	factor   float64   // 0 until it is known
	ordinary time.Time // when it last finished a task in the time that its slowness foretold
}

func (s *speed) slowness() float64 { return cmp.Or(s.factor, 1) }

// add takes the median, since one slow task may be the fault of its input.
func (s *speed) add(ratio float64) {
	s.ratios = append(s.ratios[max(0, len(s.ratios)-keptRatios+1):], ratio)
	var room [keptRatios]float64
	sorted := append(room[:0], s.ratios...)
	slices.Sort(sorted)
	s.factor = math.Pow(sorted[(len(sorted)-1)/2]*sorted[len(sorted)/2], anchor/2)
}

// learn draws on the end of a map or reduce attempt, while that is still among the runs.
func (s *Scheduler) learn(now time.Time, r *run, event *api.Event) {
	switch {
	case event.State == api.AttemptState_ATTEMPT_SUCCEEDED:
		r.stage.brief.add(time.Duration(event.Result.RunUs) * time.Microsecond)
		if event.Result.InputBytes > 0 {
			r.size = sizeOf(event.Result.InputBytes)
		}
		r.learnFromSuccess(now, seconds(event.Result.RunUs))
	case event.KillReason != api.KillReason_KILL_RIVAL_WON:
	case r.backup:
		r.stage.race.wasted++
	default:
		r.stage.race.won++
		r.learnFromDefeat()
	}
}

func (r *run) learnFromSuccess(now time.Time, took float64) {
	st, speed := r.stage, &r.tracker.speed
	if m := st.pace.current(); m.covers(r.size) && m.expect(r.size) >= leastTelling && !r.hardInput {
		ratio := max(took, leastTelling/10) / m.expect(r.size)
		if ratio < m.overdue*speed.slowness() && (speed.factor > 0 || ratio < leastOverdue) {
			speed.ordinary = now
		}
		speed.add(ratio)
	}
	st.pace.add(sample{r.size, took / speed.slowness()})
}

// learnFromDefeat blames the tracker of an attempt that its backup overtook, unless other work there went well.
func (r *run) learnFromDefeat() {
	m := r.stage.pace.current()
	if !m.known() {
		return
	}
	speed := &r.tracker.speed
	if !r.vouchedFor() {
		speed.ratios = nil
	}
	left, _ := r.measuredLeft()
	speed.add(max(1, (r.elapsed()+left)/m.expect(r.size)))
}

// vouchedFor reports whether the tracker has worked at its usual speed during the later half of the attempt.
func (r *run) vouchedFor() bool {
	return r.tracker.speed.ordinary.Sub(r.since).Seconds() > r.elapsed()/2
}
