package scheduler

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/jobtracker/jobtracker/api"
)

// preempt takes slots back for the first queue that has been below its guarantee for too long.
// One at a time, since the next must see what this one took.
func (p *plan) preempt() {
	var due *queue
	for _, q := range p.queues {
		switch patience := time.Duration(q.settings.PreemptAfterMs) * time.Millisecond; {
		case patience <= 0 || len(q.lines) == 0 || q.used >= q.guaranteed:
			q.owedSince = time.Time{}
		case q.owedSince.IsZero():
			q.owedSince = p.now
		case p.now.Sub(q.owedSince) >= patience && (due == nil || q.owedSince.Before(due.owedSince)):
			due = q
		}
	}
	if due == nil {
		return
	}
	due.owedSince = p.now
	for _, l := range due.lines {
		if c := l.class; len(c.seats) > 0 && !c.seats.first().fits() && !due.capped(c) && p.evict(due, l) {
			return
		}
	}
}

// eviction is what could be freed on one tracker.
type eviction struct {
	seat    *seat
	free    []int64 // by the class's needs, once the victims have gone
	victims []*run
}

// evict kills the fewest, youngest attempts that make room for a queue's waiting tasks, and reports whether it found any.
// It takes no other queue below its own guarantee.
func (p *plan) evict(owed *queue, waiting *line) bool {
	c, before := waiting.class, len(p.commands)
	tasks := min(launchableBelow(waiting), (min(owed.guaranteed, owed.ceiling)-owed.used+c.slots()-1)/c.slots())
	detail := fmt.Sprintf("queue %q was below its guaranteed share", owed.settings.Name)
	taken := map[*queue]int64{}
	victims, evictions := evictable(c, owed)
	for _, r := range victims {
		if tasks <= 0 || p.full() {
			break
		}
		e := evictions[r.tracker]
		if !e.add(r) {
			continue
		}
		if !e.affordable(taken) {
			e.remove(r)
			continue
		}
		for ; e.enough(); tasks-- {
			for _, victim := range e.take() {
				taken[victim.stage.job.queue] += victim.stage.class.slots()
				p.kill(victim, api.KillReason_KILL_PREEMPTED, detail)
			}
		}
	}
	return len(p.commands) > before
}

func launchableBelow(l *line) (count int64) {
	if l.job != nil {
		return l.job.current.launchable()
	}
	for _, child := range l.children {
		count += launchableBelow(child.owner)
	}
	return count
}

// evictable lists the attempts that may be killed on a class's trackers, cheapest first.
func evictable(c *class, owed *queue) (victims []*run, evictions map[*tracker]*eviction) {
	evictions = map[*tracker]*eviction{}
	for seat := range c.seats.inTier(c.seats[0].rank.tier/tierAside*tierAside + tierFull) {
		e := &eviction{seat: seat}
		for _, g := range seat.gauges {
			e.free = append(e.free, g.free())
		}
		evictions[seat.tracker] = e
		for _, r := range seat.tracker.runs {
			if q := r.stage.job.queue; q != owed && q.used > q.guaranteed && !r.stage.policy.GetAtMostOnce() {
				victims = append(victims, r)
			}
		}
	}
	slices.SortFunc(victims, func(a, b *run) int {
		return cmp.Or(cmp.Compare(b.spareness(), a.spareness()), b.since.Compare(a.since), b.key.Compare(a.key))
	})
	return victims, evictions
}

// spareness is higher for attempts whose death loses no work.
func (r *run) spareness() int {
	switch {
	case r.queued:
		return 2
	case r.backup:
		return 1
	default:
		return 0
	}
}

// add takes a victim only if it frees something that is still lacking.
func (e *eviction) add(r *run) bool {
	for i, n := range e.seat.class.needs {
		if e.free[i] < n.amount && r.amountOf(n.resource) > 0 {
			e.victims = append(e.victims, r)
			e.count(r, 1)
			return true
		}
	}
	return false
}

// remove undoes the latest add.
func (e *eviction) remove(r *run) {
	e.victims = e.victims[:len(e.victims)-1]
	e.count(r, -1)
}

func (e *eviction) count(r *run, sign int64) {
	for i, n := range e.seat.class.needs {
		e.free[i] += sign * r.amountOf(n.resource)
	}
}

func (r *run) amountOf(wanted resource) int64 {
	for _, n := range r.stage.class.needs {
		if n.resource == wanted {
			return n.amount
		}
	}
	return 0
}

// affordable reports whether each victim's queue would keep its guarantee.
func (e *eviction) affordable(taken map[*queue]int64) bool {
	here := map[*queue]int64{}
	for _, r := range e.victims {
		q := r.stage.job.queue
		if here[q] += r.stage.class.slots(); q.used-taken[q]-here[q] < q.guaranteed {
			return false
		}
	}
	return true
}

func (e *eviction) enough() bool {
	for i, n := range e.seat.class.needs {
		if e.free[i] < n.amount {
			return false
		}
	}
	return true
}

// take spends room for one task, and returns the victims that had to go for it.
func (e *eviction) take() []*run {
	for i, n := range e.seat.class.needs {
		e.free[i] -= n.amount
	}
	victims := e.victims
	e.victims = nil
	return victims
}
