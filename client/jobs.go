package client

import (
	"context"
	"errors"
	"io"
	"iter"
	"sync"

	"google.golang.org/protobuf/proto"

	"github.com/jobtracker/jobtracker/api"
)

// Status says where a job stands.
func (c *Client) Status(ctx context.Context, id *api.JobID) (*api.JobStatus, error) {
	job, err := c.Job(ctx, &api.GetJobRequest{Id: id})
	return job.GetStatus(), err
}

// Job is Status with, on request, the spec and the running attempts.
func (c *Client) Job(ctx context.Context, request *api.GetJobRequest) (*api.Job, error) {
	return read(ctx, c, api.JobTrackerClient.GetJob, request)
}

// ListPage returns one page of jobs, newest first.
func (c *Client) ListPage(ctx context.Context, request *api.ListJobsRequest) (*api.JobList, error) {
	return read(ctx, c, api.JobTrackerClient.ListJobs, request)
}

// List yields all the jobs that match, newest first. The request's limit is the size of a page.
func (c *Client) List(ctx context.Context, request *api.ListJobsRequest) iter.Seq2[*api.JobStatus, error] {
	return func(yield func(*api.JobStatus, error) bool) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		for next := c.startPage(ctx, request, request.GetBefore()); next != nil; {
			page, err := next()
			if next = nil; page.GetNext() != 0 {
				next = c.startPage(ctx, request, page.Next)
			}
			if !yieldPage(yield, page.GetJobs(), err) {
				return
			}
		}
	}
}

// startPage lets the leader work on a page while the caller works on the one before.
func (c *Client) startPage(ctx context.Context, like *api.ListJobsRequest, before uint64) func() (*api.JobList, error) {
	request := &api.ListJobsRequest{}
	proto.Merge(request, like)
	request.Before = before
	page := sync.OnceValues(func() (*api.JobList, error) { return c.ListPage(ctx, request) })
	go page() //nolint:errcheck // The caller gets the same result.
	return page
}

// HistoryPage returns one page of a job's events.
func (c *Client) HistoryPage(ctx context.Context, request *api.GetHistoryRequest) (*api.History, error) {
	return read(ctx, c, api.JobTrackerClient.GetHistory, request)
}

// History yields a job's events so far, from the index from.
func (c *Client) History(ctx context.Context, id *api.JobID, filter api.EventFilter, from uint64) iter.Seq2[*api.Event, error] {
	return func(yield func(*api.Event, error) bool) {
		for next := from; ; {
			page, err := c.HistoryPage(ctx, &api.GetHistoryRequest{Id: id, Filter: filter, From: next})
			if !yieldPage(yield, page.GetEvents(), err) || !page.More {
				return
			}
			next = page.Next
		}
	}
}

func yieldPage[T any](yield func(*T, error) bool, page []*T, err error) bool {
	if err != nil {
		yield(nil, err)
		return false
	}
	for _, item := range page {
		if !yield(item, nil) {
			return false
		}
	}
	return true
}

// Wait returns a job's last status once it has ended, in any state. It outlasts failovers and outages.
func (c *Client) Wait(ctx context.Context, id *api.JobID) (*api.JobStatus, error) {
	return c.Watch(ctx, id, api.EventFilter_EVENTS_NONE, func(*api.JobUpdate) error { return nil })
}

// Watch is Wait, and hands each the job's changes as they come: every event that passes the filter once, and in order.
// An update's status may be nil while events are catching up. Its progress falls only if work was lost.
// An error from each ends the watch.
func (c *Client) Watch(ctx context.Context, id *api.JobID, filter api.EventFilter, each func(*api.JobUpdate) error) (*api.JobStatus, error) {
	return c.watch(ctx, &api.WatchJobRequest{Id: id, Filter: filter}, each)
}

func (c *Client) watch(ctx context.Context, request *api.WatchJobRequest, each func(*api.JobUpdate) error) (*api.JobStatus, error) {
	var last *api.JobStatus
	for !last.GetState().Ended() {
		err := follow(ctx, &retrier{client: c, patience: forever}, api.JobTrackerClient.WatchJob, request, func(update *api.JobUpdate) error {
			if request.From = max(request.From, update.Next); update.Status != nil {
				holdProgress(update.Status.Maps, last.GetMaps())
				holdProgress(update.Status.Reduces, last.GetReduces())
				last = proto.CloneOf(update.Status)
			}
			if err := each(update); err != nil || !last.GetState().Ended() {
				return err
			}
			return errEnough
		})
		if err != nil {
			return nil, err
		}
	}
	return last, nil
}

// holdProgress lets progress fall only when work was lost. A new leader has yet to hear how far the running attempts are.
func holdProgress(now, before *api.TaskCounts) {
	setbacks := func(c *api.TaskCounts) uint32 { return c.FailedAttempts + c.KilledAttempts + c.LostAttempts }
	if now != nil && before != nil && now.Succeeded >= before.Succeeded && setbacks(now) == setbacks(before) {
		now.Progress = max(now.Progress, before.Progress)
	}
}

// Follow is History, and goes on until the job has ended. Like Wait, it outlasts failovers and outages.
func (c *Client) Follow(ctx context.Context, id *api.JobID, filter api.EventFilter, from uint64) iter.Seq2[*api.Event, error] {
	return func(yield func(*api.Event, error) bool) {
		_, err := c.watch(ctx, &api.WatchJobRequest{Id: id, Filter: filter, From: from}, func(update *api.JobUpdate) error {
			if !yieldPage(yield, update.Events, nil) {
				return errStopped
			}
			return nil
		})
		if err != nil && !errors.Is(err, errStopped) {
			yield(nil, err)
		}
	}
}

var errStopped = errors.New("the caller's loop has ended")

// Log copies an attempt's log to w. If the request says to follow, it returns when the attempt has ended.
func (c *Client) Log(ctx context.Context, request *api.GetLogRequest, w io.Writer) error {
	request, r := proto.CloneOf(request), c.retrier()
	if request.Follow {
		r.patience = forever
	}
	return follow(ctx, r, api.JobTrackerClient.GetLog, request, func(log *api.LogData) error {
		request.Offset = log.Next
		_, err := w.Write(log.Data)
		return err
	})
}

// Kill ends a job. It is refused with CONFLICT once the job is committing its output.
func (c *Client) Kill(ctx context.Context, id *api.JobID) error {
	return errorOf(write(ctx, c, api.JobTrackerClient.KillJob, &api.KillJobRequest{Key: newKey(), Id: id}))
}

// SetPriority changes a live job's priority.
func (c *Client) SetPriority(ctx context.Context, id *api.JobID, priority api.Priority) error {
	return errorOf(write(ctx, c, api.JobTrackerClient.SetJobPriority, &api.SetJobPriorityRequest{Key: newKey(), Id: id, Priority: priority}))
}

// KillAttempt ends an attempt. That counts against its task only with fail.
func (c *Client) KillAttempt(ctx context.Context, id *api.JobID, attempt *api.AttemptID, fail bool) error {
	return errorOf(write(ctx, c, api.JobTrackerClient.KillAttempt, &api.KillAttemptRequest{Key: newKey(), Job: id, Attempt: attempt, Fail: fail}))
}

func errorOf(_ *api.Done, err error) error { return err }
