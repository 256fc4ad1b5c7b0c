package fsm

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"
	"pgregory.net/rapid"

	"github.com/jobtracker/jobtracker/api"
)

// TestAnyCommandsKeepTheStateWhole sends commands in orders that no leader would. The player checks snapshots and refusals.
func TestAnyCommandsKeepTheStateWhole(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		p := newPlayer(t)
		p.apply(p.parse([]string{"join", "t1"}))
		for range 40 {
			p.apply(p.parse(strings.Fields(drawCommand(t, p.state))))
			checkCounts(t, p.state)
		}
	})
}

func drawCommand(t *rapid.T, s *State) string {
	oneOf := func(choices ...string) string { return rapid.SampledFrom(choices).Draw(t, "choice") }
	tracker := oneOf("t1", "t1", "t2")
	jobs := slices.Collect(s.Jobs())
	if len(jobs) == 0 {
		return "submit " + oneOf("reduces=2 output=/a", "reduces=1 output=/a tolerate=50 attempts=1", "output=/b", "array=3 keep-going output=/c", "array=3 once")
	}
	job := jobs[0]
	next := job.NextAttempt(job.Kind(), rapid.Uint32Range(0, 1).Draw(t, "task"))
	for task := range job.Pending(job.Kind(), 0) {
		next = job.NextAttempt(job.Kind(), task)
	}
	known := next
	if attempts := slices.Collect(job.Attempts()); len(attempts) > 0 {
		known = rapid.SampledFrom(attempts).Draw(t, "attempt").Key
	}
	cleanup, _ := job.NextCleanup(known)
	launch := fmt.Sprintf("launch %s %s", short(next), tracker)
	succeed := fmt.Sprintf("end %s succeeded splits=2 records=1 digest=%s", short(known), oneOf("1", "2"))
	return oneOf(
		launch, succeed, launch, succeed, launch, succeed, launch+" backup=slow",
		fmt.Sprintf("launch %s %s", short(cleanup), tracker),
		fmt.Sprintf("end %s %s", short(known), oneOf("failed", "killed clean", "unfit", "recalled", "fatal", "unknown", "fetch_failed unfetchable=m0.0")),
		oneOf("join "+tracker, "lose "+tracker, "kill-attempt "+short(known), "splits s0.0 splits=1", "kill", "restore"),
	) + fmt.Sprint(" job=", job.Seq())
}

func checkCounts(t *rapid.T, s *State) {
	for job := range s.Jobs() {
		for attempt := range job.Attempts() {
			if attempt.Running() != slices.Contains(s.RunningOn(attempt.Tracker), attempt.Key) {
				t.Fatalf("the index of tracker %s is wrong about %s", attempt.Tracker, attempt.Key)
			}
		}
		for kind := api.TaskKind_MAP; kind <= api.TaskKind_REDUCE && job.Status().Phase == api.JobPhase_PHASE_TASKS; kind++ {
			counts, running := job.Counts(kind), uint32(0)
			for task := range counts.Total {
				running += uint32(min(len(job.Racing(kind, task)), 1))
			}
			pending := uint32(len(slices.Collect(job.Pending(kind, 0))))
			if counts.Pending != pending || counts.Running != running || pending+running+counts.Succeeded+counts.Failed != counts.Total {
				t.Fatalf("%d tasks of kind %s are pending and %d running, but the counts are %v", pending, kind, running, counts)
			}
		}
	}
}

// FuzzApply looks for an entry that panics, which would stop every server at every start.
func FuzzApply(f *testing.F) {
	prelude := []string{"join t1", "submit reduces=1 output=/a", "launch s0.0 t1", "end s0.0 succeeded splits=2", "launch m0.0 t1", "launch m1.0 t1", "end m1.0 succeeded"}
	for _, line := range append(prelude, "end m0.0 failed", "kill", "lose t1", "restore", "queue q", "put x", "submit array=9 file=x") {
		data, _ := proto.Marshal(&api.Entry{Commands: []*api.Command{newPlayer(f).parse(strings.Fields(line))}})
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		entry := &api.Entry{}
		if proto.Unmarshal(data, entry) != nil {
			return
		}
		p := newPlayer(t)
		for _, line := range prelude {
			p.state.Apply(&api.Entry{Commands: []*api.Command{p.parse(strings.Fields(line))}})
		}
		for _, command := range entry.Commands {
			p.apply(command)
		}
	})
}
