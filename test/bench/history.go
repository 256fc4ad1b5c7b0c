package main

import (
	"fmt"

	"golang.org/x/sync/errgroup"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/client"
)

// keptJobs runs many jobs, and then times the commands that read them.
func keptJobs(b *bench) error {
	jobs := max(100_000/b.shrink, 2)
	first, err := b.runTrue()
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(b.ctx)
	group.SetLimit(256)
	for i := 1; i < jobs && ctx.Err() == nil; i++ {
		group.Go(func() error {
			_, err := b.runTrue()
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	for _, c := range []struct {
		title string
		args  []string
	}{
		{"`job list`", []string{"job", "list"}},
		{"`job list --json`", []string{"job", "list", "--json"}},
		{"`job status` of the oldest", []string{"job", "status", first.Name()}},
		{"`job history` of the oldest", []string{"job", "history", first.Name()}},
	} {
		if err := (race{title: fmt.Sprintf("%s, %d jobs kept", c.title, jobs), ours: b.command(c.args...)}).run(b); err != nil {
			return err
		}
	}
	return nil
}

func (b *bench) runTrue() (*api.JobID, error) {
	spec := &api.JobSpec{Work: &api.JobSpec_Array{Array: &api.Array{Command: []string{"true"}, Count: 1}}}
	id, err := b.cluster.Client.Submit(b.ctx, client.Job{Spec: spec})
	if err == nil {
		_, err = b.cluster.Client.Wait(b.ctx, id)
	}
	return id, err
}
