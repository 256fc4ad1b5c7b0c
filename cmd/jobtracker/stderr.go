package main

import (
	"bytes"
	"context"
	"fmt"

	"github.com/jobtracker/jobtracker/api"
)

// passStderr shows what tasks wrote to stderr, each whole as it succeeds, since an embedded cluster's logs end with it.
func (a *app) passStderr(ctx context.Context, s *session, job *api.JobID, events []*api.Event, display display) {
	for _, event := range events {
		if event.State != api.AttemptState_ATTEMPT_SUCCEEDED || event.Result.GetCounters().Get(api.Counter_STDERR_BYTES) == 0 {
			continue
		}
		var log bytes.Buffer
		name := job.AttemptName(event.Attempt.Key())
		switch err := s.Log(ctx, &api.GetLogRequest{Job: job, Attempt: event.Attempt, Tracker: event.Tracker}, &log); {
		case ctx.Err() != nil:
			return
		case err != nil:
			a.note(fmt.Sprintf("get the stderr of %s: %v", name, err))
		case log.Len() > 0:
			display.stderr(name, log.String())
		}
	}
}
