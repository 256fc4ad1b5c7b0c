package scheduler

import (
	"math"
	"slices"
	"time"

	"github.com/jobtracker/jobtracker/api"
)

// The tiers of queues.
const (
	tierOwed   = iota // below its guarantee
	tierShared        // by weight
	tierCapped        // at its maximum
)

type queue struct {
	share
	settings *api.Queue
	// The percentages, in slots of today's cluster.
	guaranteed, ceiling int64

	users        map[string]*user
	jobs         int
	admitted     int
	lobby        ranking[*job] // past the limit on running jobs
	pendingTasks int64
	pendingSlots int64
	owedSince    time.Time // zero unless it may preempt, has tasks waiting, and is below its guarantee
}

func (q *queue) rank(c *class) rank {
	switch {
	case q.capped(c):
		return rank{tier: tierCapped, turn: q.turn}
	case q.used < q.guaranteed:
		return rank{tierOwed, float64(q.used) / float64(q.guaranteed), q.turn}
	default:
		return rank{tierShared, float64(q.used) / q.weight(), q.turn}
	}
}

func (q *queue) weight() float64 { return float64(max(q.settings.GetWeight(), 1)) }

// capped lets an idle queue run one task, however small its maximum, so that its jobs end.
func (q *queue) capped(c *class) bool { return q.used > 0 && q.used+c.slots() > q.ceiling }

func (q *queue) resize(slots int64) {
	q.guaranteed, q.ceiling = slots*int64(q.settings.GetGuaranteedPercent())/100, math.MaxInt64
	if q.settings.GetGuaranteedPercent() > 0 {
		q.guaranteed = max(q.guaranteed, 1)
	}
	if percent := int64(q.settings.GetMaxPercent()); percent > 0 && percent < 100 {
		q.ceiling = slots * percent / 100
	}
	q.rerank()
}

func (s *Scheduler) resizeQueues() {
	if s.resized {
		s.resized = false
		for _, q := range s.queues {
			q.resize(s.slots)
		}
	}
}

func (s *Scheduler) queueNamed(name string) *queue {
	q := s.queueByName[name]
	if q == nil {
		q = &queue{settings: s.state.Queue(name), users: map[string]*user{}}
		q.share = share{rule: q, turn: s.nextTurn()}
		q.resize(s.slots)
		s.queueByName[name], s.queues = q, append(s.queues, q)
	}
	return q
}

// syncQueues follows a change of settings, which is rare enough to scan the jobs.
func (s *Scheduler) syncQueues() {
	s.queues = slices.DeleteFunc(s.queues, func(q *queue) bool {
		name := q.settings.Name
		if settings := s.state.Queue(name); settings == nil {
			delete(s.queueByName, name)
			return true
		} else if settings != q.settings {
			s.reconfigure(q, settings)
		}
		return false
	})
}

func (s *Scheduler) reconfigure(q *queue, settings *api.Queue) {
	var jobs []*job
	for record := range s.state.Jobs() {
		if j := s.jobs[record.Seq()]; j != nil && j.queue == q {
			jobs = append(jobs, j)
			j.leaveQueue()
		}
	}
	q.settings = settings
	q.resize(s.slots)
	for _, j := range jobs {
		s.enterQueue(j)
		s.touch(j)
	}
}

// enterQueue admits a job that has begun, as the log remembers that; any other waits in the lobby.
func (s *Scheduler) enterQueue(j *job) {
	q, name := j.queue, j.owner
	if q.settings.Fifo {
		name = ""
	}
	if j.user = q.users[name]; j.user == nil {
		j.user = &user{name: name}
		j.user.share = share{parent: &q.share, rule: j.user, turn: s.nextTurn()}
		q.users[name] = j.user
	}
	j.parent = &j.user.share
	j.parent.use(j.used)
	j.user.jobs++
	q.jobs++
	if q.settings.MaxRunningJobs == 0 || s.state.Job(j.seq).Status().StartedUs != 0 {
		q.admitted++
	} else {
		q.lobby.set(&j.lobby, j.arrivalRank())
	}
}

func (j *job) leaveQueue() {
	q := j.queue
	j.stopWaiting()
	j.parent.use(-j.used)
	j.parent = nil
	if j.user.jobs--; j.user.jobs == 0 {
		delete(q.users, j.user.name)
	}
	q.jobs--
	if !j.lobby.listed {
		q.admitted--
	}
	q.lobby.drop(&j.lobby)
}

// admit lets jobs out of the lobby while the queue is below its limit on running jobs.
func (s *Scheduler) admit(q *queue) {
	for len(q.lobby) > 0 && q.admitted < int(q.settings.MaxRunningJobs) {
		j := q.lobby.first()
		q.lobby.drop(&j.lobby)
		q.admitted++
		s.touch(j)
	}
}
