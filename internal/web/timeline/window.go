package timeline

import (
	"strings"
	"time"

	"github.com/jobtracker/jobtracker/api"
)

// Window is a stretch of a job's life. Its ticks count from OriginUs, the submission.
type Window struct{ OriginUs, FromUs, ToUs int64 }

const minWindowUs = 1000

// NewWindow narrows a job's life to the part between two offsets. A to of 0 means its end.
func NewWindow(startUs, endUs int64, from, to time.Duration) Window {
	endUs = max(endUs, startUs+minWindowUs)
	w := Window{OriginUs: startUs, FromUs: min(startUs+max(from.Microseconds(), 0), endUs-minWindowUs), ToUs: endUs}
	if to > 0 {
		w.ToUs = max(min(startUs+to.Microseconds(), endUs), w.FromUs+minWindowUs)
	}
	return w
}

func (w Window) percent(us int64) float64 {
	return 100 * float64(min(max(us, w.FromUs), w.ToUs)-w.FromUs) / float64(w.ToUs-w.FromUs)
}

func (w Window) shows(r *record, nowUs int64) bool {
	return r.startUs <= w.ToUs && r.endOr(nowUs) >= w.FromUs && api.Outcome(r.outcome) != api.Outcome_OUTCOME_RECALLED
}

// Tick is a round stretch of the axis, into which one can zoom.
type Tick struct {
	From, To time.Duration
	X, Width float64
}

// Label gives 2m for 2m0s.
func (t Tick) Label() string {
	label := t.From.String()
	for _, suffix := range []string{"m0s", "h0m"} {
		if strings.HasSuffix(label, suffix) {
			label = label[:len(label)-2]
		}
	}
	return label
}

const maxTicks = 7

func (w Window) ticks() (ticks []Tick) {
	from, to := time.Duration(w.FromUs-w.OriginUs)*time.Microsecond, time.Duration(w.ToUs-w.OriginUs)*time.Microsecond
	step := roundStep((to - from) / maxTicks)
	for at := from.Truncate(step); at < to; at += step {
		x := w.percent(w.OriginUs + at.Microseconds())
		ticks = append(ticks, Tick{max(at, from), at + step, x, w.percent(w.OriginUs+(at+step).Microseconds()) - x})
	}
	return ticks
}

// roundStep is the shortest round duration that is at least the one given.
func roundStep(least time.Duration) time.Duration {
	for _, unit := range []struct {
		size      time.Duration
		multiples []time.Duration
	}{
		{time.Millisecond, []time.Duration{1, 2, 5, 10, 20, 50, 100, 200, 500}},
		{time.Second, []time.Duration{1, 2, 5, 10, 15, 30}},
		{time.Minute, []time.Duration{1, 2, 5, 10, 15, 30}},
		{time.Hour, []time.Duration{1, 2, 3, 6, 12}},
	} {
		for _, multiple := range unit.multiples {
			if step := multiple * unit.size; step >= least {
				return step
			}
		}
	}
	const day = 24 * time.Hour
	return least.Truncate(day) + day
}
