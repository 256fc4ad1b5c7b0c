package server

import (
	"context"

	"google.golang.org/protobuf/proto"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/internal/auth"
)

// Every user may see that a job exists and how it fares. Its spec, its items and what it printed are its owner's.

func (c *call) owns(status *api.JobStatus) bool {
	return c.caller.Role == auth.RoleAdmin || c.caller.Name == status.User
}

// ownJob returns the status of a job that the caller may change, and read all of.
func (c *call) ownJob(ctx context.Context, id *api.JobID) (*api.JobStatus, error) {
	if err := c.confirm(ctx); err != nil {
		return nil, err
	}
	status, err := c.status(id)
	if err == nil && !c.owns(status) {
		return nil, api.Refuse(api.Refusal_FORBIDDEN, "%s belongs to %q; only that user or an admin may do this", id.Name(), status.User)
	}
	return status, err
}

func (c *call) shownStatus(status *api.JobStatus) *api.JobStatus {
	if status.GetFailure().GetFailure() == nil || c.owns(status) {
		return status
	}
	status = proto.CloneOf(status)
	status.Failure.Failure = publicFailure(status.Failure.Failure)
	return status
}

func (c *call) shownEvents(job *api.JobStatus, events []*api.Event) []*api.Event {
	if c.owns(job) {
		return events
	}
	shown := make([]*api.Event, len(events))
	for i, event := range events {
		event = proto.CloneOf(event)
		event.Spec, event.Status = nil, c.shownStatus(event.Status)
		if result := event.Result; result != nil {
			result.Stdout, result.Failure = nil, publicFailure(result.Failure)
		}
		shown[i] = event
	}
	return shown
}

func publicFailure(failure *api.Failure) *api.Failure {
	if failure == nil {
		return nil
	}
	return &api.Failure{
		Cause: failure.Cause, ExitStatus: failure.ExitStatus, Signal: failure.Signal,
		Message: "the details are shown only to the job's owner and to admins",
	}
}
