package scheduler

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jobtracker/jobtracker/api"
)

func slowOn(slow string, task time.Duration) behaviour {
	return func(_ api.AttemptKey, tracker string) (time.Duration, bool) {
		if tracker == slow {
			return 50 * task, true
		}
		return task, true
	}
}

func TestABackupRescuesTasksOfASecondOrAnHour(t *testing.T) {
	for _, task := range []time.Duration{time.Second, time.Hour} {
		r := newRig(t, task/20)
		r.addTrackers(4, 1)
		job := r.submit("ann", r.mapReduce(1, &api.TaskPolicy{Backups: true}, 1, 1, 1, 1), slowOn("t2", task))
		counts := r.finish(job, 5*task).Maps
		if counts.Backups != 1 || counts.BackupsWon != 1 || counts.KilledAttempts+counts.FailedAttempts > 0 {
			t.Errorf("tasks of %s: %v", task, counts)
		}
		if backup := r.launches(job)[4]; !strings.Contains(backup.Reason, "the attempt on t2 has run for") {
			t.Errorf("the backup is %v", backup)
		}
		if cleanups := r.count(func(e *api.Event) bool {
			return e.Type == api.Event_ATTEMPT_LAUNCHED && e.Attempt.Key().IsCleanup() && e.Tracker == "t2"
		}); cleanups != 1 {
			t.Errorf("the loser had %d cleanups on its tracker", cleanups)
		}
		if slowness := r.TrackerStatus("t2").Slowness; slowness < 2 {
			t.Errorf("the slow tracker's slowness is %v", slowness)
		}
	}
}

func TestNoBackupUnlessAllowed(t *testing.T) {
	for _, policy := range []*api.TaskPolicy{nil, {Backups: true, AtMostOnce: true}} {
		r := newRig(t, 100*time.Millisecond)
		r.addTrackers(4, 1)
		if status := r.finish(r.submit("ann", array(4, policy), slowOn("t2", time.Second)), time.Minute); status.Maps.Backups > 0 {
			t.Errorf("with %v: %v", policy, status.Maps)
		}
	}
}

func TestANewLeaderKnowsHowLongTasksTake(t *testing.T) {
	r := newRig(t, time.Second)
	r.addTrackers(4, 1)
	job := r.submit("ann", array(4, &api.TaskPolicy{Backups: true}), slowOn("t2", time.Minute))
	r.pass(70 * time.Second)
	r.failOver()
	r.pass(40 * time.Second)
	r.wantRunning(2)
	r.failOver() // It must not back the backup up.
	if counts := r.finish(job, time.Minute).Maps; counts.Backups != 1 || counts.BackupsWon != 1 {
		t.Errorf("%v", counts)
	}
}

func TestTimeWithNoLeaderStartsNoBackup(t *testing.T) {
	for _, elected := range []bool{true, false} {
		r := newRig(t, 100*time.Millisecond)
		r.addTrackers(4, 2)
		job := r.submit("ann", array(12, &api.TaskPolicy{Backups: true}), takes(2*time.Second))
		r.pass(3500 * time.Millisecond)
		r.now = r.now.Add(time.Hour)
		if elected {
			r.failOver()
		}
		for range 5 { // The trackers hold the results, and have yet to send them.
			r.now = r.now.Add(time.Second)
			if commands, _ := r.Plan(r.now, 100); len(commands) > 0 {
				t.Fatalf("planned %v", commands)
			}
		}
		r.finish(job, time.Second)
	}
}

func TestSlowInputsCauseFewBackupsAndNoBlame(t *testing.T) {
	r := newRig(t, 100*time.Millisecond)
	r.addTrackers(8, 4)
	status := r.finish(r.submit("ann", array(200, &api.TaskPolicy{Backups: true}), func(key api.AttemptKey, _ string) (time.Duration, bool) {
		if key.Task%10 == 0 {
			return 30 * time.Second, true
		}
		return 2 * time.Second, true
	}), time.Minute)
	if status.Maps.Backups > 10 {
		t.Errorf("%d backups for 20 slow inputs", status.Maps.Backups)
	}
	if slices.ContainsFunc(r.workers, func(w *worker) bool { return r.TrackerStatus(w.info.Name).Slowness > leastOverdue }) {
		t.Error("a tracker was blamed")
	}
}

func TestALastTaskWaitsForAFasterTracker(t *testing.T) {
	r := newRig(t, 100*time.Millisecond)
	r.addTrackers(2, 1)
	// The slow tracker is free again at 20 s, with five tasks left.
	r.finish(r.submit("ann", array(16, nil), func(_ api.AttemptKey, tracker string) (time.Duration, bool) {
		return map[string]time.Duration{"t0": 2 * time.Second, "t1": 20 * time.Second}[tracker], true
	}), 35*time.Second)
}

func TestTheModelAllowsForSize(t *testing.T) {
	line := func(sizes ...float64) (samples []sample) {
		for _, size := range sizes {
			samples = append(samples, sample{size, 1 + size})
		}
		return samples
	}
	for _, c := range []struct {
		samples         []sample
		size, low, high float64
	}{
		{line(1, 2, 3, 4, 5, 6, 7, 8, 9), 5, 6, 6},
		{line(1, 2, 3, 4, 5, 6, 7, 8, 9), 100, 101, 120},
		{line(9, 9, 9, 9, 9, 9, 9, 9, 900), 900, 901, 1000},
		{append(line(9, 9, 9, 9), sample{9, 1000}), 9, 10, 10},
	} {
		if got := fit(c.samples).expect(c.size); got < c.low || got > c.high {
			t.Errorf("from %v, size %v takes %v, want %v to %v", c.samples, c.size, got, c.low, c.high)
		}
	}
}
