package scheduler

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"
	"pgregory.net/rapid"

	"github.com/jobtracker/jobtracker/api"
)

// Whatever happens, the scheduler's books match the state, equal calls give equal logs, and every job ends.
func TestRandomHistories(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rigs := []*rig{newRig(t, 50*time.Millisecond), newRig(t, 50*time.Millisecond)}
		for _, r := range rigs {
			r.addTracker(&api.Resources{Slots: 4, MemoryBytes: 4, Named: map[string]uint32{"gpu": 2}}, "a")
			r.addTracker(&api.Resources{Slots: 2, MemoryBytes: 8})
			r.addTracker(&api.Resources{Slots: 1, MemoryBytes: 1}, "a")
		}
		for range rapid.IntRange(1, 40).Draw(t, "steps") {
			change, ticks := drawChange(t), rapid.SampledFrom([]int{0, 1, 1, 3, 30}).Draw(t, "ticks")
			for _, r := range rigs {
				change(r)
				for range ticks {
					r.step()
				}
			}
			rigs[0].audit()
		}
		for _, r := range rigs {
			r.heal()
			for seq := range r.state.Cluster().LastJob {
				r.finish(seq+1, 20*time.Minute)
			}
			r.audit()
		}
		if !slices.EqualFunc(rigs[0].history, rigs[1].history, func(a, b *api.Event) bool { return proto.Equal(a, b) }) {
			t.Fatalf("equal calls gave different logs")
		}
	})
}

func drawChange(t *rapid.T) func(*rig) {
	pick := func(name string, values ...uint32) uint32 { return rapid.SampledFrom(values).Draw(t, name) }
	// A command that waits for the next entry races with that entry's plan.
	later := func(command *api.Command) func(*rig) {
		return func(r *rig) { r.inbox = append(r.inbox, command) }
	}
	tracker, job := pick("tracker", 0, 1, 2), rapid.Uint64Range(1, 8).Draw(t, "job")
	name := fmt.Sprint("t", tracker)
	switch rapid.IntRange(0, 13).Draw(t, "change") {
	case 0:
		return func(r *rig) { r.restart(r.workers[tracker]) }
	case 1:
		return (*rig).failOver
	case 2:
		return func(r *rig) { r.TrackerDown(r.now, name) }
	case 3:
		return (*rig).heal
	case 4:
		return later(&api.Command{Op: &api.Command_DrainTracker{DrainTracker: &api.DrainTracker{Name: name, Draining: true}}})
	case 5:
		return later(&api.Command{Op: &api.Command_KillJob{KillJob: &api.KillJob{Job: job}}})
	case 6:
		return later(&api.Command{Op: &api.Command_SetPriority{SetPriority: &api.SetPriority{Job: job, Priority: api.Priority(pick("priority", 0, 1, 4))}}})
	case 7, 8:
		return later(&api.Command{Op: &api.Command_SetQueue{SetQueue: &api.Queue{
			Name: rapid.SampledFrom([]string{"default", "other"}).Draw(t, "queue"), Fifo: rapid.Bool().Draw(t, "fifo"),
			GuaranteedPercent: pick("guaranteed", 0, 30, 50), MaxPercent: pick("max", 0, 50),
			MaxRunningJobs: pick("jobs", 0, 1, 2), PreemptAfterMs: int64(pick("preempt", 0, 100)),
		}}})
	case 9:
		return later(&api.Command{Op: &api.Command_DeleteQueue{DeleteQueue: &api.DeleteQueue{Name: "other"}}})
	default:
		return drawSubmission(t, name)
	}
}

func drawSubmission(t *rapid.T, odd string) func(*rig) {
	pick := func(name string, values ...uint32) uint32 { return rapid.SampledFrom(values).Draw(t, name) }
	policy := &api.TaskPolicy{
		MaxAttempts: pick("attempts", 1, 4), MaxParallel: pick("parallel", 0, 0, 2), Backups: rapid.Bool().Draw(t, "backups"),
		Resources: &api.Resources{Slots: pick("slots", 1, 1, 1, 2, 4), MemoryBytes: uint64(pick("memory", 0, 0, 1, 3)), Named: map[string]uint32{"gpu": pick("gpus", 0, 0, 0, 1, 2)}},
	}
	tasks, reduces, user := pick("tasks", 1, 5, 30), pick("reduces", 0, 0, 3), fmt.Sprint(pick("user", 1, 2))
	task, oddity := time.Duration(pick("ms", 1, 60, 400))*time.Millisecond, pick("oddity", 0, 1, 2, 3)
	labelled, elsewhere := rapid.Bool().Draw(t, "labelled"), rapid.Bool().Draw(t, "elsewhere")
	return func(r *rig) {
		spec := array(tasks, policy)
		if reduces > 0 {
			spec = r.mapReduce(reduces, policy, make([]uint64, tasks)...)
		}
		if labelled {
			spec.Labels = []string{"a"}
		}
		if elsewhere && r.state.Queue("other") != nil {
			spec.Queue = "other"
		}
		r.submit(user, spec, func(key api.AttemptKey, tracker string) (time.Duration, bool) {
			if oddity == 1 && tracker == odd && key.Task%4 == 0 || oddity == 2 && key.Task%10 == 4 {
				return 4 * time.Second, true
			}
			return task, oddity != 3 || tracker != odd
		})
	}
}

func (r *rig) heal() {
	r.step()
	for _, w := range r.workers {
		r.apply(&api.Command{Op: &api.Command_DrainTracker{DrainTracker: &api.DrainTracker{Name: w.info.Name}}})
		r.TrackerUp(r.now, w.info.Name, "")
	}
}

// books are the sums that the scheduler keeps step by step.
func (s *Scheduler) books() string {
	text := fmt.Sprintln(len(s.runs), len(s.jobs), s.backups)
	for record := range s.state.Trackers() {
		t := s.trackers[record.Info.Name]
		text += fmt.Sprintln(record.Info.Name, t.slots.given, t.slots.held, t.chores, len(t.runs),
			t.gauge(resource{kind: memoryKind}).given, t.gauge(resource{namedKind, "gpu"}).given)
	}
	for _, q := range s.QueueStatuses() {
		text += fmt.Sprintln(q.Queue.Name, q.Jobs, q.UsedSlots, q.PendingTasks)
	}
	return text
}

// audit holds the books against those of a scheduler that is built afresh from the state.
func (r *rig) audit() {
	r.t.Helper()
	if got, want := r.books(), New(r.state, r.now).books(); got != want {
		r.t.Fatalf("the books say\n%s\nand the state\n%s", got, want)
	}
	for _, c := range r.classes {
		recalled := 0
		for _, run := range r.runs {
			if run.recalled && run.stage.class == c {
				recalled++
			}
		}
		if recalled != c.recalls {
			r.t.Fatalf("class %s counts %d recalls, and has %d", c.request, c.recalls, recalled)
		}
	}
	for job := range r.state.Jobs() {
		r.Waiting(job.Seq())
		if maps, reduces := r.JobProgress(job.Seq()); !(maps >= 0 && maps <= 1 && reduces >= 0 && reduces <= 1) {
			r.t.Fatalf("job %d has progress %v and %v", job.Seq(), maps, reduces)
		}
	}
}
