package fsm

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/jobtracker/jobtracker/api"
)

// These go past the player, whose snapshots at each step would copy gigabytes.
func applyOne(s *State, command *api.Command) error {
	_, answers := s.Apply(&api.Entry{Commands: []*api.Command{command}})
	return answers[0].Err
}

func TestLiveSpecsAreBoundedInAll(t *testing.T) {
	p := newPlayer(t)
	large := p.parse([]string{"submit", "array=1"})
	large.GetSubmit().Spec.Env = []string{strings.Repeat("x", api.MaxSpecBytes)}
	for range api.MaxLiveSpecBytes / api.MaxSpecBytes {
		if err := applyOne(p.state, large); err != nil {
			t.Fatal(err)
		}
	}
	if err := applyOne(p.state, large); api.CodeOf(err) != api.Refusal_OVER_LIMIT {
		t.Fatalf("past the limit, a submission gave %v", err)
	}
	if applyOne(p.state, p.parse([]string{"kill"})) != nil || applyOne(p.state, large) != nil {
		t.Fatal("the end of a job made no room")
	}
}

func TestAJobWithTooManyOutputFilesFailsAlone(t *testing.T) {
	p := newPlayer(t)
	for _, line := range []string{"join t1", "submit array=2 output=/out", "launch s0.0 t1", "end s0.0 succeeded", "launch m0.0 t1"} {
		p.apply(p.parse(strings.Fields(line)))
	}
	p.state.edit(1).manifestBytes = api.MaxJobManifestBytes
	end := p.parse([]string{"end", "m0.0", "succeeded"})
	end.GetEndAttempt().Manifest = []byte("one more")
	if err := applyOne(p.state, end); err != nil || !strings.Contains(p.state.Job(1).Status().Failure.GetReason(), "write fewer files") {
		t.Fatalf("got %v, and the status %v", err, p.state.Job(1).Status())
	}
}

func TestLiveSplitsAreBoundedInAll(t *testing.T) {
	p := newPlayer(t)
	p.apply(p.parse([]string{"join", "t1"}))
	splits := slices.Repeat([]*api.Split{{Uri: strings.Repeat("x", 1<<20)}}, 100)
	setUp := func() *api.JobStatus {
		seq := p.state.Cluster().LastJob + 1
		id := &api.AttemptID{Job: seq, Kind: api.TaskKind_SETUP}
		for _, command := range []*api.Command{
			{Op: &api.Command_Submit{Submit: &api.Submit{Spec: &api.JobSpec{
				Output: fmt.Sprint("/out", seq), Work: &api.JobSpec_MapReduce{MapReduce: &api.MapReduce{}},
			}}}},
			{Op: &api.Command_Launch{Launch: &api.Launch{Attempt: id, Tracker: "t1"}}},
			{Op: &api.Command_EndAttempt{EndAttempt: &api.Result{Attempt: id, Outcome: api.Outcome_OUTCOME_SUCCEEDED, Splits: splits}}},
		} {
			if err := applyOne(p.state, command); err != nil {
				t.Fatal(err)
			}
		}
		return p.state.Job(seq).Status()
	}
	for range api.MaxLiveSplitBytes / (100 << 20) {
		if status := setUp(); status.Failure != nil {
			t.Fatal(status)
		}
	}
	if status := setUp(); !strings.Contains(status.Failure.GetReason(), "once some have ended") {
		t.Fatalf("past the limit, a job is %v", status)
	}
	p.state.abort(p.state.edit(1), api.JobState_KILLED, nil)
	if p.state.end(p.state.edit(1)); setUp().Failure != nil {
		t.Fatal("the end of a job made no room")
	}
}

func TestWhatOutlivesASpecIsShort(t *testing.T) {
	long := strings.Repeat("x", api.MaxURIBytes+1)
	for _, spec := range []*api.JobSpec{{Output: long}, {NotificationUrl: long}} {
		spec.Work = &api.JobSpec_Array{Array: &api.Array{Command: []string{"true"}, Count: 1}}
		if err := CheckSpec(spec); api.CodeOf(err) != api.Refusal_OVER_LIMIT {
			t.Errorf("got %v", err)
		}
	}
}
