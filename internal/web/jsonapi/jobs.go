package jsonapi

import (
	"cmp"
	"context"
	"strings"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/api/rest"
	"github.com/jobtracker/jobtracker/client"
	"github.com/jobtracker/jobtracker/internal/report"
)

const defaultLimit = 100

// jobs is the service in rest.proto.
type jobs struct {
	rest.UnimplementedJobsServer
	cluster *client.Client
}

func (j *jobs) Submit(ctx context.Context, submission *rest.Submission) (*rest.Job, error) {
	job, err := jobOf(submission, j.cluster.HDFSRoot())
	if err != nil {
		return nil, api.Refuse(api.Refusal_INVALID, "%v", err)
	}
	id, err := j.cluster.Submit(ctx, job)
	if err != nil {
		return nil, err
	}
	return j.afterChange(ctx, id)
}

// afterChange makes sure that a change which took effect is never taken for one that did not.
func (j *jobs) afterChange(ctx context.Context, id *api.JobID) (*rest.Job, error) {
	status, err := j.cluster.Status(ctx, id)
	if err != nil {
		return nil, api.Refuse(api.Refusal_NO_LEADER, "the request took effect, as %s, but its status could not be read: %v", id.Name(), err)
	}
	return jobMessage(report.StatusOf(status)), nil
}

func (j *jobs) List(ctx context.Context, request *rest.ListRequest) (*rest.JobPage, error) {
	query := &api.ListJobsRequest{Search: api.Text(request.Search, api.MaxNameBytes), Before: request.Before, Limit: cmp.Or(request.Limit, defaultLimit)}
	for _, name := range request.State {
		state, known := api.JobState_value[strings.ToUpper(name)]
		if !known {
			return nil, api.Refuse(api.Refusal_INVALID, "unknown state %q; use PREP, RUNNING, SUCCEEDED, FAILED or KILLED, and repeat state= for several", name)
		}
		query.States = append(query.States, api.JobState(state))
	}
	list, err := j.cluster.ListPage(ctx, query)
	if err != nil {
		return nil, err
	}
	page := &rest.JobPage{Next: optional(list.Next)}
	for _, status := range list.Jobs {
		page.Jobs = append(page.Jobs, jobMessage(report.JobOf(status)))
	}
	return page, nil
}

func (j *jobs) Status(ctx context.Context, request *rest.StatusRequest) (*rest.Job, error) {
	id, err := api.ParseJobID(request.Id)
	if err != nil {
		return nil, err
	}
	get := j.cluster.Status
	if request.Wait {
		get = j.cluster.Wait
	}
	status, err := get(ctx, id)
	if err != nil {
		return nil, err
	}
	return jobMessage(report.StatusOf(status)), nil
}

func (j *jobs) History(ctx context.Context, request *rest.HistoryRequest) (*rest.EventPage, error) {
	id, err := api.ParseJobID(request.Id)
	if err != nil {
		return nil, err
	}
	history, err := j.cluster.HistoryPage(ctx, &api.GetHistoryRequest{Id: id, From: uint64(request.From)})
	if err != nil {
		return nil, err
	}
	page := &rest.EventPage{Next: uint32(history.Next), More: history.More}
	for _, event := range history.Events {
		page.Events = append(page.Events, eventMessage(report.EventOf(id, event)))
	}
	return page, nil
}

func (j *jobs) Kill(ctx context.Context, request *rest.KillRequest) (*rest.Job, error) {
	id, err := api.ParseJobID(request.Id)
	if err != nil {
		return nil, err
	}
	if err := j.cluster.Kill(ctx, id); err != nil {
		return nil, err
	}
	return j.afterChange(ctx, id)
}
