package dispatch

import (
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/fsm"
	"github.com/jobtracker/jobtracker/test/must"
	"github.com/jobtracker/jobtracker/tracker/ledger"
)

func TestAJobKilledWhileItsTrackerIsAwayIsStoppedAndPurged(t *testing.T) {
	w := newRig(t).addWorker("t1")
	w.setUp(1, 0)
	w.session.Hangup(w.now)
	w.leader.Request(&api.Command{Op: &api.Command_KillJob{KillJob: &api.KillJob{Job: 1}}}, func(fsm.Answer) {})
	w.commit()
	w.connect()
	if !slices.Equal(w.stopped, []api.AttemptKey{map0}) {
		t.Fatalf("the tracker stopped %v, want the map", w.stopped)
	}
	w.finish(map0, api.Outcome_OUTCOME_KILLED)
	w.succeed(api.AttemptKey{Job: 1, Kind: api.TaskKind_ABORT})
	if held := w.ledger.Census(); held.Jobs+held.HeldResults > 0 {
		t.Fatalf("the tracker still holds %+v", held)
	}
}

func TestAMapOutputThatIsNotHeldIsMadeAgain(t *testing.T) {
	w := newRig(t).addWorker("t1")
	w.setUp(2, 1)
	w.succeed(map0)
	w.wantStarted(setup, map0, map1)
	hello := w.ledger.Open()
	hello.Hello.Jobs[0].MapTasks, hello.Hello.Jobs[0].MapNumbers = nil, nil
	w.session, _ = w.leader.Open(w.now, hello, func() {})
	w.sync()
	w.wantStarted(retry(map0))
}

func TestGraceIsCountedAfreshByEachLeaderAndNotWhileItStandsStill(t *testing.T) {
	r := newRig(t)
	r.addWorker("t1")
	r.wait(testGrace - time.Second)
	r.now = r.now.Add(time.Hour)
	r.failOver()
	r.wait(testGrace / 2)
	r.now = r.now.Add(time.Hour)
	r.wait(testGrace / 4)
	if lost := r.count(api.Event_TRACKER_LOST); lost != 0 {
		t.Fatal("the tracker was lost before one leader had missed it for a whole grace period")
	}
	r.wait(testGrace / 2)
	if lost := r.count(api.Event_TRACKER_LOST); lost != 1 {
		t.Fatalf("the silent tracker was lost %d times", lost)
	}
}

func TestAQuietTrackerGetsNoWorkUntilItSpeaks(t *testing.T) {
	w := newRig(t).addWorker("t1")
	w.wait(testGrace / 2)
	w.submit(0)
	if w.count(api.Event_ATTEMPT_LAUNCHED) != 0 {
		t.Fatal("a tracker that had fallen silent was given work")
	}
	w.wait(time.Second, w)
	w.sync()
	w.wantStarted(setup)
}

func TestTwoTrackersUnderOneName(t *testing.T) {
	r := newRig(t)
	holder, rival := r.addWorker("t1"), r.newWorker("t1", "another folder", 1)
	want := func(code api.Refusal_Code) {
		t.Helper()
		if err := rival.open(); api.CodeOf(err) != code {
			t.Fatalf("the rival got %v, want %s", err, code)
		}
	}
	want(api.Refusal_TRY_LATER)
	r.wait(time.Second, holder)
	want(api.Refusal_NAME_TAKEN)

	// The holder's machine dies without closing its stream.
	want(api.Refusal_TRY_LATER)
	r.wait(testGrace / 2)
	want(api.Refusal_TRY_LATER)
	r.wait(testGrace)
	rival.connect()

	copied := rival.restart()
	if _, err := rival.session.Take(true); api.CodeOf(err) != api.Refusal_NAME_TAKEN {
		t.Fatalf("the older process of a data folder got %v", err)
	}
	want(api.Refusal_NAME_TAKEN)
	copied.sync()
}

func TestStaleStreamsAndLeadersAreRefused(t *testing.T) {
	w := newRig(t).addWorker("t1")
	old, late := w.leader, w.ledger.Open()
	w.connect()
	if _, err := w.leader.Open(w.now, late, func() {}); api.CodeOf(err) != api.Refusal_TRY_LATER {
		t.Fatalf("a report that arrived after a newer one got %v", err)
	}
	w.failOver()
	w.connect()
	if _, err := old.Open(w.now, w.ledger.Open(), func() {}); api.CodeOf(err) != api.Refusal_NOT_LEADER {
		t.Fatalf("a deposed leader answered with %v", err)
	}
}

func TestManySplitsTravelInBoundedEntriesAndSurviveAFailover(t *testing.T) {
	const splits = 20_000
	w := newRig(t).addWorker("t1")
	w.submit(0)
	w.sync()
	w.finish(setup, api.Outcome_OUTCOME_SUCCEEDED, slices.Repeat([]*api.Split{{Uri: strings.Repeat("x", 100)}}, splits)...)
	w.send()
	for range 2 {
		entry := w.leader.Next(w.now)
		if size := proto.Size(entry); size > api.MaxEntryBytes+1024 {
			t.Fatalf("an entry has %d bytes", size)
		}
		events, answers := w.state.Apply(entry)
		w.leader.Applied(w.now, events, answers)
	}
	w.failOver()
	w.connect()
	if total := w.state.Job(1).Status().Maps.Total; total != splits {
		t.Fatalf("the job has %d maps, want %d", total, splits)
	}
}

func TestHugeSetupResultsAreSpreadOverReports(t *testing.T) {
	w := newRig(t).addWorker("t1")
	for _, output := range []string{"/a", "/b"} {
		w.leader.Request(&api.Command{Op: &api.Command_Submit{Submit: &api.Submit{Spec: &api.JobSpec{
			Output: output, Work: &api.JobSpec_MapReduce{MapReduce: &api.MapReduce{}},
		}}}}, nil)
	}
	w.sync()
	splits := slices.Repeat([]*api.Split{{Uri: strings.Repeat("x", 128<<10)}}, 1024)
	for _, key := range w.started {
		w.finish(key, api.Outcome_OUTCOME_SUCCEEDED, splits...)
	}
	if size := proto.Size(w.ledger.Open()); size > api.MaxMessageBytes {
		t.Fatalf("the first report has %d bytes, which no server would take", size)
	}
	w.connect()
	w.sync()
	for job := range w.state.Jobs() {
		if total := job.Status().Maps.Total; int(total) != len(splits) {
			t.Errorf("job %d has %d maps", job.Seq(), total)
		}
	}
}

// A message past gRPC's limit closes its stream, and would be sent again on each new one.
func TestNoMessageIsTooLargeToArrive(t *testing.T) {
	const jobs = 300
	r := newRig(t)
	large := &api.JobSpec{Env: []string{strings.Repeat("x", api.MaxSpecBytes)}, Work: &api.JobSpec_Array{Array: &api.Array{Count: 4}}}
	for range jobs {
		r.leader.Request(&api.Command{Op: &api.Command_Submit{Submit: &api.Submit{Spec: large}}}, nil)
	}
	r.commit()
	info := &api.TrackerInfo{Name: "wide", Incarnation: 1, Capacity: &api.Resources{Slots: 4 * jobs}}
	w := &worker{rig: r, info: info, ledger: ledger.New(info)}
	must.OK(t, w.open())
	r.commit()
	fits := func(message proto.Message) {
		if size := proto.Size(message); size > api.MaxMessageBytes {
			t.Fatalf("a %T has %d bytes", message, size)
		}
	}
	for orders := must.Get(w.session.Take(false)); orders != nil; orders = must.Get(w.session.Take(false)) {
		fits(orders)
		w.act(must.Get(w.ledger.Obey(orders)))
	}
	manifest := make([]byte, api.MaxManifestBytes)
	for _, key := range w.started {
		w.ledger.Finish(&api.Result{Attempt: key.ID(), Outcome: api.Outcome_OUTCOME_SUCCEEDED, Manifest: manifest})
	}
	for report := w.ledger.Report(); report != nil; report = w.ledger.Report() {
		fits(report)
		w.session.Hear(r.now, report)
	}
	if r.commit(); r.state.LiveJobs() > 0 {
		t.Fatalf("%d jobs have not ended", r.state.LiveJobs())
	}
}
