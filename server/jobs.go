package server

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/fsm"
)

const (
	shownAttempts    = 1000
	defaultListLimit = 1000
	maxListLimit     = 10_000
)

// status finds a live or ended job. Call confirm first.
func (t *term) status(id *api.JobID) (status *api.JobStatus, err error) {
	err = t.locked(func(state *fsm.State) error {
		if job := state.Job(id.GetSeq()); job != nil {
			status = t.liveStatus(job)
			status.Waiting = t.leader.Scheduler().Waiting(job.Seq())
			status.Unmeetable = t.leader.Scheduler().Unmeetable(job.Seq())
		}
		return nil
	})
	if err == nil && status == nil {
		status, err = t.replica.history.Status(id.GetSeq())
	}
	if api.CodeOf(err) == api.Refusal_NOT_FOUND || err == nil && status.Id.Stamp != id.GetStamp() {
		return nil, api.Refuse(api.Refusal_NOT_FOUND, "this cluster has no job %s, or no longer keeps its history; `jobtracker job list` shows the jobs", id.Name())
	}
	return status, err
}

// liveStatus copies a job's status, and adds what only the leader knows.
func (t *term) liveStatus(job *fsm.Job) *api.JobStatus {
	status := proto.CloneOf(job.Status())
	status.Maps.Progress, status.Reduces.Progress = t.leader.Scheduler().JobProgress(job.Seq())
	return status
}

func (clientService) GetJob(ctx context.Context, request *api.GetJobRequest) (*api.Job, error) {
	c := callOf(ctx)
	if err := c.confirm(ctx); err != nil {
		return nil, err
	}
	status, err := c.status(request.Id)
	if err != nil {
		return nil, err
	}
	job := &api.Job{Status: c.shownStatus(status)}
	if request.WithSpec && c.owns(status) {
		if job.Spec, err = c.replica.history.Spec(status.Id.Seq); err != nil {
			return nil, err
		}
	}
	if request.WithAttempts {
		job.Attempts, err = c.runningAttempts(status)
	}
	return job, err
}

func (c *call) runningAttempts(status *api.JobStatus) (running []*api.RunningAttempt, err error) {
	err = c.locked(func(state *fsm.State) error {
		job := state.Job(status.Id.Seq)
		if job == nil {
			return nil
		}
		for attempt := range job.Attempts() {
			if len(running) == shownAttempts {
				break
			}
			if !attempt.Running() {
				continue
			}
			progress := proto.CloneOf(c.leader.Scheduler().AttemptProgress(attempt.Key))
			if progress != nil && !c.owns(status) {
				progress.Status = ""
			}
			running = append(running, &api.RunningAttempt{
				Id: attempt.Key.ID(), Tracker: attempt.Tracker, LaunchedUs: attempt.LaunchedUs, Backup: attempt.Backup, Progress: progress,
			})
		}
		return nil
	})
	return running, err
}

func (clientService) GetHistory(ctx context.Context, request *api.GetHistoryRequest) (*api.History, error) {
	c := callOf(ctx)
	if err := c.confirm(ctx); err != nil {
		return nil, err
	}
	status, err := c.status(request.Id)
	if err != nil {
		return nil, err
	}
	return c.events(status, request.From, request.Filter)
}

func (c *call) events(job *api.JobStatus, from uint64, filter api.EventFilter) (*api.History, error) {
	page, err := c.replica.history.Events(job.Id.Seq, from, filter)
	if err != nil {
		return nil, err
	}
	return &api.History{Events: c.shownEvents(job, page.Events), Next: page.Next, More: page.More}, nil
}

func (clientService) ListJobs(ctx context.Context, request *api.ListJobsRequest) (*api.JobList, error) {
	c := callOf(ctx)
	if err := c.confirm(ctx); err != nil {
		return nil, err
	}
	limit, match := int(min(cmp.Or(request.Limit, defaultListLimit), maxListLimit)), matcher(request)
	// Live jobs come first, so one that ends meanwhile is seen twice rather than never.
	jobs, err := c.liveJobs(request.Before, limit+1, match)
	if err != nil {
		return nil, err
	}
	if len(request.States) == 0 || slices.ContainsFunc(request.States, api.JobState.Ended) {
		ended, err := c.replica.history.List(request.Before, limit+1, match)
		if err != nil {
			return nil, err
		}
		jobs = append(ended, jobs...)
	}
	slices.SortStableFunc(jobs, func(a, b *api.JobStatus) int { return cmp.Compare(b.Id.Seq, a.Id.Seq) })
	jobs = slices.CompactFunc(jobs, func(a, b *api.JobStatus) bool { return a.Id.Seq == b.Id.Seq })
	if len(jobs) <= limit {
		return &api.JobList{Jobs: jobs}, nil
	}
	return &api.JobList{Jobs: jobs[:limit], Next: jobs[limit-1].Id.Seq}, nil
}

func (t *term) liveJobs(before uint64, limit int, match func(*api.JobStatus) bool) (jobs []*api.JobStatus, err error) {
	err = t.locked(func(state *fsm.State) error {
		for job := range state.JobsDownFrom(cmp.Or(before, math.MaxUint64) - 1) {
			if len(jobs) == limit {
				break
			}
			if match(job.Status()) {
				status := t.liveStatus(job)
				if status.Counters = nil; status.Failure != nil {
					status.Failure = &api.JobFailure{Reason: status.Failure.Reason}
				}
				jobs = append(jobs, status)
			}
		}
		return nil
	})
	return jobs, err
}

func matcher(request *api.ListJobsRequest) func(*api.JobStatus) bool {
	search := strings.ToLower(strings.TrimSpace(request.Search))
	found := func(text string) bool { return strings.Contains(strings.ToLower(text), search) }
	return func(job *api.JobStatus) bool {
		return (len(request.States) == 0 || slices.Contains(request.States, job.State)) &&
			(search == "" || found(job.Name) || found(job.User) || found(job.Queue) || found(job.Id.Name()))
	}
}
