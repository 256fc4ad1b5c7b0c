package scheduler

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/fsm"
	"github.com/jobtracker/jobtracker/test/must"
	"github.com/jobtracker/jobtracker/tracker/ledger"
)

const forever = 1000 * time.Hour

// behaviour says how long an attempt takes, and whether it then succeeds.
type behaviour func(key api.AttemptKey, tracker string) (time.Duration, bool)

func takes(d time.Duration) behaviour {
	return func(api.AttemptKey, string) (time.Duration, bool) { return d, true }
}

// rig is a leader with the real state machine, and trackers with the real ledger, on a virtual clock.
// Each tick logs one entry, so a result frees its slot one tick later, as on a server.
type rig struct {
	*Scheduler
	t        must.T
	now      time.Time
	tick     time.Duration
	workers  []*worker
	behave   map[uint64]behaviour
	splits   map[uint64][]uint64
	inbox    []*api.Command
	history  []*api.Event
	outcomes map[uint64]*api.JobStatus
	refused  int                               // of the scheduler's commands
	blocked  func(fetcher, holder string) bool // nil if every fetch succeeds
}

type worker struct {
	info    *api.TrackerInfo
	ledger  *ledger.Ledger
	running []process
}

type process struct {
	key         api.AttemptKey
	began, ends time.Time
	succeeds    bool
	unfetchable []*api.AttemptID
}

func newRig(t must.T, tick time.Duration) *rig {
	r := &rig{t: t, now: time.Unix(1e9, 0), tick: tick, behave: map[uint64]behaviour{}, splits: map[uint64][]uint64{}, outcomes: map[uint64]*api.JobStatus{}}
	r.Scheduler = New(fsm.New(), r.now)
	r.apply(&api.Command{Op: &api.Command_BeginTerm{BeginTerm: &api.BeginTerm{ClusterId: "test"}}})
	return r
}

func (r *rig) addTrackers(count int, slots uint32) {
	for range count {
		r.addTracker(&api.Resources{Slots: slots})
	}
}

// addTracker names them t0, t1 and so on.
func (r *rig) addTracker(capacity *api.Resources, labels ...string) {
	w := &worker{info: &api.TrackerInfo{Name: fmt.Sprint("t", len(r.workers)), Capacity: capacity, Labels: labels}}
	r.workers = append(r.workers, w)
	r.restart(w)
}

func (r *rig) restart(w *worker) {
	w.info = proto.CloneOf(w.info)
	w.info.Incarnation++
	w.ledger, w.running = ledger.New(w.info), nil
	r.order(w, &api.Orders{Welcome: &api.Welcome{ClusterId: "test"}})
	r.apply(&api.Command{Op: &api.Command_JoinTracker{JoinTracker: w.info}})
	r.TrackerUp(r.now, w.info.Name, "")
}

func (r *rig) failOver() {
	r.Scheduler = New(r.state, r.now)
	for _, w := range r.workers {
		r.TrackerUp(r.now, w.info.Name, "")
	}
}

func (r *rig) setQueue(queue *api.Queue) {
	r.apply(&api.Command{Op: &api.Command_SetQueue{SetQueue: queue}})
}

func array(count uint32, policy *api.TaskPolicy) *api.JobSpec {
	return &api.JobSpec{Map: policy, Work: &api.JobSpec_Array{Array: &api.Array{Count: count}}}
}

func asking(resources *api.Resources) *api.TaskPolicy { return &api.TaskPolicy{Resources: resources} }

func in(queue string, spec *api.JobSpec) *api.JobSpec {
	spec.Queue = queue
	return spec
}

func (r *rig) mapReduce(reduces uint32, policy *api.TaskPolicy, splits ...uint64) *api.JobSpec {
	seq := r.state.Cluster().LastJob + 1
	r.splits[seq] = splits
	return &api.JobSpec{
		Output: fmt.Sprint("/out", seq), Map: policy, Reduce: policy,
		Work: &api.JobSpec_MapReduce{MapReduce: &api.MapReduce{Reduces: reduces}},
	}
}

func (r *rig) submit(user string, spec *api.JobSpec, b behaviour) uint64 {
	r.t.Helper()
	answer := r.apply(&api.Command{Op: &api.Command_Submit{Submit: &api.Submit{Spec: spec, User: user}}})[0]
	if answer.Err != nil {
		r.t.Fatalf("submit: %v", answer.Err)
	}
	r.behave[answer.Job.Seq] = b
	return answer.Job.Seq
}

func (r *rig) apply(commands ...*api.Command) []fsm.Answer {
	events, answers := r.state.Apply(&api.Entry{TimeUs: r.now.UnixMicro(), Commands: commands})
	r.Observe(r.now, events)
	r.history = append(r.history, events...)
	for _, event := range events {
		switch job := r.state.Job(event.Job); {
		case event.Type == api.Event_ATTEMPT_LAUNCHED && job != nil:
			r.order(r.worker(event.Tracker), &api.Orders{Jobs: []*api.JobGrant{job.Grant()}, Launches: []*api.Assignment{job.Assignment(event.Attempt.Key())}})
		case event.Type == api.Event_ATTEMPT_ENDED:
			r.order(r.worker(event.Tracker), &api.Orders{Kills: []*api.AttemptID{event.Attempt}})
		case event.Type == api.Event_JOB_ENDED:
			r.outcomes[event.Job] = event.Status
		}
	}
	return answers
}

func (r *rig) worker(name string) *worker {
	return r.workers[slices.IndexFunc(r.workers, func(w *worker) bool { return w.info.Name == name })]
}

func (r *rig) order(w *worker, orders *api.Orders) {
	actions, err := w.ledger.Obey(orders)
	if err != nil {
		r.t.Fatalf("%s: %v", w.info.Name, err)
	}
	r.act(w, actions, r.now)
}

func (r *rig) act(w *worker, actions []ledger.Action, at time.Time) {
	for _, action := range actions {
		switch key := action.Assignment.GetAttempt().Key(); {
		case action.Verb == ledger.Stop:
			w.running[slices.IndexFunc(w.running, func(p process) bool { return p.key == key })].ends = at
		case key.TakesSlot():
			took, succeeds := r.behave[key.Job](key, w.info.Name)
			w.running = append(w.running, process{key, at, at.Add(took), succeeds, r.unfetchable(key, w)})
		default:
			w.running = append(w.running, process{key, at, at, true, nil})
		}
	}
}

func (r *rig) unfetchable(key api.AttemptKey, w *worker) (maps []*api.AttemptID) {
	if r.blocked == nil || key.Kind != api.TaskKind_REDUCE {
		return nil
	}
	for index, task := range r.state.Job(key.Job).Winners(api.TaskKind_MAP, 0) {
		if holder := task.Detail.Tracker; holder != w.info.Name && r.blocked(w.info.Name, holder) {
			maps = append(maps, api.AttemptKey{Job: key.Job, Task: index, Number: task.Winner}.ID())
		}
	}
	return maps
}

func (r *rig) work(w *worker) {
	for len(w.running) > 0 {
		slices.SortStableFunc(w.running, func(a, b process) int { return a.ends.Compare(b.ends) })
		p := w.running[0]
		if p.ends.After(r.now) {
			break
		}
		w.running = w.running[1:]
		r.act(w, w.ledger.Finish(r.resultOf(p)), p.ends)
	}
	for _, result := range w.ledger.Report().GetResults() {
		r.inbox = append(r.inbox, &api.Command{Op: &api.Command_EndAttempt{EndAttempt: result}})
	}
	for _, p := range w.running {
		r.Progress(r.now, w.info.Name, []*api.Progress{{Attempt: p.key.ID(), Phase: api.Progress_COMPUTING, RunUs: r.now.Sub(p.began).Microseconds()}})
	}
}

func (r *rig) resultOf(p process) *api.Result {
	result := &api.Result{Attempt: p.key.ID(), Outcome: api.Outcome_OUTCOME_FAILED, RunUs: p.ends.Sub(p.began).Microseconds()}
	if p.succeeds {
		result.Outcome = api.Outcome_OUTCOME_SUCCEEDED
	}
	if len(p.unfetchable) > 0 {
		result.Outcome, result.Unfetchable = api.Outcome_OUTCOME_FETCH_FAILED, p.unfetchable
	}
	if p.key.Kind == api.TaskKind_SETUP {
		for _, length := range r.splits[p.key.Job] {
			result.Splits = append(result.Splits, &api.Split{Length: length})
		}
	}
	return result
}

func (r *rig) step() {
	r.now = r.now.Add(r.tick)
	for _, w := range r.workers {
		r.work(w)
	}
	commands, recalls := r.Plan(r.now, 1000)
	for _, recall := range recalls {
		r.order(r.worker(recall.Tracker), &api.Orders{Recalls: []*api.AttemptID{recall.Attempt.ID()}})
	}
	waiting := r.inbox
	r.inbox = nil
	for _, answer := range r.apply(append(waiting, commands...)...)[len(waiting):] {
		if answer.Err != nil {
			r.refused++
			if len(waiting) == 0 && !slices.ContainsFunc(commands, func(c *api.Command) bool { return c.GetKillAttempt() != nil }) {
				r.t.Fatalf("a command was refused, though nothing came before it: %v", answer.Err)
			}
		}
	}
}

func (r *rig) pass(d time.Duration) {
	for end := r.now.Add(d); r.now.Before(end); {
		r.step()
	}
}

// finish runs until the job ends, which must be within the limit.
func (r *rig) finish(seq uint64, limit time.Duration) *api.JobStatus {
	r.t.Helper()
	for end := r.now.Add(limit); r.outcomes[seq] == nil; r.step() {
		if r.now.After(end) {
			r.t.Fatalf("job %d has not ended after %s: %q, %v", seq, limit, r.Waiting(seq), r.state.Job(seq).Status())
		}
	}
	return r.outcomes[seq]
}

// wantRunning checks how many attempts of each job, from the first, the trackers are really running.
func (r *rig) wantRunning(want ...int) {
	r.t.Helper()
	got := make([]int, len(want))
	for _, w := range r.workers {
		for _, p := range w.running {
			if p.key.TakesSlot() {
				got[p.key.Job-1]++
			}
		}
	}
	if !slices.Equal(got, want) {
		r.t.Fatalf("the jobs are running %v tasks, want %v", got, want)
	}
}

func (r *rig) wantWaiting(seq uint64, part string) {
	r.t.Helper()
	if got := r.Waiting(seq); !strings.Contains(got, part) || cmp.Or(part, got) != part {
		r.t.Fatalf("job %d is waiting for %q, want %q", seq, got, part)
	}
}

// launches lists a job's map and reduce launches.
func (r *rig) launches(seq uint64) []*api.Event {
	return slices.DeleteFunc(slices.Clone(r.history), func(e *api.Event) bool {
		return e.Job != seq || e.Type != api.Event_ATTEMPT_LAUNCHED || !e.Attempt.Key().TakesSlot()
	})
}

func (r *rig) count(match func(*api.Event) bool) (count int) {
	for _, event := range r.history {
		if match(event) {
			count++
		}
	}
	return count
}
