package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/client"
	"github.com/jobtracker/jobtracker/internal/array"
	"github.com/jobtracker/jobtracker/internal/report"
)

// maxReruns is as often as the servers let a task be lost.
const maxReruns = 10

// mayRerun reports whether a job's stdout could be lost with a tracker, and may then be made again.
func mayRerun(spec *api.JobSpec) bool {
	return spec.GetArray() != nil && spec.Output == "" && !spec.Map.GetAtMostOnce()
}

// settle prints what was held back. Tasks whose stdout is gone run again first, in a job of their own. That waits
// for the first job's end so that --max-parallel holds, and is left out if a kill or a failure stopped that job.
func (r *stdoutRelay) settle(ctx, interrupt context.Context, ended *api.JobStatus) error {
	for round := 1; len(r.held) > 0; round++ {
		if !ranAll(ended) || round > maxReruns {
			r.job = nil
		} else if gone := r.gone(interrupt); len(gone) > 0 {
			var err error
			if ended, err = r.rerun(ctx, interrupt, *r.job, gone); err != nil {
				r.app.note("run the tasks again: " + err.Error())
			}
		}
		held := r.held
		r.held = nil
		if err := r.printAll(interrupt, held); err != nil {
			return err
		}
	}
	return nil
}

func ranAll(job *api.JobStatus) bool {
	return job != nil && job.Maps.Succeeded+job.Maps.Failed == job.Maps.Total
}

// gone returns the held tasks whose stdout cannot be had, in order. A lost tracker may have come back by now.
func (r *stdoutRelay) gone(ctx context.Context) (tasks []uint32) {
	for _, win := range r.held {
		if errors.Is(r.client.Stdout(ctx, win.job, win.Event, io.Discard), client.ErrStdoutLost) {
			tasks = append(tasks, win.Attempt.Task)
		}
	}
	slices.Sort(tasks)
	return tasks
}

// rerun gives the held tasks new wins. If one fails this time, it returns no status, which ends the reruns.
func (r *stdoutRelay) rerun(ctx, interrupt context.Context, job client.Job, tasks []uint32) (*api.JobStatus, error) {
	job.Key, job.Spec = "", proto.CloneOf(job.Spec)
	spec := job.Spec.GetArray()
	job.Spec.NotificationUrl, spec.KeepGoing, spec.Only = "", true, array.RangesOf(slices.Values(tasks))
	id, err := submit(ctx, interrupt, r.client, job)
	if err != nil {
		return nil, err
	}
	r.app.note(fmt.Sprintf("the stdout of %s was lost with a tracker; %s makes it again", report.Count(len(tasks), "task"), id.Name()))
	wins := map[uint32]win{}
	status, err := r.client.Watch(interrupt, id, api.EventFilter_EVENTS_ALL, func(update *api.JobUpdate) error {
		for _, event := range update.Events {
			if array.IsWin(event) {
				wins[event.Attempt.Task] = win{id, event}
			}
		}
		return nil
	})
	if err != nil {
		return nil, errors.Join(err, r.client.Kill(ctx, id))
	}
	for i, old := range r.held {
		r.held[i] = cmp.Or(wins[old.Attempt.Task], old)
	}
	if status.State != api.JobState_SUCCEEDED {
		return nil, fmt.Errorf("%s ended %s; `jobtracker job status` says why", id.Name(), status.State)
	}
	return status, nil
}
