package scheduler

import (
	"github.com/jobtracker/jobtracker/api"
)

// keptMarks gives two steps to measure a rate by.
const keptMarks = 3

// track is what an attempt's reports have shown. Its times are the tracker's, so a pause of the leader adds nothing.
type track struct {
	report    *api.Progress
	reports   int
	size      float64 // of its input; for a reduce, as far as is known
	fetchRate float64 // a reduce's, in bytes a second
	marks     []mark  // the latest steps of its feeding
}

// mark is a report in which the program had taken more input.
type mark struct{ at, done float64 }

func (t *track) elapsed() float64 { return seconds(t.report.GetRunUs()) }

func (t *track) note(p *api.Progress) {
	t.report = p
	t.reports++
	t.size = max(t.size, sizeOf(max(p.DoneBytes, p.TotalBytes)))
	if p.Phase == api.Progress_SHUFFLING && p.RunUs > 0 {
		t.fetchRate = sizeOf(p.DoneBytes) / t.elapsed()
	}
	if p.Phase != api.Progress_FEEDING || p.DoneBytes == 0 {
		t.marks = nil
		return
	}
	// The first mark only starts the count: it includes what fills the pipe, which nothing has processed.
	// Steps grow with the attempt, so that a long one is not judged by a moment.
	const steps = 64
	next := mark{t.elapsed(), float64(p.DoneBytes)}
	if n := len(t.marks); n == 0 || next.done > t.marks[n-1].done && next.at-t.marks[n-1].at > next.at/steps {
		t.marks = append(t.marks[max(0, n-keptMarks+1):], next)
	}
}

// measuredLeft is the time that the rest of the input will take, if the program is seen to be reading it.
// It goes by the better of the last two steps, so that one pause does not make a straggler.
func (t *track) measuredLeft() (left float64, measured bool) {
	n := len(t.marks)
	if n < keptMarks {
		return 0, false
	}
	a, b, c := t.marks[n-3], t.marks[n-2], t.marks[n-1]
	rate := max((b.done-a.done)/(b.at-a.at), (c.done-b.done)/(c.at-b.at))
	// A stall is expected to last as long again.
	stall := max(0, t.elapsed()-c.at-max(b.at-a.at, c.at-b.at))
	return max(0, float64(t.report.TotalBytes)-float64(t.report.DoneBytes))/rate + stall, true
}
