package scheduler

import (
	"fmt"
	"slices"

	"github.com/jobtracker/jobtracker/api"
)

// Waiting says why a job has work that is not running, or "" if it has none.
func (s *Scheduler) Waiting(seq uint64) string {
	j := s.jobs[seq]
	if j == nil {
		return ""
	}
	record := s.state.Job(seq)
	if kind := record.Kind(); !kind.IsWork() && record.IsPending(kind, 0) && s.seatedTrackers() == 0 {
		return s.whyNoTracker(s.anywhere)
	}
	if c := s.seatless(seq); c != nil {
		return s.whyNoTracker(c)
	}
	if q := j.queue; j.lobby.listed {
		return fmt.Sprintf("queue %q runs at most %s at once", q.settings.Name, plural(int64(q.settings.MaxRunningJobs), "job"))
	}
	if st := j.current; st != nil && st.pending > 0 {
		return st.whyWaiting()
	}
	return ""
}

// Unmeetable reports whether a job waits for a kind of tracker that the cluster lacks.
func (s *Scheduler) Unmeetable(seq uint64) bool {
	return s.jobs[seq] != nil && s.seatedTrackers() > 0 && s.seatless(seq) != nil
}

// seatless returns a class of the job's tasks that no tracker could run, even if they are reduces that are far off.
func (s *Scheduler) seatless(seq uint64) *class {
	record := s.state.Job(seq)
	for _, st := range s.jobs[seq].stages {
		if st != nil && len(st.class.seats) == 0 && st.hasWorkAhead(record.Status().Phase, record.Counts(st.kind)) {
			return st.class
		}
	}
	return nil
}

func (st *stage) hasWorkAhead(phase api.JobPhase, counts *api.TaskCounts) bool {
	return phase == api.JobPhase_PHASE_SETUP || counts.Pending > 0
}

func (st *stage) whyWaiting() string {
	c, q := st.class, st.job.queue
	switch {
	case st.launchable() <= 0:
		return fmt.Sprintf("the job runs at most %s at once", plural(int64(st.policy.GetMaxParallel()), "task"))
	case q.capped(c):
		return fmt.Sprintf("queue %q is at its maximum share of %d%%", q.settings.Name, q.settings.MaxPercent)
	case !c.seats.first().fits():
		return fmt.Sprintf("no tracker has %s free; the job holds %s", c.request, plural(st.job.used, "slot"))
	case st.job.rift.shunned[c.seats.first().tracker]:
		return fmt.Sprintf("the job keeps off tracker %q, as trackers could not fetch map output from each other; check the network between them",
			c.seats.first().tracker.info.Name)
	case len(st.next) > 0 && st.job.faults.byTracker != nil:
		return "retries are waiting for room on a tracker where they have not failed"
	case c.seats.first().tracker.speed.slowness() >= leastOverdue:
		return "the free slots are on slow trackers, and faster ones will be free in time"
	default:
		return "the free slots are kept for other jobs, whose turn it is"
	}
}

func (s *Scheduler) whyNoTracker(c *class) string {
	if s.seatedTrackers() == 0 {
		if len(s.trackers) > 0 {
			return "no tracker is taking work; `jobtracker cluster status` says why"
		}
		return "the cluster has no tracker; start one with `jobtracker tracker`"
	}
	for _, label := range c.labels {
		if !slices.ContainsFunc(s.anywhere.seats, func(p *place[*seat]) bool { return slices.Contains(p.owner.tracker.info.Labels, label) }) {
			return fmt.Sprintf("no tracker can meet the request: none has the label %q", label)
		}
	}
	for _, n := range c.needs {
		most := need{resource: n.resource}
		for _, p := range s.anywhere.seats {
			most.amount = max(most.amount, p.owner.tracker.capacity(n.resource))
		}
		if most.amount < n.amount {
			return fmt.Sprintf("no tracker can meet the request: a task asks for %s, and the largest has %s", n, most)
		}
	}
	return fmt.Sprintf("no tracker can meet the request: none has all of %s", c.request)
}
