package scheduler

import (
	"math"
	"slices"
	"time"
)

const (
	// idleClassLife keeps a class between the jobs that use it, since making one scans the trackers.
	idleClassLife = time.Minute
	exactClasses  = 32
)

// class is the work that makes one request, and the trackers that can meet it.
type class struct {
	request
	key       string
	users     int
	idleSince time.Time

	seats   ranking[*seat]
	waiting ranking[*line] // queues
	chores  []chore        // oldest first
	queued  []*run         // handed beyond a tracker's room, oldest first; some have begun or ended since
	recalls int            // asked for and not yet answered

	// Within one plan:
	closed  bool // nothing more of it can be placed
	blocked bool // a task of it is waiting for room, which short tasks must not take from under it
}

// joinClass rounds a new request's memory up once there are many classes, since each adds to the cost of a decision.
// A workflow that sizes each job's memory by its input would otherwise make thousands.
func (s *Scheduler) joinClass(r request) *class {
	key := r.key()
	if s.classByKey[key] == nil && len(s.classes) >= exactClasses {
		rounded := r.rounded()
		if slices.ContainsFunc(s.anywhere.seats, func(p *place[*seat]) bool { return p.owner.tracker.meets(rounded) }) {
			r, key = rounded, rounded.key()
		}
	}
	c := s.classByKey[key]
	if c == nil {
		c = &class{request: r, key: key}
		if s.anywhere != nil {
			for _, seat := range s.anywhere.seats {
				c.seatIfMet(seat.owner.tracker)
			}
		}
		s.classByKey[key], s.classes = c, append(s.classes, c)
	}
	c.users++
	return c
}

func (c *class) leave(now time.Time) {
	c.users--
	c.idleSince = now
}

func (s *Scheduler) dropIdleClasses(now time.Time) {
	s.classes = slices.DeleteFunc(s.classes, func(c *class) bool {
		if c.users > 0 || now.Sub(c.idleSince) < idleClassLife {
			return false
		}
		for _, p := range c.seats {
			t := p.owner.tracker
			t.seats = slices.DeleteFunc(t.seats, func(other *seat) bool { return other == p.owner })
		}
		delete(s.classByKey, c.key)
		return true
	})
}

// The tiers of seats.
const (
	tierFits  = iota // fastest and emptiest first
	tierNear         // it has some of all that is needed; nearest to enough first
	tierFull         // shortest queue first
	tierAside        // added to the others, so that it is used only for what no other tracker can do
)

// seat is a tracker's place in a class.
type seat struct {
	place[*seat]
	class   *class
	tracker *tracker
	gauges  []*gauge // one for each of the class's needs
}

func (c *class) seatIfMet(t *tracker) {
	if !t.meets(c.request) {
		return
	}
	s := &seat{class: c, tracker: t}
	s.owner = s
	for _, n := range c.needs {
		s.gauges = append(s.gauges, t.gauge(n.resource))
	}
	t.seats = append(t.seats, s)
	s.rerank()
}

// room is how many of the class's tasks the tracker has room for, with the fraction.
func (s *seat) room() float64 {
	room := math.Inf(1)
	for i, g := range s.gauges {
		room = min(room, float64(g.free())/float64(s.class.needs[i].amount))
	}
	return room
}

// load is what the tracker would have been given with one more task, over its capacity, in the scarcest resource.
func (s *seat) load() (load float64) {
	for i, g := range s.gauges {
		load = max(load, float64(g.given+s.class.needs[i].amount)/float64(g.capacity))
	}
	return load
}

func (s *seat) fits() bool { return s.rank.tier%tierAside == tierFits }

func (s *seat) near() bool { return s.rank.tier%tierAside == tierNear }

// choreWeight spreads chores over trackers that are otherwise equal. It is in slots.
const choreWeight = 0.125

func (s *seat) rerank() {
	t := s.tracker
	to := rank{turn: t.turn}
	switch room := s.room(); {
	case room >= 1:
		fullness := (float64(t.slots.given) + choreWeight*float64(t.chores)) / float64(t.slots.capacity)
		to.tier, to.value = tierFits, t.speed.slowness()*(1+fullness)
	case room > 0:
		to = rank{tierNear, -room, t.served} // Among equals, room stays held where it has been held longest.
	default:
		to.tier, to.value = tierFull, s.load()
	}
	if t.aside.active() {
		to.tier += tierAside
	}
	s.class.seats.set(&s.place, to)
}

// bestSeat returns the best seat on an acceptable tracker, with or without room, or nil.
func (c *class) bestSeat(acceptable func(*tracker) bool) *seat {
	best, found := c.seats.find(func(s *seat) bool { return acceptable(s.tracker) })
	if !found || best.tracker.aside.active() && !c.seats.first().tracker.aside.active() {
		return nil
	}
	return best
}
