package scheduler

import (
	"slices"
	"testing"
	"time"

	"github.com/jobtracker/jobtracker/api"
)

func failsOn(broken ...string) behaviour {
	return func(_ api.AttemptKey, tracker string) (time.Duration, bool) {
		if slices.Contains(broken, tracker) {
			return 0, false
		}
		return 2 * time.Second, true
	}
}

func retried(attempts uint32) *api.TaskPolicy { return &api.TaskPolicy{MaxAttempts: attempts} }

func (r *rig) wantAside(want ...string) {
	r.t.Helper()
	var got []string
	for _, w := range r.workers {
		if r.TrackerStatus(w.info.Name).Health == api.TrackerStatus_SET_ASIDE {
			got = append(got, w.info.Name)
		}
	}
	if !slices.Equal(got, want) {
		r.t.Fatalf("%v are aside, want %v", got, want)
	}
}

func TestABrokenTrackerFailsNoJobAndIsSetAsideForAWhile(t *testing.T) {
	r := newRig(t, 100*time.Millisecond)
	r.addTrackers(3, 2)
	status := r.finish(r.submit("ann", array(60, retried(2)), failsOn("t0")), 40*time.Second)
	if status.State != api.JobState_SUCCEEDED || status.Maps.FailedAttempts > 20 {
		t.Errorf("the job ended as %v", status)
	}
	r.wantAside("t0")
	r.pass(firstAside)
	r.wantAside()
}

func TestABrokenTrackerIsNoticedWithoutRetries(t *testing.T) {
	r := newRig(t, 100*time.Millisecond)
	r.addTrackers(3, 2)
	spec := array(1000, nil)
	spec.GetArray().KeepGoing = true
	r.submit("ann", spec, failsOn("t1"))
	r.pass(5 * time.Second)
	r.wantAside("t1")
}

func TestOnlyAShareOfTheTrackersIsSetAside(t *testing.T) {
	r := newRig(t, 100*time.Millisecond)
	r.addTrackers(8, 1)
	status := r.finish(r.submit("ann", array(100, retried(4)), failsOn("t0", "t1", "t2")), time.Minute)
	if len(r.aside) != 2 || status.State != api.JobState_SUCCEEDED {
		t.Errorf("%d of 8 trackers are aside, and the job ended as %v", len(r.aside), status)
	}
}

func TestAnAsideTrackerStillRunsWhatNoOtherCan(t *testing.T) {
	r := newRig(t, 100*time.Millisecond)
	r.addTracker(&api.Resources{Slots: 4})
	r.addTrackers(2, 2)
	r.finish(r.submit("ann", array(30, retried(2)), failsOn("t0")), 40*time.Second)
	r.wantAside("t0")
	r.finish(r.submit("bob", array(1, asking(&api.Resources{Slots: 4})), takes(0)), time.Second)
}

func TestAJobThatFailsEverywhereBlamesNoTracker(t *testing.T) {
	r := newRig(t, 100*time.Millisecond)
	r.addTrackers(4, 2)
	doomed := r.finish(r.submit("ann", array(100_000, retried(4)), failsOn("t0", "t1", "t2", "t3")), 2*time.Second)
	if doomed.State != api.JobState_FAILED || doomed.Maps.LaunchedAttempts > 8*4+8 {
		t.Errorf("the doomed job ended as %v", doomed)
	}
	flaky := func(key api.AttemptKey, _ string) (time.Duration, bool) { return time.Second, key.Number > 0 }
	r.finish(r.submit("ann", array(100, retried(2)), flaky), time.Minute)
	r.wantAside()
}

func TestAFirstRetryWaitsOnlyAWhileForAnotherTracker(t *testing.T) {
	r := newRig(t, 100*time.Millisecond)
	r.addTrackers(2, 1)
	r.submit("ann", array(1, nil), takes(forever))
	job := r.submit("bob", array(1, retried(2)), func(key api.AttemptKey, _ string) (time.Duration, bool) { return 0, key.Number > 0 })
	r.pass(retryPatience - time.Second)
	r.wantWaiting(job, "where they have not failed")
	r.finish(job, 2*time.Second)
}
