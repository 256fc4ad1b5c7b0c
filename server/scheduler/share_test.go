package scheduler

import (
	"testing"
	"time"

	"github.com/jobtracker/jobtracker/api"
)

// staggered tasks take about ten seconds, and do not end together.
func staggered(key api.AttemptKey, _ string) (time.Duration, bool) {
	return 10*time.Second + time.Duration(key.Task%7)*time.Second, true
}

// settled runs until the shares have had time to even out, and all slots are in use.
func (r *rig) settled() {
	r.pass(40 * time.Second)
	for range 100 {
		if len(r.planned) == 0 && r.seatedTrackers() > 0 && !r.anywhere.seats.first().fits() {
			return
		}
		r.step()
	}
}

func TestUsersShareEquallyAndSoDoTheirJobs(t *testing.T) {
	r := newRig(t, 100*time.Millisecond)
	r.addTrackers(3, 4)
	for _, user := range []string{"ann", "ann", "ann", "bob"} {
		r.submit(user, array(1000, nil), staggered)
		r.pass(time.Second)
	}
	r.settled()
	r.wantRunning(2, 2, 2, 6)
}

func TestASmallJobDoesNotWaitForALargeOne(t *testing.T) {
	for _, task := range []time.Duration{time.Millisecond, time.Second} {
		r := newRig(t, 10*time.Millisecond)
		r.addTrackers(1, 1)
		r.submit("ann", array(api.MaxTasks, nil), takes(task))
		r.pass(5 * time.Second)
		r.finish(r.submit("ann", array(2, nil), takes(time.Second)), 7*time.Second)
	}
}

func TestPriorityOrdersOnlyItsUsersJobs(t *testing.T) {
	r := newRig(t, 100*time.Millisecond)
	r.addTrackers(2, 4)
	first := r.submit("ann", array(1000, nil), staggered)
	urgent := array(1000, nil)
	urgent.Priority = api.Priority_HIGH
	r.submit("ann", urgent, staggered)
	r.submit("bob", array(1000, nil), staggered)
	r.settled()
	r.wantRunning(0, 4, 4)
	r.apply(&api.Command{Op: &api.Command_SetPriority{SetPriority: &api.SetPriority{Job: first, Priority: api.Priority_VERY_HIGH}}})
	r.settled()
	r.wantRunning(4, 0, 4)
}

func TestQueues(t *testing.T) {
	for name, c := range map[string]struct {
		a, b *api.Queue
		want []int
	}{
		"weights":                  {&api.Queue{Weight: 3}, &api.Queue{}, []int{15, 5}},
		"a guarantee above weight": {&api.Queue{Weight: 9}, &api.Queue{GuaranteedPercent: 60}, []int{8, 12}},
		"a guarantee below weight": {&api.Queue{GuaranteedPercent: 10}, &api.Queue{}, []int{10, 10}},
		"a maximum":                {&api.Queue{Weight: 9, MaxPercent: 25}, &api.Queue{}, []int{5, 15}},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, 100*time.Millisecond)
			r.addTrackers(5, 4)
			c.a.Name, c.b.Name = "a", "b"
			for _, queue := range []*api.Queue{c.a, c.b} {
				r.setQueue(&api.Queue{Name: queue.Name})
				r.submit("ann", in(queue.Name, array(1000, nil)), staggered)
				r.pass(time.Second)
				r.setQueue(queue)
			}
			r.settled()
			r.wantRunning(c.want...)
			for i, status := range r.QueueStatuses()[:2] {
				if int(status.FairSlots+0.5) != c.want[i] || int(status.UsedSlots) != c.want[i] || status.Jobs != 1 || status.PendingTasks == 0 {
					t.Errorf("status %v, want %d slots", status, c.want[i])
				}
			}
		})
	}
}

func TestAMaximumLeavesSlotsIdleButNeverStopsAQueue(t *testing.T) {
	r := newRig(t, 100*time.Millisecond)
	r.addTrackers(1, 4)
	r.setQueue(&api.Queue{Name: "a", MaxPercent: 1})
	job := r.submit("ann", in("a", array(3, nil)), takes(time.Second))
	r.step()
	r.wantRunning(1)
	r.wantWaiting(job, "maximum share of 1%")
	r.finish(job, 5*time.Second)
}

func TestFIFOAndALimitOnRunningJobsOutlastAFailover(t *testing.T) {
	r := newRig(t, 100*time.Millisecond)
	r.addTrackers(1, 8)
	r.setQueue(&api.Queue{Name: "default", Fifo: true, MaxRunningJobs: 2})
	first := r.submit("ann", array(5, nil), takes(10*time.Second))
	r.submit("bob", array(2, nil), takes(forever))
	third := r.submit("cat", array(100, nil), takes(forever))
	urgent := array(100, nil)
	r.step()
	urgent.Priority = api.Priority_HIGH
	r.submit("dan", urgent, takes(forever))
	r.failOver()
	r.pass(time.Second)
	r.wantRunning(5, 2, 0, 0)
	r.wantWaiting(third, "at most 2 jobs")
	r.finish(first, time.Minute)
	r.pass(time.Second)
	r.wantRunning(0, 2, 0, 6)
}

func TestPreemptionTakesTheYoungestAndOnlyUpToTheGuarantee(t *testing.T) {
	r := newRig(t, 100*time.Millisecond)
	r.addTrackers(2, 4)
	r.setQueue(&api.Queue{Name: "live", GuaranteedPercent: 50, PreemptAfterMs: 5000})
	for _, spec := range []*api.JobSpec{array(2, nil), array(100, &api.TaskPolicy{MaxParallel: 4}), array(2, &api.TaskPolicy{AtMostOnce: true})} {
		r.submit("ann", spec, takes(forever))
		r.pass(time.Second)
	}
	r.submit("bob", in("live", array(100, nil)), takes(forever))
	r.pass(4 * time.Second)
	r.wantRunning(2, 4, 2, 0)
	r.pass(time.Minute)
	r.wantRunning(2, 0, 2, 4)
	if counts := r.state.Job(2).Status().Maps; counts.KilledAttempts != 4 || counts.FailedAttempts != 0 {
		t.Errorf("the victim has %v", counts)
	}
}

func TestPreemptionKillsOnlyWhatMakesRoom(t *testing.T) {
	r := newRig(t, 100*time.Millisecond)
	gpus := func(count uint32) map[string]uint32 { return map[string]uint32{"gpu": count} }
	r.addTracker(&api.Resources{Slots: 4, Named: gpus(2)})
	r.addTrackers(1, 4)
	r.setQueue(&api.Queue{Name: "live", GuaranteedPercent: 50, PreemptAfterMs: 1000})
	r.submit("ann", array(2, asking(&api.Resources{Named: gpus(1)})), takes(forever))
	r.step()
	r.submit("ann", array(5, nil), takes(forever))
	r.step()
	r.submit("bob", in("live", array(1, asking(&api.Resources{Named: gpus(2)}))), takes(forever))
	r.pass(10 * time.Second)
	r.wantRunning(0, 5, 1)
}
