package scheduler

import (
	"math"
	"slices"
	"time"
)

// Once a job's tasks have proved short, a tracker is handed more of them than it has room for,
// so that a slot does not stand idle while the log takes one result and the next launch.
const (
	shortTask = 250 * time.Millisecond
	// proofOfBrevity is how many tasks must have finished.
	proofOfBrevity = 3
	// lookAhead is the work queued for each slot, in one to maxDepth tasks.
	lookAhead = 100 * time.Millisecond
	maxDepth  = 128
	// shortWait in a tracker's queue is not worth taking a task back.
	shortWait = 25 * time.Millisecond
	// longWait in a tracker's queue shows that the tasks before it were not short after all.
	longWait = time.Second
)

// brevity follows how long a stage's latest tasks took.
type brevity struct {
	count int
	mean  time.Duration
}

func (b *brevity) add(took time.Duration) {
	const window = 16
	b.count = min(b.count+1, window)
	b.mean += (took - b.mean) / time.Duration(b.count)
}

// depth is how many tasks to queue behind each that runs.
func (b *brevity) depth() float64 {
	if b.count < proofOfBrevity || b.mean > shortTask {
		return 0
	}
	return min(math.Ceil(float64(lookAhead)/float64(max(b.mean, 1))), maxDepth)
}

// mayQueueOn refuses tasks that run at most once, which would fail unrun if their tracker were lost.
func (st *stage) mayQueueOn(on *seat) bool {
	return on.load() <= 1+st.brief.depth() && !st.policy.GetAtMostOnce() &&
		!slices.ContainsFunc(on.tracker.seats, func(other *seat) bool { return other.class.blocked })
}

// recallQueued takes tasks back from trackers' queues: for room that is idle elsewhere, or after a long wait.
func (p *plan) recallQueued() {
	for _, c := range p.classes {
		for len(c.queued) > 0 && !c.queued[0].queued {
			c.queued[0], c.queued = nil, c.queued[1:]
		}
		if len(c.queued) > 0 && p.now.Sub(c.queued[0].since) >= shortWait {
			p.recallIn(c)
		}
	}
}

func (p *plan) recallIn(c *class) {
	idle := c.idleRoom(len(c.queued))
	if idle <= c.recalls && p.now.Sub(c.queued[0].since) < longWait {
		return
	}
	c.queued = slices.DeleteFunc(c.queued, func(r *run) bool { return !r.queued })
	if c.recalls == 0 { // Idle room takes a share at once: one at a time, each would wait for the log.
		idle = max(idle, min(len(c.queued)/2, idle*maxDepth/2))
	}
	for _, r := range c.queued {
		waited := p.now.Sub(r.since)
		if waited < shortWait || waited < longWait && idle <= c.recalls {
			return
		}
		if r.recalled || !r.tracker.up {
			continue
		}
		if waited >= longWait {
			r.stage.brief = brevity{}
		}
		r.recalled = true
		c.recalls++
		p.recalls = append(p.recalls, Recall{r.tracker.info.Name, r.key})
	}
}

// idleRoom counts the tasks that could begin at once, and stops when it has found enough.
func (c *class) idleRoom(enough int) (idle int) {
	for seat := range c.seats.inTier(tierFits) {
		if idle += int(seat.room()); idle >= enough {
			break
		}
	}
	return idle
}

func (r *run) cancelRecall() {
	if r.recalled {
		r.recalled = false
		r.stage.class.recalls--
	}
}
