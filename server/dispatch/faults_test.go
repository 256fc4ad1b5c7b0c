package dispatch

import (
	"testing"

	"github.com/jobtracker/jobtracker/api"
)

// F1 to F4 are the ways in which Hadoop 1's JobTracker went wrong after a restart. Each test builds the very interleaving.

// F1: a task's start was recorded, its end was not, and its tracker had forgotten it.
func TestF1FinishedTaskIsNotWaitedFor(t *testing.T) {
	w := newRig(t).addWorker("t1")
	w.setUp(1, 0)
	w.wantStarted(setup, map0)
	w.finish(map0, api.Outcome_OUTCOME_SUCCEEDED)
	w.send()
	if w.leader.Next(w.now) == nil {
		t.Fatal("the leader proposed no entry for the result")
	}
	if orders, _ := w.session.Take(true); len(orders.Acks) > 0 {
		t.Fatal("the result was acknowledged before it was committed")
	}

	w.failOver()
	w.connect()
	w.wantStarted(publish)
	w.succeed(publish)
	w.wantSuccess()
}

// F2: nothing was recorded, so the job's last step overtook its setup.
func TestF2CommitNeverOvertakesSetup(t *testing.T) {
	w := newRig(t).newWorker("t1", "t1", 1)
	w.submit(0)
	if err := w.open(); err != nil {
		t.Fatal(err)
	}
	events, answers := w.state.Apply(w.leader.Next(w.now))
	w.leader.Applied(w.now, events, answers)
	if entry := w.leader.Next(w.now); entry.GetCommands()[0].GetLaunch().GetAttempt().Key() != setup {
		t.Fatalf("the leader proposed %v, want the launch of setup", entry)
	}
	if orders, _ := w.session.Take(true); len(orders.Launches) > 0 {
		t.Fatal("the tracker heard of setup before its launch was committed")
	}

	// The smallest job has no tasks, and a new leader comes at each step of it.
	w.failOver()
	w.connect()
	w.wantStarted(setup)
	w.failOver()
	w.connect()
	w.wantStarted()
	w.finish(setup, api.Outcome_OUTCOME_SUCCEEDED)
	w.failOver()
	w.connect()
	w.wantStarted(publish)
	w.finish(publish, api.Outcome_OUTCOME_SUCCEEDED)
	w.failOver()
	w.connect()
	w.wantSuccess()
}

// F3: the recovered state disagreed with what had happened, so reduces finished before their maps.
func TestF3ReduceNeverOvertakesMaps(t *testing.T) {
	r := newRig(t)
	first := r.addWorker("t1")
	first.setUp(2, 1)
	first.wantStarted(setup, map0, map1)
	second := r.addWorker("t2")
	first.succeed(map0)
	first.finish(map1, api.Outcome_OUTCOME_SUCCEEDED)
	first.send()
	r.leader.Next(r.now)

	// The last map's end was lost with the leader, and an idle tracker is the first to come back.
	r.failOver()
	second.connect()
	second.wantStarted()
	if _, err := Winners(r.state, &api.ListWinnersRequest{Asker: reduce0.ID()}); api.CodeOf(err) != api.Refusal_ATTEMPT_ENDED {
		t.Fatalf("a reduce that the log does not have was answered with %v", err)
	}
	first.connect()
	second.sync()
	first.started = append(first.started, second.started...)
	first.wantStarted(reduce0)
}

// F4: a cleanup attempt shared the id of the attempt that it cleaned, and was adopted as an ordinary one.
func TestF4CleanupIsNeverTakenForItsAttempt(t *testing.T) {
	cleaning := func(t *testing.T) *worker {
		w := newRig(t).addWorker("t1")
		w.setUp(1, 0)
		w.finish(map0, api.Outcome_OUTCOME_FAILED)
		w.sync()
		w.wantStarted(setup, map0, cleanup0, retry(map0))
		w.failOver()
		return w
	}
	finishes := func(w *worker, run api.AttemptKey) {
		w.Helper()
		if job := w.state.Job(1); w.count(api.Event_ATTEMPT_CLEANED) != 1 || job.Status().Maps.Succeeded != 0 {
			w.Fatalf("after the cleanup, %d attempts are cleaned and the maps are at %v", w.count(api.Event_ATTEMPT_CLEANED), job.Status().Maps)
		}
		w.succeed(run)
		w.wantStarted(publish)
		w.succeed(publish)
		w.wantSuccess()
	}
	t.Run("running", func(t *testing.T) {
		w := cleaning(t)
		w.connect()
		w.wantStarted()
		if len(w.stopped) > 0 {
			t.Fatalf("the new leader stopped %v", w.stopped)
		}
		w.succeed(cleanup0)
		finishes(w, retry(map0))
	})
	t.Run("ended", func(t *testing.T) {
		w := cleaning(t)
		w.finish(cleanup0, api.Outcome_OUTCOME_SUCCEEDED)
		w.connect()
		w.wantStarted()
		finishes(w, retry(map0))
	})
	t.Run("lost", func(t *testing.T) {
		w := cleaning(t).restart()
		again, ofRetry := cleanup0, retry(cleanup0)
		again.CleanupTry++
		w.wantStarted(again, ofRetry, retry(retry(map0)))
		w.succeed(again)
		finishes(w, retry(retry(map0)))
	})
	t.Run("launch never arrived", func(t *testing.T) {
		w := newRig(t).addWorker("t1")
		w.setUp(1, 0)
		w.wantStarted(setup, map0)
		w.finish(map0, api.Outcome_OUTCOME_FAILED)
		w.send()
		w.commit()
		// The tracker still holds the failure, whose id must not pass for the cleanup's.
		w.failOver()
		w.connect()
		w.wantStarted(cleanup0, retry(map0))
		w.succeed(cleanup0)
		finishes(w, retry(map0))
	})
}
