package scheduler

import (
	"fmt"
	"slices"
	"time"

	"github.com/jobtracker/jobtracker/api"
)

// A tracker that fails what others complete is set aside.
const (
	// provenFaults is how many tasks must have failed there, and then succeeded elsewhere.
	provenFaults = 3
	// A job with no retries gives no such proof. There it takes this many failures in a row,
	// while other trackers complete half as many of its tasks.
	faultsInARow = 8

	firstAside   = time.Minute // It doubles each time, until the tracker completes a task.
	longestAside = 32 * time.Minute
	// asideShare is the part of the trackers that may be aside, as its inverse. Of two or three, one may.
	asideShare = 4
)

type aside struct {
	why   string // empty unless it is aside now
	until time.Time
	last  time.Duration
}

func (a *aside) active() bool { return a.why != "" }

// faults is one job's evidence against trackers.
type faults struct {
	successes int
	byTracker map[*tracker]*streak // each tracker on which a task has ever failed
	byTask    map[taskID][]*streak
}

type taskID struct {
	kind  api.TaskKind
	index uint32
}

// streak is a job's failures on a tracker since its last success there.
type streak struct {
	tracker          *tracker
	failures, proven int
	successesBefore  int
}

// maxSuspectTasks bounds the memory of a job that keeps going past failures.
const maxSuspectTasks = 1000

// judge weighs the outcome of an attempt for or against its tracker.
func (s *Scheduler) judge(now time.Time, r *run, outcome api.Outcome) {
	f, t, task := &r.stage.job.faults, r.tracker, taskID{r.key.Kind, r.key.Task}
	switch outcome {
	case api.Outcome_OUTCOME_SUCCEEDED:
		f.successes++
		t.aside.last = 0
		if own := f.byTracker[t]; own != nil {
			own.failures, own.proven = 0, 0
		}
		for _, other := range f.byTask[task] {
			other.proven = min(other.proven+1, other.failures)
			s.weigh(now, r.stage, other)
		}
		delete(f.byTask, task)
	case api.Outcome_OUTCOME_FAILED, api.Outcome_OUTCOME_UNFIT:
		s.weigh(now, r.stage, f.add(t, task))
	}
}

func (f *faults) add(t *tracker, task taskID) *streak {
	if f.byTracker == nil {
		f.byTracker, f.byTask = map[*tracker]*streak{}, map[taskID][]*streak{}
	}
	if f.byTracker[t] == nil {
		f.byTracker[t] = &streak{tracker: t}
	}
	own := f.byTracker[t]
	if own.failures++; own.failures == 1 {
		own.successesBefore = f.successes
	}
	if len(f.byTask) < maxSuspectTasks && !slices.Contains(f.byTask[task], own) {
		f.byTask[task] = append(f.byTask[task], own)
	}
	return own
}

func (s *Scheduler) weigh(now time.Time, st *stage, against *streak) {
	f, t, record := &st.job.faults, against.tracker, s.state.Job(st.job.seq)
	guilty := against.proven >= provenFaults ||
		against.failures >= faultsInARow && f.successes-against.successesBefore >= faultsInARow/2
	failsWidely := 2*len(f.byTracker) > len(st.class.seats)
	if !guilty || failsWidely || record == nil || !t.seated || t.aside.active() || len(s.aside) >= s.maxAside() {
		return
	}
	t.aside.last = min(max(2*t.aside.last, firstAside), longestAside)
	t.aside.until = now.Add(t.aside.last)
	t.aside.why = fmt.Sprintf("it failed %d tasks of %s in a row, while other trackers completed theirs",
		against.failures, record.Status().Id.Name())
	against.failures, against.proven = 0, 0
	s.aside = append(s.aside, t)
	t.rerank()
}

func (s *Scheduler) maxAside() int {
	trackers := s.seatedTrackers()
	return min(max(trackers/asideShare, 1), trackers/2)
}

// restoreDue brings trackers back when their time is up, or when the cluster has shrunk.
func (s *Scheduler) restoreDue(now time.Time) {
	for _, t := range slices.Clone(s.aside) {
		if !now.Before(t.aside.until) || len(s.aside) > s.maxAside() {
			s.restore(t)
		}
	}
}

func (s *Scheduler) restore(t *tracker) {
	if t.aside.active() {
		t.aside.why = ""
		s.aside = slices.DeleteFunc(s.aside, func(other *tracker) bool { return other == t })
		t.rerank()
	}
}
