package fsm

import (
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
