package scheduler

import (
	"fmt"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/jobtracker/jobtracker/api"
)

func (r *rig) mostLosses(seq uint64) (most int) {
	losses := map[uint32]int{}
	for _, event := range r.history {
		if event.Job == seq && event.Type == api.Event_MAP_OUTPUT_LOST {
			losses[event.Attempt.Key().Task]++
			most = max(most, losses[event.Attempt.Key().Task])
		}
	}
	return most
}

func TestAJobKeepsToTrackersThatReachEachOther(t *testing.T) {
	for name, c := range map[string]struct {
		trackers, wantUsed int
		blocked            func(fetcher, holder string) bool
	}{
		"two are parted":    {2, 1, func(_, _ string) bool { return true }},
		"all are parted":    {5, 1, func(_, _ string) bool { return true }},
		"one cannot serve":  {5, 4, func(_, holder string) bool { return holder == "t2" }},
		"one cannot fetch":  {5, 4, func(fetcher, _ string) bool { return fetcher == "t2" }},
		"one link is amiss": {5, 4, func(fetcher, holder string) bool { return fetcher == "t1" && holder == "t3" }},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, 100*time.Millisecond)
			r.addTrackers(c.trackers, 2)
			r.blocked = c.blocked
			job := r.submit("ann", r.mapReduce(40, nil, make([]uint64, 10)...), takes(time.Second))
			if status := r.finish(job, time.Minute); status.State != api.JobState_SUCCEEDED || r.mostLosses(job) > 2 {
				t.Fatalf("a map was lost %d times, and the job ended as %v", r.mostLosses(job), status)
			}
			used, launches := map[string]bool{}, r.launches(job)
			for _, launch := range launches[len(launches)-20:] {
				used[launch.Tracker] = true
			}
			if len(used) != c.wantUsed {
				t.Errorf("the last reduces ran on %v, want %d trackers", used, c.wantUsed)
			}
		})
	}
}

func TestAJobReturnsToATrackerThatIsReachedAgain(t *testing.T) {
	r := newRig(t, 100*time.Millisecond)
	r.addTrackers(2, 1)
	r.blocked = func(_, _ string) bool { return true }
	job := r.submit("ann", r.mapReduce(200, nil, 1, 1), takes(time.Second))
	r.pass(10 * time.Second)
	r.wantWaiting(job, "could not fetch map output")
	r.blocked = nil
	r.pass(shortestRift)
	if used := r.launches(job); used[len(used)-1].Tracker == used[len(used)-2].Tracker {
		t.Errorf("the job still keeps to %s", used[len(used)-1].Tracker)
	}
}

func TestAJobSucceedsWhicheverFetchesFail(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		r := newRig(t, 50*time.Millisecond)
		trackers := rapid.IntRange(2, 6).Draw(t, "trackers")
		r.addTrackers(trackers, rapid.Uint32Range(1, 3).Draw(t, "slots"))
		broken := map[[2]string]bool{}
		for fetcher := range trackers {
			for holder := range trackers {
				broken[[2]string{fmt.Sprint("t", fetcher), fmt.Sprint("t", holder)}] = rapid.Bool().Draw(t, "broken")
			}
		}
		r.blocked = func(fetcher, holder string) bool { return broken[[2]string{fetcher, holder}] }
		spec := r.mapReduce(rapid.Uint32Range(1, 30).Draw(t, "reduces"), &api.TaskPolicy{Backups: true}, make([]uint64, rapid.IntRange(1, 20).Draw(t, "maps"))...)
		job := r.submit("ann", spec, takes(rapid.SampledFrom([]time.Duration{time.Millisecond, time.Second, 5 * time.Second}).Draw(t, "task")))
		if status := r.finish(job, time.Hour); status.State != api.JobState_SUCCEEDED {
			t.Fatalf("the job ended as %v", status)
		}
	})
}
