package scheduler

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jobtracker/jobtracker/api"
)

func TestTasksGoWhereTheirRequestIsMet(t *testing.T) {
	r := newRig(t, 100*time.Millisecond)
	r.addTracker(&api.Resources{Slots: 8, MemoryBytes: 1 << 30})
	r.addTracker(&api.Resources{Slots: 8, MemoryBytes: 8 << 30})
	r.addTracker(&api.Resources{Slots: 8, Named: map[string]uint32{"gpu": 2}})
	r.addTracker(&api.Resources{Slots: 4}, "ssd", "zone=a")
	labelled := array(9, nil)
	labelled.Labels = []string{"zone=a"}
	for i, spec := range []*api.JobSpec{
		array(9, asking(&api.Resources{MemoryBytes: 2 << 30})), array(9, asking(&api.Resources{Named: map[string]uint32{"gpu": 1}})), labelled,
	} {
		job := r.submit("ann", spec, takes(forever))
		r.step()
		for _, launch := range r.launches(job) {
			if want := r.workers[i+1].info.Name; launch.Tracker != want {
				t.Errorf("job %d ran on %s, want %s", job, launch.Tracker, want)
			}
		}
	}
	// Tasks that wait for memory or a GPU keep no slot from those that need neither.
	r.submit("bob", array(99, nil), takes(forever))
	r.step()
	r.wantRunning(4, 2, 4, 18)
	r.wantWaiting(2, `1 of the resource "gpu" free`)
}

func TestARequestThatNoTrackerMeetsSaysSo(t *testing.T) {
	r := newRig(t, 100*time.Millisecond)
	r.wantWaiting(r.submit("ann", r.mapReduce(1, nil, 1), takes(forever)), "has no tracker")
	r.addTracker(&api.Resources{Slots: 2, MemoryBytes: 1 << 30}, "a")
	r.addTracker(&api.Resources{Slots: 1, MemoryBytes: 2 << 30})
	for want, request := range map[string]*api.Resources{
		"asks for 3 slots, and the largest has 2 slots": {Slots: 3},
		"the largest has 2.0 GiB of memory":             {MemoryBytes: 1<<64 - 1},
		`1 of the resource "gpu"`:                       {Named: map[string]uint32{"gpu": 1}},
		"none has all of 2 slots and 2.0 GiB":           {Slots: 2, MemoryBytes: 2 << 30},
	} {
		spec := r.mapReduce(1, nil, 1)
		spec.Reduce = asking(request)
		r.wantWaiting(r.submit("ann", spec, takes(forever)), want)
	}
	spec := array(1, nil)
	spec.Labels = []string{"b"}
	job := r.submit("ann", spec, takes(time.Second))
	r.wantWaiting(job, `none has the label "b"`)
	r.addTracker(&api.Resources{Slots: 9}, "b")
	r.step()
	r.wantWaiting(job, "")
}

func TestManyDifferentRequestsShareFewClasses(t *testing.T) {
	const capacity = 10_000_000_000
	r := newRig(t, 100*time.Millisecond)
	r.addTracker(&api.Resources{Slots: 100, MemoryBytes: capacity})
	for i := range uint64(2000) {
		r.submit("ann", array(1, asking(&api.Resources{MemoryBytes: 100<<20 + i<<20})), takes(0))
	}
	// Rounded up, this one would fit nowhere.
	whole := r.submit("ann", array(1, asking(&api.Resources{MemoryBytes: capacity})), takes(0))
	if len(r.classes) > 80 {
		t.Errorf("%d classes", len(r.classes))
	}
	r.finish(whole, 2*time.Minute)
	r.pass(2 * idleClassLife)
	if r.state.LiveJobs() > 0 || len(r.classes) > 1 || len(r.trackers["t0"].seats) > 1 {
		t.Errorf("%d jobs and %d classes are left", r.state.LiveJobs(), len(r.classes))
	}
}

func TestALargeTaskIsNotStarved(t *testing.T) {
	for name, c := range map[string]struct{ large, small *api.Resources }{
		"slots":  {&api.Resources{Slots: 4}, nil},
		"memory": {&api.Resources{MemoryBytes: 4 << 30}, &api.Resources{MemoryBytes: 1 << 30}},
	} {
		for _, small := range []behaviour{staggered, takes(30 * time.Millisecond)} {
			t.Run(name, func(t *testing.T) {
				r := newRig(t, 20*time.Millisecond)
				for range 3 {
					r.addTracker(&api.Resources{Slots: 4, MemoryBytes: 4 << 30})
				}
				r.submit("ann", array(api.MaxTasks, asking(c.small)), small)
				r.pass(15 * time.Second)
				r.finish(r.submit("bob", array(1, asking(c.large)), takes(time.Second)), 32*time.Second)
			})
		}
	}
}

func TestChoresTakeNoSlotAndMapsGoLargestFirst(t *testing.T) {
	r := newRig(t, 100*time.Millisecond)
	r.addTrackers(1, 1)
	blocker := r.submit("ann", array(1, nil), takes(forever))
	r.step()
	r.finish(r.submit("ann", r.mapReduce(0, nil), nil), time.Second)
	r.apply(&api.Command{Op: &api.Command_KillJob{KillJob: &api.KillJob{Job: blocker}}})
	job := r.submit("ann", r.mapReduce(1, nil, 10, 30, 20), takes(time.Second))
	r.finish(job, 10*time.Second)
	var order []string
	for _, launch := range r.launches(job) {
		order = append(order, launch.Attempt.Key().String())
	}
	if want := []string{"m_000001_0", "m_000002_0", "m_000000_0", "r_000000_0"}; !slices.Equal(order, want) {
		t.Errorf("launched %v, want %v", order, want)
	}
}

func TestShortTasksKeepSlotsBusy(t *testing.T) {
	r := newRig(t, 5*time.Millisecond)
	r.addTrackers(2, 2)
	// One at a time, each would take two ticks: 10 s in all.
	r.finish(r.submit("ann", array(4000, nil), takes(time.Millisecond)), 1200*time.Millisecond)
}

func TestTasksThatRunAtMostOnceAreNeverQueued(t *testing.T) {
	r := newRig(t, 5*time.Millisecond)
	r.addTrackers(1, 2)
	for job := r.submit("ann", array(50, &api.TaskPolicy{AtMostOnce: true}), takes(8*time.Millisecond)); r.outcomes[job] == nil; r.step() {
		if running, _ := r.state.Load("t0"); running > 2 {
			t.Fatalf("%d attempts on two slots", running)
		}
	}
}

func TestQueuedTasksAreTakenBack(t *testing.T) {
	longAfter := func(first, last uint32) behaviour {
		return func(key api.AttemptKey, _ string) (time.Duration, bool) {
			if key.Task >= first && key.Task <= last {
				return time.Minute, true
			}
			return time.Millisecond, true
		}
	}
	t.Run("for an idle slot", func(t *testing.T) {
		r := newRig(t, 5*time.Millisecond)
		r.addTrackers(2, 1)
		job := r.submit("ann", array(200, nil), longAfter(100, 100))
		r.pass(longWait * 3 / 4)
		if counts := r.state.Job(job).Status().Maps; counts.Succeeded != 199 || counts.LaunchedAttempts != 200 {
			t.Errorf("behind one long task: %v", counts)
		}
	})
	t.Run("for another job", func(t *testing.T) {
		r := newRig(t, 20*time.Millisecond)
		r.addTrackers(1, 1)
		r.submit("ann", array(200, nil), longAfter(10, 200))
		r.pass(5 * time.Second)
		r.finish(r.submit("bob", array(1, nil), takes(time.Second)), time.Minute)
	})
}

func TestADrainingOrUnfitTrackerGetsNothing(t *testing.T) {
	r := newRig(t, 100*time.Millisecond)
	r.addTrackers(3, 1)
	r.apply(&api.Command{Op: &api.Command_DrainTracker{DrainTracker: &api.DrainTracker{Name: "t0", Draining: true}}})
	r.TrackerUp(r.now, "t1", "its disk is full")
	r.TrackerDown(r.now, "t2")
	job := r.submit("ann", array(9, nil), takes(forever))
	r.step()
	r.wantWaiting(job, "no tracker is taking work")
	for name, want := range map[string]api.TrackerStatus_Health{"t0": api.TrackerStatus_DRAINED, "t1": api.TrackerStatus_UNFIT, "t2": api.TrackerStatus_SILENT} {
		if got := r.TrackerStatus(name); got.Health != want || got.Attempts > 0 {
			t.Errorf("%v, want %s", got, want)
		}
	}
	r.TrackerUp(r.now, "t1", "")
	r.step()
	r.wantRunning(1)
}

func TestAJobThatFillsEveryDiskCannotStopTheCluster(t *testing.T) {
	fill := func(t *testing.T) (*rig, uint64) {
		r := newRig(t, time.Second)
		r.addTrackers(1, 1)
		job := r.submit("ann", r.mapReduce(1, nil, 1, 1, 1), takes(10*time.Second))
		for r.state.Job(job).Status().Maps.Succeeded == 0 {
			r.step()
		}
		r.TrackerUp(r.now, "t0", "its disk is full")
		r.pass(fullPatience - time.Minute)
		r.wantWaiting(job, "no tracker is taking work")
		return r, job
	}
	t.Run("it can be killed", func(t *testing.T) {
		r, job := fill(t)
		r.apply(&api.Command{Op: &api.Command_KillJob{KillJob: &api.KillJob{Job: job}}})
		r.finish(job, 30*time.Second)
	})
	t.Run("it is killed in the end", func(t *testing.T) {
		r, job := fill(t)
		if status := r.finish(job, 2*time.Minute); !strings.Contains(status.Failure.GetReason(), "held the most map output") {
			t.Errorf("it ended as %v", status)
		}
	})
}
