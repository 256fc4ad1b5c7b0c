package dispatch

import (
	"slices"
	"testing"
	"time"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/fsm"
	"github.com/jobtracker/jobtracker/tracker/ledger"
)

const testGrace = 10 * time.Second

// rig is a leader and real tracker ledgers, between which a test moves each message by hand.
// Its clock stands still unless the test moves it, so nothing can be mended by a time-out.
type rig struct {
	*testing.T
	now    time.Time
	term   uint64
	state  *fsm.State
	leader *Leader
	events []*api.Event
}

type worker struct {
	*rig
	info    *api.TrackerInfo
	ledger  *ledger.Ledger
	session *Session
	started []api.AttemptKey
	stopped []api.AttemptKey
}

func newRig(t *testing.T) *rig {
	r := &rig{T: t, now: time.Unix(1_800_000_000, 0), state: fsm.New()}
	r.failOver()
	return r
}

// failOver keeps only the log. Whatever the old leader had queued, in flight or in its outboxes is gone.
func (r *rig) failOver() {
	r.term++
	r.leader = New(r.state, Config{ClusterID: "test", Term: r.term, Grace: testGrace, Servers: func() []string { return nil }}, r.now)
	r.commit()
}

// commit logs entries until the leader has no more.
func (r *rig) commit() {
	for entry := r.leader.Next(r.now); entry != nil; entry = r.leader.Next(r.now) {
		events, answers := r.state.Apply(entry)
		r.events = append(r.events, events...)
		r.leader.Applied(r.now, events, answers)
	}
}

// wait moves the clock in steps, as a running leader sees it. The workers send heartbeats.
func (r *rig) wait(span time.Duration, alive ...*worker) {
	for end := r.now.Add(span); r.now.Before(end); {
		r.now = r.now.Add(r.leader.CheckInterval())
		for _, w := range alive {
			w.session.Hear(r.now, &api.Report{})
		}
		r.commit()
	}
}

func (r *rig) submit(reduces uint32) {
	r.leader.Request(&api.Command{Op: &api.Command_Submit{Submit: &api.Submit{Spec: &api.JobSpec{
		Output: "/out", Work: &api.JobSpec_MapReduce{MapReduce: &api.MapReduce{Reduces: reduces}},
	}}}}, func(fsm.Answer) {})
	r.commit()
}

func (r *rig) count(kind api.Event_Type) (count int) {
	for _, event := range r.events {
		if event.Type == kind {
			count++
		}
	}
	return count
}

func (r *rig) wantSuccess() {
	r.Helper()
	if last := r.events[len(r.events)-1]; last.GetStatus().GetState() != api.JobState_SUCCEEDED {
		r.Fatalf("the last event is %v, want the job's success", last)
	}
}

func (r *rig) newWorker(name, folder string, incarnation uint64) *worker {
	info := &api.TrackerInfo{Name: name, FolderId: folder, Incarnation: incarnation, Capacity: &api.Resources{Slots: 2}}
	return &worker{rig: r, info: info, ledger: ledger.New(info)}
}

func (r *rig) addWorker(name string) *worker {
	w := r.newWorker(name, name, 1)
	w.connect()
	return w
}

func (w *worker) open() (err error) {
	w.session, err = w.leader.Open(w.now, w.ledger.Open(), func() {})
	return err
}

func (w *worker) connect() {
	w.Helper()
	if err := w.open(); err != nil {
		w.Fatal(err)
	}
	w.sync()
}

// restart makes a new process, with the same data folder and nothing else.
func (w *worker) restart() *worker {
	next := w.newWorker(w.info.Name, w.info.FolderId, w.info.Incarnation+1)
	next.connect()
	return next
}

// send delivers the tracker's news to the leader, which has yet to log it.
func (w *worker) send() {
	if report := w.ledger.Report(); report != nil {
		w.session.Hear(w.now, report)
	}
}

// sync delivers everything both ways.
func (w *worker) sync() {
	w.Helper()
	w.send()
	w.commit()
	orders, err := w.session.Take(true)
	if err != nil {
		w.Fatal(err)
	}
	actions, err := w.ledger.Obey(orders)
	if err != nil {
		w.Fatal(err)
	}
	w.act(actions)
}

func (w *worker) act(actions []ledger.Action) {
	for _, action := range actions {
		switch action.Verb {
		case ledger.Start:
			w.started = append(w.started, action.Assignment.Attempt.Key())
		case ledger.Stop:
			w.stopped = append(w.stopped, action.Assignment.Attempt.Key())
		}
	}
}

func (w *worker) finish(key api.AttemptKey, outcome api.Outcome, splits ...*api.Split) {
	w.act(w.ledger.Finish(&api.Result{Attempt: key.ID(), Outcome: outcome, Splits: splits}))
}

func (w *worker) succeed(keys ...api.AttemptKey) {
	for _, key := range keys {
		w.finish(key, api.Outcome_OUTCOME_SUCCEEDED)
		w.sync()
	}
}

// setUp submits a job and runs its setup.
func (w *worker) setUp(maps int, reduces uint32) {
	w.submit(reduces)
	w.sync()
	w.finish(setup, api.Outcome_OUTCOME_SUCCEEDED, slices.Repeat([]*api.Split{{Length: 1}}, maps)...)
	w.sync()
}

// wantStarted takes the attempts that the tracker has started since the last call.
func (w *worker) wantStarted(want ...api.AttemptKey) {
	w.Helper()
	slices.SortFunc(w.started, api.AttemptKey.Compare)
	slices.SortFunc(want, api.AttemptKey.Compare)
	if !slices.Equal(w.started, want) {
		w.Fatalf("%s started %v, want %v", w.info.Name, w.started, want)
	}
	w.started = nil
}

var (
	setup    = api.AttemptKey{Job: 1, Kind: api.TaskKind_SETUP}
	map0     = api.AttemptKey{Job: 1}
	map1     = api.AttemptKey{Job: 1, Task: 1}
	reduce0  = api.AttemptKey{Job: 1, Kind: api.TaskKind_REDUCE}
	publish  = api.AttemptKey{Job: 1, Kind: api.TaskKind_COMMIT}
	cleanup0 = api.AttemptKey{Job: 1, CleanupTry: 1}
)

func retry(key api.AttemptKey) api.AttemptKey {
	key.Number++
	return key
}
