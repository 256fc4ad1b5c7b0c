package scheduler

import (
	"slices"
	"time"

	"github.com/jobtracker/jobtracker/api"
)

// run is an attempt that the log has running, or that the plan in flight would launch.
type run struct {
	key     api.AttemptKey
	tracker *tracker
	stage   *stage // nil for a chore
	planned bool   // The log does not have it yet.
	backup  bool

	inStage, inTracker int // indexes into their runs

	queued   bool // As far as the leader can tell, it waits for room on its tracker.
	recalled bool
	since    time.Time // when it was queued, or left the queue

	track
	verdict
}

func (s *Scheduler) addRun(now time.Time, j *job, key api.AttemptKey, t *tracker) *run {
	r := &run{key: key, tracker: t, since: now}
	s.runs[key] = r
	if key.TakesSlot() {
		r.stage, r.size = j.stages[key.Kind], sizeOf(0)
		if key.Kind == api.TaskKind_MAP {
			r.size = sizeOf(s.state.Job(j.seq).Split(key.Task).GetLength())
		}
		t.served = s.nextTurn()
		j.serve(t.served)
		r.occupy(now)
	} else {
		t.chores++
	}
	t.rerank()
	return r
}

func (r *run) occupy(now time.Time) {
	st, t := r.stage, r.tracker
	r.inStage, st.runs = len(st.runs), append(st.runs, r)
	r.inTracker, t.runs = len(t.runs), append(t.runs, r)
	for _, n := range st.class.needs {
		t.gauge(n.resource).given += n.amount
	}
	st.job.use(st.class.slots())
	if len(t.queue) == 0 && r.canBegin() {
		r.begin(now)
		return
	}
	r.queued, t.queue = true, append(t.queue, r)
	st.class.queued = append(st.class.queued, r)
}

func (s *Scheduler) removeRun(now time.Time, r *run) {
	delete(s.runs, r.key)
	s.unpair(r)
	r.planned = false
	if r.stage != nil {
		r.stage.job.serve(s.nextTurn())
		r.vacate(now)
	} else {
		r.tracker.chores--
	}
	r.tracker.rerank()
}

func (r *run) vacate(now time.Time) {
	st, t := r.stage, r.tracker
	st.runs = without(st.runs, r.inStage, func(moved *run) { moved.inStage = r.inStage })
	t.runs = without(t.runs, r.inTracker, func(moved *run) { moved.inTracker = r.inTracker })
	for _, n := range st.class.needs {
		g := t.gauge(n.resource)
		g.given -= n.amount
		if !r.queued {
			g.busy -= n.amount
		}
	}
	st.job.use(-st.class.slots())
	r.dequeue()
	// This mirrors the tracker, which starts its queue strictly in order.
	for len(t.queue) > 0 && t.queue[0].canBegin() {
		t.queue[0].begin(now)
	}
}

func (r *run) canBegin() bool {
	for _, n := range r.stage.class.needs {
		if g := r.tracker.gauge(n.resource); g.busy+n.amount > g.capacity {
			return false
		}
	}
	return true
}

func (r *run) begin(now time.Time) {
	r.dequeue()
	r.since = now
	for _, n := range r.stage.class.needs {
		r.tracker.gauge(n.resource).busy += n.amount
	}
}

func (r *run) dequeue() {
	if r.queued {
		t := r.tracker
		i := slices.Index(t.queue, r)
		r.queued, t.queue = false, slices.Delete(t.queue, i, i+1)
		r.cancelRecall()
	}
}

// Progress takes the progress in a tracker's report, which it may keep.
func (s *Scheduler) Progress(now time.Time, tracker string, progress []*api.Progress) {
	for _, p := range progress {
		r := s.runs[p.GetAttempt().Key()]
		if r == nil || r.tracker.info.Name != tracker || p.Phase == api.Progress_QUEUED {
			continue
		}
		if r.queued {
			r.begin(now)
		}
		r.since = now.Add(-time.Duration(p.RunUs) * time.Microsecond)
		r.note(p)
		if r.stage != nil {
			s.watch(r.stage)
		}
	}
}
