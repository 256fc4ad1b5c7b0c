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
	factor   float64 // 0 until it is known
	learnt   time.Time
	ordinary time.Time // when it last finished a task in the time that its slowness foretold
}

func (s *speed) slowness() float64 { return cmp.Or(s.factor, 1) }

// add takes the median, since one slow task may be the fault of its input.
func (s *speed) add(now time.Time, ratio float64) {
	s.learnt = now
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
		r.learnFromDefeat(now)
	}
}

func (r *run) learnFromSuccess(now time.Time, took float64) {
	st, speed := r.stage, &r.tracker.speed
	if m := st.pace.current(); m.tight() && m.covers(r.size) && m.expect(r.size) >= leastTelling && !r.hardInput {
		r.expected = m.expect(r.size)
		ratio := max(took, leastTelling/10) / r.expected
		if ratio < m.overdue*speed.slowness() {
			speed.ordinary = now
			speed.add(now, ratio)
		} else if !r.vouchedFor() {
			speed.add(now, ratio)
		}
	}
	st.pace.add(sample{r.size, took / speed.slowness()})
}

// learnFromDefeat blames the tracker of an attempt that its backup overtook, unless other work there went well.
func (r *run) learnFromDefeat(now time.Time) {
	m := r.stage.model()
	if !m.known() {
		return
	}
	speed := &r.tracker.speed
	if r.expected = m.expect(r.size); !r.vouchedFor() {
		speed.ratios = nil
	}
	left, _ := r.measuredLeft()
	speed.add(now, max(1, (r.elapsed()+left)/r.expected))
}

// vouchedFor reports whether the tracker has finished a task at its usual speed, well after the attempt began.
func (r *run) vouchedFor() bool {
	return r.tracker.speed.ordinary.Sub(r.since).Seconds() > min(r.elapsed()/2, r.expected*r.tracker.speed.slowness())
}

// waitsForFaster reports whether the stage's last tasks would all end sooner on slots that are about to be free
// than one of them would on this tracker. Only what the job itself has seen of the tracker counts, so that a
// tracker that was once slow gets another chance.
func (st *stage) waitsForFaster(now time.Time, t *tracker) bool {
	const (
		maxLooks = 128
		margin   = 0.9
	)
	slowness := t.speed.slowness()
	if slowness < leastOverdue || t.speed.learnt.Before(st.job.arrived) || float64(st.pending) > slowness*float64(len(st.runs)) {
		return false
	}
	m := st.pace.current()
	task := m.expect(m.smallest)
	if !m.tight() || task < leastSaving {
		return false
	}
	stride, sooner := 1+len(st.runs)/maxLooks, 0.0
	for i := 0; i < len(st.runs); i += stride {
		r := st.runs[i]
		age, there := now.Sub(r.since).Seconds(), r.tracker.speed.slowness()
		if usual := m.expect(r.size) * there; age < usual*m.overdue && r.tracker.seated && !r.queued {
			sooner += max(0, math.Floor((margin*task*slowness-max(usual-age, 0))/(task*there)))
		}
	}
	return sooner*float64(stride) >= float64(st.pending)
}
