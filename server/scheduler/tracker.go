package scheduler

import (
	"slices"
	"time"

	"github.com/jobtracker/jobtracker/api"
)

// gauge is one resource of one tracker.
type gauge struct {
	capacity int64
	given    int64 // to attempts, queued ones too
	busy     int64 // to attempts that have left the tracker's queue
	held     int64 // for a large task, during one plan
}

func (g *gauge) free() int64 { return g.capacity - g.given - g.held }

// tracker is one incarnation of a tracker that is not lost.
type tracker struct {
	info   *api.TrackerInfo
	turn   uint64
	served uint64 // the turn of its latest task, or else its own
	slots  gauge
	other  map[resource]*gauge

	up       bool
	unfit    string
	draining bool
	seated   bool // It takes work, and so has a seat in each class whose request it can meet.
	seats    []*seat

	runs   []*run // those that take slots
	queue  []*run // those of runs that wait for room there, in order
	chores int

	speed speed
	aside aside
}

func newTracker(info *api.TrackerInfo, turn uint64) *tracker {
	t := &tracker{info: info, turn: turn, served: turn, other: map[resource]*gauge{}}
	for _, n := range needsOf(info.Capacity) {
		t.gauge(n.resource).capacity = n.amount
	}
	return t
}

func (t *tracker) gauge(r resource) *gauge {
	if r.kind == slotsKind {
		return &t.slots
	}
	if t.other[r] == nil {
		t.other[r] = &gauge{}
	}
	return t.other[r]
}

func (t *tracker) capacity(r resource) int64 {
	if r.kind == slotsKind {
		return t.slots.capacity
	}
	if g := t.other[r]; g != nil {
		return g.capacity
	}
	return 0
}

// meets reports whether the tracker could run such a task if it were idle.
func (t *tracker) meets(r request) bool {
	return !slices.ContainsFunc(r.needs, func(n need) bool { return n.amount > t.capacity(n.resource) }) &&
		!slices.ContainsFunc(r.labels, func(label string) bool { return !slices.Contains(t.info.Labels, label) })
}

// rerank follows any change to what a seat's rank depends on.
func (t *tracker) rerank() {
	for _, seat := range t.seats {
		seat.rerank()
	}
}

// TrackerUp says that a tracker is connected and reconciled. unfit is why it takes no work, or "".
func (s *Scheduler) TrackerUp(_ time.Time, name, unfit string) {
	if t := s.syncTracker(name); t != nil {
		t.up, t.unfit = true, unfit
		s.reseat(t)
	}
}

// TrackerDown says that a tracker's stream has closed. Its attempts count as running until the log says otherwise.
func (s *Scheduler) TrackerDown(_ time.Time, name string) {
	if t := s.trackers[name]; t != nil {
		t.up = false
		s.reseat(t)
		for _, r := range t.queue {
			r.cancelRecall() // It may not have arrived.
		}
	}
}

// syncTracker brings a tracker into line with the state. It returns nil for one that is lost.
func (s *Scheduler) syncTracker(name string) *tracker {
	record, t := s.state.Tracker(name), s.trackers[name]
	gone := record == nil || record.Lost
	if t != nil && (gone || record.Info != t.info) {
		t.up = false
		s.reseat(t)
		s.restore(t)
		delete(s.trackers, name)
		t = nil
	}
	if gone {
		return nil
	}
	if t == nil {
		t = newTracker(record.Info, s.nextTurn())
		s.trackers[name] = t
	}
	t.draining = record.Draining
	s.reseat(t)
	return t
}

// reseat adds a tracker to the classes, or takes it out, if it has begun or ceased to take work.
func (s *Scheduler) reseat(t *tracker) {
	takesWork := t.up && t.unfit == "" && !t.draining
	if takesWork == t.seated {
		return
	}
	t.seated, s.resized = takesWork, true
	if takesWork {
		s.slots += t.slots.capacity
		for _, c := range s.classes {
			c.seatIfMet(t)
		}
		return
	}
	s.slots -= t.slots.capacity
	for _, seat := range t.seats {
		seat.class.seats.drop(&seat.place)
	}
	t.seats = nil
}

// seatedTrackers counts the trackers that take work.
func (s *Scheduler) seatedTrackers() int { return len(s.anywhere.seats) }
