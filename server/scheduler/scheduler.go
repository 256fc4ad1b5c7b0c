package scheduler

import (
	"cmp"
	"slices"
	"time"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/fsm"
)

// Scheduler makes one leader's decisions.
type Scheduler struct {
	state *fsm.State

	// Maps are only looked up. Whatever is walked is a slice or a ranking, whose order is repeatable.
	jobs        map[uint64]*job
	runs        map[api.AttemptKey]*run
	trackers    map[string]*tracker
	queueByName map[string]*queue
	classByKey  map[string]*class
	queues      []*queue
	classes     []*class
	anywhere    *class // one slot and no labels: every tracker that takes work

	slots   int64 // of the trackers that take work
	resized bool  // since the queues' percentages were turned into slots
	turn    uint64

	touched    []*job
	planned    []*run // by the plan in flight
	aside      []*tracker
	reviews    ranking[*stage] // by when they are next searched for stragglers
	straggling []*stage
	began      time.Time
	backups    int64     // slots that backups use
	fitSeen    time.Time // when some tracker last took work, or none was merely unfit
	nextSweep  time.Time
}

// New makes the scheduler of a new leader. No tracker is up yet.
func New(state *fsm.State, now time.Time) *Scheduler {
	s := &Scheduler{
		state: state, fitSeen: now, began: now, jobs: map[uint64]*job{}, runs: map[api.AttemptKey]*run{}, trackers: map[string]*tracker{},
		queueByName: map[string]*queue{}, classByKey: map[string]*class{},
	}
	s.anywhere = s.joinClass(requestOf(nil, nil))
	for record := range state.Trackers() {
		s.syncTracker(record.Info.Name)
	}
	var running []fsm.Attempt
	for record := range state.Jobs() {
		j := s.addJob(now, record)
		for attempt := range record.Attempts() {
			if attempt.Running() {
				running = append(running, attempt)
			} else {
				s.listChore(j, attempt.Key)
			}
		}
	}
	slices.SortStableFunc(running, func(a, b fsm.Attempt) int { return cmp.Compare(a.LaunchedUs, b.LaunchedUs) })
	for _, attempt := range running {
		s.launched(now, attempt.Key, attempt.Tracker, attempt.Backup)
	}
	s.settle(now)
	return s
}

func (s *Scheduler) nextTurn() uint64 {
	s.turn++
	return s.turn
}

// Observe follows an applied entry. Planned launches that are not among its events are taken back.
func (s *Scheduler) Observe(now time.Time, events []*api.Event) {
	// The state is already past the whole entry, so a job that it no longer has goes first.
	queuesChanged := false
	for _, event := range events {
		queuesChanged = queuesChanged || event.Type == api.Event_QUEUES_CHANGED
		if event.Type == api.Event_JOB_ENDED && s.jobs[event.Job] != nil {
			s.removeJob(now, s.jobs[event.Job])
		}
	}
	if queuesChanged {
		s.syncQueues()
	}
	for _, event := range events {
		s.observe(now, event)
	}
	s.settle(now)
}

func (s *Scheduler) observe(now time.Time, event *api.Event) {
	switch key := event.Attempt.Key(); event.Type {
	case api.Event_JOB_SUBMITTED:
		if record := s.state.Job(event.Job); record != nil {
			s.addJob(now, record)
		}
	case api.Event_ATTEMPT_LAUNCHED:
		s.launched(now, key, event.Tracker, event.Backup)
	case api.Event_ATTEMPT_ENDED:
		s.ended(now, key, event)
	case api.Event_MAP_OUTPUT_LOST, api.Event_REDUCE_VOIDED:
		s.relist(now, key)
	case api.Event_TRACKER_JOINED, api.Event_TRACKER_LOST, api.Event_TRACKER_DRAIN_CHANGED:
		s.syncTracker(event.Tracker)
	}
	if j := s.jobs[event.Job]; j != nil {
		s.touch(j)
	}
}

func (s *Scheduler) launched(now time.Time, key api.AttemptKey, tracker string, backup bool) {
	r := s.runs[key]
	if r != nil && r.tracker.info.Name != tracker {
		s.removeRun(now, r)
		r = nil
	}
	if r == nil {
		j, t := s.jobs[key.Job], s.trackers[tracker]
		if j == nil || t == nil {
			return // It ends in this same entry.
		}
		r = s.addRun(now, j, key, t)
	}
	r.planned = false
	if backup && !r.backup {
		var original *run
		for _, rival := range s.state.Job(key.Job).Racing(key.Kind, key.Task) {
			if other := s.runs[rival.Key]; other != r {
				original = other
			}
		}
		s.pair(r, original)
	}
}

func (s *Scheduler) ended(now time.Time, key api.AttemptKey, event *api.Event) {
	if r := s.runs[key]; r != nil {
		if r.stage != nil {
			s.learn(now, r, event)
			s.judge(now, r, event.Result.GetOutcome())
			s.learnRift(now, r, event.Result.GetUnfetchable())
		}
		s.removeRun(now, r)
	}
	if event.State == api.AttemptState_ATTEMPT_SUCCEEDED {
		return
	}
	s.relist(now, key)
	unclean := event.State == api.AttemptState_ATTEMPT_FAILED_UNCLEAN || event.State == api.AttemptState_ATTEMPT_KILLED_UNCLEAN
	if j := s.jobs[key.Job]; j != nil && unclean {
		s.listChore(j, key)
	}
}

// relist has the work of an attempt looked at again, since it may be waiting once more.
func (s *Scheduler) relist(now time.Time, key api.AttemptKey) {
	j := s.jobs[key.Job]
	switch {
	case j == nil:
		return
	case key.IsCleanup():
		s.listChore(j, key.Run())
	case key.TakesSlot() && s.state.Job(j.seq).IsPending(key.Kind, key.Task):
		j.stages[key.Kind].pushNext(now, key.Task)
	}
	s.touch(j)
}

// settle leaves the scheduler in line with the state, with nothing in flight.
func (s *Scheduler) settle(now time.Time) {
	for _, r := range slices.Backward(s.planned) {
		if r.planned {
			s.removeRun(now, r)
			s.relist(now, r.key)
		}
	}
	clear(s.planned)
	s.planned = s.planned[:0]
	for _, j := range s.touched {
		s.admit(j.queue)
	}
	s.refreshTouched()
}
