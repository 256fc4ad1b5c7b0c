package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/spf13/cobra"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/client"
	"github.com/jobtracker/jobtracker/internal/array"
)

func (a *app) jobKillCommand() *cobra.Command {
	return &cobra.Command{
		Use:        "kill JOB...",
		SuggestFor: []string{"cancel", "stop"},
		Short:      "Kill jobs; a killed job leaves no output",
		Example:    "  jobtracker job kill job_202701021530_0001",
		Args:       arguments(1, math.MaxInt),
		RunE: a.connected(func(ctx context.Context, c *client.Client, names []string) (faults error) {
			for _, name := range names {
				id, err := api.ParseJobID(name)
				if err == nil {
					err = c.Kill(ctx, id)
				}
				if err == nil {
					err = a.done("Killed job %s", id.Name())
				}
				faults = errors.Join(faults, err)
			}
			return faults
		}),
	}
}

func (a *app) jobPriorityCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "set-priority JOB PRIORITY",
		Short:   "Change a job's priority to VERY_HIGH, HIGH, NORMAL, LOW or VERY_LOW",
		Example: "  jobtracker job set-priority job_202701021530_0001 high",
		Args:    arguments(2, 2),
		RunE: a.onJob(func(ctx context.Context, c *client.Client, id *api.JobID, args []string) error {
			priority, err := parsePriority(args[0])
			if err != nil {
				return err
			}
			if err := c.SetPriority(ctx, id, priority); err != nil {
				return err
			}
			return a.done("Changed the priority of %s to %s", id.Name(), priority)
		}),
	}
}

func (a *app) endAttemptCommand(fail bool) *cobra.Command {
	name, short, verb := "kill-task", "Kill an attempt; its task runs again, with no failure counted", "Killed"
	if fail {
		name, short, verb = "fail-task", "Fail an attempt; that counts against its task", "Failed"
	}
	return &cobra.Command{
		Use:     name + " ATTEMPT",
		Short:   short,
		Example: "  jobtracker job " + name + " attempt_202701021530_0001_m_000039_0",
		Args:    arguments(1, 1),
		RunE: a.connected(func(ctx context.Context, c *client.Client, args []string) error {
			id, attempt, err := api.ParseAttemptID(args[0])
			if err != nil {
				return err
			}
			if err := c.KillAttempt(ctx, id, attempt.ID(), fail); err != nil {
				return err
			}
			return a.done("%s %s", verb, id.AttemptName(attempt))
		}),
	}
}

// retry is what `job retry` may change.
type retry struct {
	failed, keepGoing bool
	files, archives   []string
	items             itemSource
	how               launch
}

func (a *app) jobRetryCommand() *cobra.Command {
	var r retry
	cmd := &cobra.Command{
		Use:   "retry [--failed] JOB",
		Short: "Submit an ended job again, or just the items of an array that did not succeed",
		Long: `Submit an ended job again, or just the items of an array that did not succeed.

With --failed, the new job adds its files to the output of an array that kept going.
It runs the files that were shipped at first, unless --file replaces one.`,
		Example: "  jobtracker job retry --failed job_202701021530_0001\n  jobtracker job retry --failed --file simulate.py job_202701021530_0001",
		Args:    arguments(1, 1),
		RunE: a.onJob(func(ctx context.Context, c *client.Client, id *api.JobID, _ []string) error {
			s := &session{Client: c}
			job, err := a.jobToRetry(ctx, s, id, r)
			if err != nil {
				return fmt.Errorf("retry %s: %w", id.Name(), err)
			}
			if err = a.launch(ctx, s, job, r.how); api.CodeOf(err) == api.Refusal_CHUNK_MISSING {
				return fmt.Errorf("retry %s: the cluster no longer holds its shipped files or items; give them again with --file, --archive and --items", id.Name())
			}
			return err
		}),
	}
	flags := cmd.Flags()
	flags.BoolVar(&r.failed, "failed", false, "run only the items that failed or never ran")
	flags.BoolVar(&r.keepGoing, "keep-going", false, "go on past failed items, even if the first job did not")
	flags.StringArrayVar(&r.files, "file", nil, "ship this `PATH[#NAME]` in place of the file of that name")
	flags.StringArrayVar(&r.archives, "archive", nil, "ship this `PATH[#NAME]` in place of the archive of that name")
	r.items.addFlags(flags)
	flags.Lookup("items").Usage = "the same items again in this `FILE`, if the cluster has dropped them"
	r.how.addFlags(flags)
	return cmd
}

func (a *app) jobToRetry(ctx context.Context, s *session, id *api.JobID, r retry) (job client.Job, err error) {
	old, err := jobWithSpec(ctx, s.Client, id)
	switch {
	case err != nil:
		return job, err
	case !old.Status.State.Ended():
		return job, errors.New("it has not ended; wait for it, or kill it")
	case old.Status.User != s.User():
		return job, fmt.Errorf("it belongs to %s, and would run with your rights; ask its owner", old.Status.User)
	}
	if job.Spec = old.Spec; r.failed {
		if job.Spec, err = array.RetryFailed(old, s.History(ctx, id, api.EventFilter_EVENTS_ALL, 0)); err != nil {
			return job, err
		}
	}
	if work := job.Spec.GetArray(); work != nil && r.keepGoing {
		work.KeepGoing = true
	}
	items, err := a.readItems(r.items)
	if err != nil {
		return job, err
	}
	job.Chunks = slices.Collect(slices.Chunk(items, api.ChunkBytes))
	if items != nil && !slices.EqualFunc(job.Chunks, job.Spec.GetArray().GetItems().GetChunks(), api.ChunkMatches) {
		return job, errors.New("--items is not the list that it ran; leave that out, or submit other items with `jobtracker run`")
	}
	resolver, err := s.resolver()
	return job, cmp.Or(err, array.Ship(&job, r.files, false, resolver), array.Ship(&job, r.archives, true, resolver))
}
