package scheduler

import (
	"slices"
	"time"

	"github.com/jobtracker/jobtracker/api"
)

const (
	// sweepInterval paces the work that visits every queue or class.
	sweepInterval = 100 * time.Millisecond
	// maxStuck is how many of a job's retries may wait for other trackers before its new tasks wait too.
	// That keeps a broken tracker, which always has room, from failing the whole job's tasks.
	maxStuck = 8
)

// Recall asks a tracker to hand back an attempt, if that is still queued.
type Recall struct {
	Tracker string
	Attempt api.AttemptKey
}

// plan is one call of Plan.
type plan struct {
	*Scheduler
	now      time.Time
	limit    int
	commands []*api.Command
	recalls  []Recall
	holds    []hold
	parked   []*job // out of line until the plan is made
}

// Plan returns commands for the next entry, about limit of them at most, and recalls to send at once.
func (s *Scheduler) Plan(now time.Time, limit int) ([]*api.Command, []Recall) {
	s.settle(now)
	s.resizeQueues()
	p := plan{Scheduler: s, now: now, limit: limit}
	if !now.Before(s.nextSweep) {
		s.nextSweep = now.Add(sweepInterval)
		s.dropIdleClasses(now)
		s.restoreDue(now)
		p.preempt()
		p.freeFullDisks()
	}
	p.placeChores()
	p.reviewDue()
	p.backUp(true)
	p.placeTasks()
	p.backUp(false)
	p.recallQueued()
	p.releaseHolds()
	for _, j := range p.parked {
		j.updateLine()
	}
	return p.commands, p.recalls
}

func (p *plan) full() bool { return len(p.commands) >= p.limit }

// placeTasks gives each free slot to whoever is furthest below their share.
func (p *plan) placeTasks() {
	var contenders []*class
	for _, c := range p.classes {
		c.closed, c.blocked = false, false
		if len(c.waiting) > 0 && len(c.seats) > 0 {
			contenders = append(contenders, c)
		}
	}
	rivalry := len(contenders) > 1
	for !p.full() {
		contenders = slices.DeleteFunc(contenders, func(c *class) bool {
			return c.closed || len(c.waiting) == 0 || c.waiting[0].rank.tier == tierCapped
		})
		if len(contenders) == 0 {
			return
		}
		neediest := contenders[0].waiting.first()
		for _, c := range contenders[1:] {
			if other := c.waiting.first(); other.before(neediest) {
				neediest = other
			}
		}
		p.offer(neediest.firstJob().current, rivalry)
	}
}

// offer launches one of the stage's tasks, or holds room for one, or rules out its job or its class for this plan.
func (p *plan) offer(st *stage, rivalry bool) {
	c := st.class
	best := c.seats.first()
	if !best.fits() && !st.mayQueueOn(best) {
		c.blocked = true
		c.closed = !rivalry || !p.hold(st, best)
		return
	}
	if !st.waitsForFaster(p.now, best.tracker) {
		wanted, launched := p.launchNext(st, best)
		if launched {
			return
		}
		if rivalry && wanted != nil {
			p.hold(st, wanted)
		}
	}
	c.blocked = true
	st.job.stopWaiting()
	p.parked = append(p.parked, st.job)
}

// launchNext launches the stage's first task that has a place. Failing that, it returns a seat that one is waiting for.
func (p *plan) launchNext(st *stage, best *seat) (wanted *seat, launched bool) {
	record := p.state.Job(st.job.seq)
	st.job.rift.expire(p.now)
	for stuck := 0; stuck < maxStuck && (stuck < len(st.next) || st.draw(p.now, record)); {
		i := len(st.next) - 1 - stuck
		task := st.next[i]
		key := record.NextAttempt(st.kind, task.index)
		if !record.IsPending(st.kind, task.index) || p.runs[key] != nil {
			st.next = slices.Delete(st.next, i, i+1)
			continue
		}
		seat := best
		if past := record.Task(st.kind, task.index); len(past.Detail.GetAvoid()) > 0 || len(st.job.rift.shunned) > 0 {
			if seat = st.seatFor(past, p.now.Sub(task.since)); !seat.fits() {
				wanted = seat
				stuck++
				continue
			}
		}
		st.next = slices.Delete(st.next, i, i+1)
		st.setPending(st.pending - 1)
		p.launch(st.job, key, seat.tracker, "")
		st.job.updateLine()
		return nil, true
	}
	return wanted, false
}

func (p *plan) launch(j *job, key api.AttemptKey, t *tracker, backupReason string) *run {
	r := p.addRun(p.now, j, key, t)
	r.planned, p.planned = true, append(p.planned, r)
	p.commands = append(p.commands, &api.Command{Op: &api.Command_Launch{
		Launch: &api.Launch{Attempt: key.ID(), Tracker: t.info.Name, BackupReason: backupReason},
	}})
	return r
}

func (p *plan) kill(r *run, reason api.KillReason, detail string) {
	p.commands = append(p.commands, &api.Command{Op: &api.Command_KillAttempt{
		KillAttempt: &api.KillAttempt{Attempt: r.key.ID(), Reason: reason, Detail: detail},
	}})
}
