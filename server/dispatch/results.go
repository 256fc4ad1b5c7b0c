package dispatch

import (
	"fmt"

	"google.golang.org/protobuf/proto"

	"github.com/jobtracker/jobtracker/api"
)

const splitPageBytes = api.MaxEntryBytes / 2

// record logs results. A tracker keeps each until it is acknowledged, so none is lost with a leader.
func (s *Session) record(results []*api.Result) {
	l := s.leader
	for _, result := range results {
		if !l.state.RunsOn(result.Attempt.Key(), s.contact.info.Name) {
			s.acknowledge(result.Attempt)
			continue
		}
		if len(result.Manifest) > api.MaxManifestBytes {
			result = tooLarge(result)
		} else if len(result.Splits) > 0 && proto.Size(result) > splitPageBytes {
			result = l.pageSplits(result)
		}
		l.queue.push(pending{command: &api.Command{Op: &api.Command_EndAttempt{EndAttempt: result}}, session: s})
	}
}

// pageSplits logs a long list of splits ahead of its result, in pages: one huge entry would cost the leadership.
func (l *Leader) pageSplits(result *api.Result) *api.Result {
	start, bytes := 0, 0
	for i, split := range result.Splits {
		if bytes += proto.Size(split); bytes >= splitPageBytes || i == len(result.Splits)-1 {
			l.enqueue(&api.Command{Op: &api.Command_AddSplits{AddSplits: &api.AddSplits{
				Attempt: result.Attempt, Offset: uint32(start), Splits: result.Splits[start : i+1],
			}}})
			start, bytes = i+1, 0
		}
	}
	return &api.Result{Attempt: result.Attempt, Outcome: result.Outcome, RunUs: result.RunUs, Counters: result.Counters}
}

func tooLarge(result *api.Result) *api.Result {
	return &api.Result{Attempt: result.Attempt, Outcome: api.Outcome_OUTCOME_FAILED, RunUs: result.RunUs, Failure: &api.Failure{
		Message: fmt.Sprintf("the list of its output files takes over %d KiB; write fewer side files", api.MaxManifestBytes>>10),
	}}
}
