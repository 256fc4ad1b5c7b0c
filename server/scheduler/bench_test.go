package scheduler

import (
	"fmt"
	"runtime"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/jobtracker/jobtracker/api"
)

// threadTime leaves out the time that a busy machine gives to other programs.
func threadTime(b *testing.B) time.Duration {
	var now unix.Timespec
	if err := unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &now); err != nil {
		b.Fatal(err)
	}
	return time.Duration(now.Nano())
}

// BenchmarkDecision times Plan and Observe for one task's launch and end, on a cluster that is kept full.
func BenchmarkDecision(b *testing.B) {
	for _, c := range []struct{ trackers, jobs, queues, requests int }{
		{10, 1, 1, 1}, {5000, 1, 1, 1}, {5000, 1000, 100, 1}, {5000, 100_000, 100, 1}, {5000, 1000, 100, 20},
	} {
		b.Run(fmt.Sprintf("trackers=%d,jobs=%d,queues=%d,requests=%d", c.trackers, c.jobs, c.queues, c.requests), func(b *testing.B) {
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			r := newRig(b, 0)
			for range c.trackers {
				r.addTracker(&api.Resources{Slots: 4, MemoryBytes: 1 << 40})
			}
			for i := range c.queues {
				r.setQueue(&api.Queue{Name: fmt.Sprint(i)})
			}
			for i := range c.jobs {
				request := &api.Resources{MemoryBytes: uint64(i % c.requests)}
				r.submit(fmt.Sprint(i%7), in(fmt.Sprint(i%c.queues), array(api.MaxTasks, asking(request))), nil)
			}
			var ends []*api.Command
			var spent time.Duration
			var tasks int
			round := func() {
				const batch = 32
				r.now = r.now.Add(time.Millisecond)
				start := threadTime(b)
				commands, _ := r.Plan(r.now, 4*c.trackers)
				spent += threadTime(b) - start
				due := min(batch, len(ends))
				events, _ := r.state.Apply(&api.Entry{Commands: append(commands, ends[:due]...)})
				start = threadTime(b)
				r.Observe(r.now, events)
				spent += threadTime(b) - start
				ends, tasks = ends[due:], tasks+due
				for _, command := range commands {
					result := &api.Result{Attempt: command.GetLaunch().Attempt, Outcome: api.Outcome_OUTCOME_SUCCEEDED, RunUs: 1e6}
					ends = append(ends, &api.Command{Op: &api.Command_EndAttempt{EndAttempt: result}})
				}
			}
			round()
			for spent, tasks = 0, 0; b.Loop(); {
				round()
			}
			b.ReportMetric(float64(spent.Nanoseconds())/float64(tasks), "CPU-ns/task")
		})
	}
}
