package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"math"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/client"
	"github.com/jobtracker/jobtracker/internal/report"
)

func (a *app) jobHistoryCommand() *cobra.Command {
	var from, count uint64
	cmd := &cobra.Command{
		Use:     "history JOB|OUTPUT",
		Short:   "Print a job's events, one a line",
		Long:    "Print a job's events, one a line. An output folder stands for the newest job that named it.",
		Example: "  jobtracker job history job_202701021530_0001 --json\n  jobtracker job history ./counts",
		Args:    arguments(1, 1),
		RunE: a.connected(func(ctx context.Context, c *client.Client, args []string) error {
			id, err := findJob(ctx, &session{Client: c}, args[0])
			if err != nil {
				return err
			}
			events := first(count, c.History(ctx, id, api.EventFilter_EVENTS_ALL, from))
			return a.buffered(func(w io.Writer) error { return report.WriteHistory(w, id, events, a.json) })
		}),
	}
	cmd.Flags().Uint64Var(&from, "from", 0, "begin at this `INDEX`")
	cmd.Flags().Uint64Var(&count, "count", 0, "print at most `N` events")
	return cmd
}

// first cuts a list short, unless count is 0.
func first[T any](count uint64, list iter.Seq2[T, error]) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		seen := uint64(0)
		for item, err := range list {
			if seen++; !yield(item, err) || seen == count {
				return
			}
		}
	}
}

func findJob(ctx context.Context, s *session, idOrOutput string) (*api.JobID, error) {
	id, notAnID := api.ParseJobID(idOrOutput)
	if notAnID == nil {
		return id, nil
	}
	resolver, err := s.resolver()
	if err != nil {
		return nil, err
	}
	output, err := resolver.Resolve(idOrOutput)
	if err != nil {
		return nil, err
	}
	for job, err := range s.List(ctx, &api.ListJobsRequest{Limit: listPage}) {
		if err != nil || job.Output == output {
			return job.GetId(), err
		}
	}
	return nil, api.Refuse(api.Refusal_NOT_FOUND, "no job has the output %s, and %v", output, notAnID)
}

func (a *app) jobAttemptsCommand() *cobra.Command {
	var kind, state string
	var idsOnly bool
	cmd := &cobra.Command{
		Use:     "attempts JOB",
		Short:   "List a job's attempts",
		Example: "  jobtracker job attempts job_202701021530_0001 --state failed",
		Args:    arguments(1, 1),
		RunE: a.onJob(func(ctx context.Context, c *client.Client, id *api.JobID, _ []string) error {
			attempts, err := report.Attempts(id, c.History(ctx, id, api.EventFilter_EVENTS_ALL, 0))
			if err != nil {
				return err
			}
			attempts = slices.DeleteFunc(attempts, func(attempt report.Attempt) bool {
				return !strings.HasPrefix(attempt.Type, kind) || !strings.HasPrefix(attempt.State, state)
			})
			return show(a, attempts, func(w io.Writer) error {
				if !idsOnly {
					return report.WriteAttempts(w, attempts)
				}
				for _, attempt := range attempts {
					fmt.Fprintln(w, attempt.ID)
				}
				return nil
			})
		}),
	}
	cmd.Flags().Var(choiceFlag(&kind, "type", "MAP", "REDUCE", "SETUP", "COMMIT", "ABORT", "CLEANUP"),
		"type", "only this `TYPE`: map, reduce, setup, commit, abort or cleanup")
	cmd.Flags().Var(choiceFlag(&state, "state", "RUNNING", "SUCCEEDED", "FAILED", "KILLED"),
		"state", "only this `STATE`: running, succeeded, failed or killed")
	cmd.Flags().BoolVar(&idsOnly, "ids", false, "print the ids alone")
	return cmd
}

func (a *app) jobExportCommand() *cobra.Command {
	var dir string
	cmd := &cobra.Command{
		Use:     "export --dir DIR [JOB...]",
		Short:   "Save histories as JSON lines; by default, of all ended jobs not yet in the folder",
		Example: "  jobtracker job export --dir /srv/history",
		Args:    arguments(0, math.MaxInt),
		RunE: a.connected(func(ctx context.Context, c *client.Client, names []string) error {
			ids, err := jobsToExport(ctx, c, dir, names)
			if err != nil {
				return err
			}
			for _, id := range ids {
				if err := report.Export(dir, id, c.History(ctx, id, api.EventFilter_EVENTS_ALL, 0)); err != nil {
					return err
				}
			}
			return a.done("Exported %s to %s", report.Count(len(ids), "job"), dir)
		}),
	}
	cmd.Flags().StringVar(&dir, "dir", "", "the `DIR` that gets one JOB.jsonl a job")
	require(cmd, "dir")
	return cmd
}

func jobsToExport(ctx context.Context, c *client.Client, dir string, names []string) (ids []*api.JobID, err error) {
	for _, name := range names {
		id, err := api.ParseJobID(name)
		if err != nil {
			return nil, err
		}
		ids = append(ids, id)
	}
	if len(ids) > 0 {
		return ids, nil
	}
	ended := []api.JobState{api.JobState_SUCCEEDED, api.JobState_FAILED, api.JobState_KILLED}
	for job, err := range c.List(ctx, &api.ListJobsRequest{Limit: listPage, States: ended}) {
		if err != nil {
			return nil, err
		}
		if _, err := os.Stat(report.ExportPath(dir, job.Id)); errors.Is(err, os.ErrNotExist) {
			ids = append(ids, job.Id)
		} else if err != nil {
			return nil, err
		}
	}
	return ids, nil
}
