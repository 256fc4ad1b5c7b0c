package server

import (
	"context"

	"github.com/jobtracker/jobtracker/api"
)

func (clientService) KillJob(ctx context.Context, request *api.KillJobRequest) (*api.Done, error) {
	c := callOf(ctx)
	return c.changeJob(ctx, request.Id, c.keyed("kill", request.Key, &api.Command{Op: &api.Command_KillJob{KillJob: &api.KillJob{
		Job: request.Id.GetSeq(), Reason: "killed by " + c.caller.Name,
	}}}))
}

func (clientService) SetJobPriority(ctx context.Context, request *api.SetJobPriorityRequest) (*api.Done, error) {
	c := callOf(ctx)
	return c.changeJob(ctx, request.Id, c.keyed("priority", request.Key, &api.Command{Op: &api.Command_SetPriority{SetPriority: &api.SetPriority{
		Job: request.Id.GetSeq(), Priority: request.Priority,
	}}}))
}

func (clientService) KillAttempt(ctx context.Context, request *api.KillAttemptRequest) (*api.Done, error) {
	c := callOf(ctx)
	// The caller's right is checked on the job, so the attempt must be one of its own.
	attempt := request.Attempt.Key()
	attempt.Job = request.Job.GetSeq()
	verb := "killed"
	if request.Fail {
		verb = "failed"
	}
	return c.changeJob(ctx, request.Job, c.keyed("kill attempt", request.Key, &api.Command{Op: &api.Command_KillAttempt{KillAttempt: &api.KillAttempt{
		Attempt: attempt.ID(), Reason: api.KillReason_KILL_BY_USER, Detail: verb + " by " + c.caller.Name, Fail: request.Fail,
	}}}))
}

// changeJob logs the command even for a job that has ended, since it may be the repeat of the request that ended it.
func (c *call) changeJob(ctx context.Context, id *api.JobID, command *api.Command) (*api.Done, error) {
	if _, err := c.ownJob(ctx, id); err != nil {
		return nil, err
	}
	_, err := c.commit(ctx, command)
	if api.CodeOf(err) == api.Refusal_NOT_FOUND {
		err = api.Refuse(api.Refusal_CONFLICT, "%s has already ended", id.Name())
	}
	return &api.Done{}, err
}
