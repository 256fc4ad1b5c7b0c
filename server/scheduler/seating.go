package scheduler

import (
	"time"

	"github.com/jobtracker/jobtracker/fsm"
)

// retryPatience is how long a task's first retry waits for another tracker. Later ones wait as long as it takes.
const retryPatience = 10 * time.Second

// seatFor prefers a tracker on which the task has not failed, even a busy one. It uses one that the job shuns only if there is no other.
func (st *stage) seatFor(task fsm.Task, waited time.Duration) *seat {
	usable := func(t *tracker) bool { return !st.job.rift.shunned[t] }
	fallback, found := st.class.seats.find(func(s *seat) bool { return usable(s.tracker) })
	if !found {
		return st.class.seatAvoiding(task)
	}
	other := st.class.bestSeat(func(t *tracker) bool { return usable(t) && !task.Avoids(t.info.Name) })
	if other == nil || !other.fits() && task.Failures+task.Losses <= 1 && waited >= retryPatience {
		return fallback
	}
	return other
}

// seatAvoiding returns the best seat where the task has not failed, or else the best of all.
func (c *class) seatAvoiding(task fsm.Task) *seat {
	if other := c.bestSeat(func(t *tracker) bool { return !task.Avoids(t.info.Name) }); other != nil {
		return other
	}
	return c.seats.first()
}
