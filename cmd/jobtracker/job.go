package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/client"
	"github.com/jobtracker/jobtracker/internal/report"
)

const (
	listPage          = 1000
	terminalJobs      = 50 // More would scroll the newest out of sight.
	completionChoices = 50
	completionTimeout = 500 * time.Millisecond
)

func (a *app) jobCommand() *cobra.Command {
	cmd := parent("job", "List, inspect and control jobs",
		a.jobListCommand(), a.jobStatusCommand(), a.jobWaitCommand(), a.jobLogsCommand(), a.jobKillCommand(), a.jobRetryCommand(),
		a.jobHistoryCommand(), a.jobAttemptsCommand(), a.jobExportCommand(), a.jobCounterCommand(), a.jobConfigCommand(),
		a.jobPriorityCommand(), a.endAttemptCommand(false), a.endAttemptCommand(true))
	cmd.SuggestFor = []string{"list", "status", "wait", "logs", "kill", "retry", "history"}
	cmd.Long = "List, inspect and control jobs.\n\nThe spellings of `hadoop job` work too:\n" + spellingHelp()
	for _, child := range cmd.Commands() {
		if strings.Contains(child.Use, "JOB") {
			child.ValidArgsFunction = a.completeJobs
		}
	}
	return cmd
}

// jobAction is the body of a command whose first argument is a job's id. It gets the others.
type jobAction func(ctx context.Context, c *client.Client, id *api.JobID, args []string) error

func (a *app) onJob(do jobAction) func(*cobra.Command, []string) error {
	return a.connected(func(ctx context.Context, c *client.Client, args []string) error {
		id, err := api.ParseJobID(args[0])
		if err != nil {
			return err
		}
		return do(ctx, c, id, args[1:])
	})
}

func (a *app) completeJobs(cmd *cobra.Command, args []string, prefix string) (ids []cobra.Completion, _ cobra.ShellCompDirective) {
	if cmd.Name() == "set-priority" && len(args) == 1 {
		return priorities, cobra.ShellCompDirectiveNoFileComp
	}
	c, err := a.connect()
	if err != nil || len(args) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	defer c.Close()
	ctx, cancel := context.WithTimeout(cmd.Context(), completionTimeout)
	defer cancel()
	page, _ := c.ListPage(ctx, &api.ListJobsRequest{Limit: completionChoices, Search: prefix})
	for _, job := range page.GetJobs() {
		ids = append(ids, cobra.CompletionWithDesc(job.Id.Name(), job.State.String()+" "+report.Line(job.Name)))
	}
	return ids, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveKeepOrder
}

func (a *app) jobListCommand() *cobra.Command {
	var limit uint64
	request := &api.ListJobsRequest{}
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "List jobs, newest first, ended ones too",
		Example: "  jobtracker job list --state running,prep\n  jobtracker job list --search alice --limit 10 --json",
		Args:    arguments(0, 0),
	}
	cmd.RunE = a.connected(func(ctx context.Context, c *client.Client, _ []string) error {
		abridged := a.terminal && !a.json && !cmd.Flags().Changed("limit")
		if abridged {
			limit = terminalJobs
		}
		request.Limit = uint32(min(cmp.Or(limit, listPage), listPage))
		if err := a.buffered(func(w io.Writer) error { return report.WriteJobs(w, first(limit, c.List(ctx, request)), a.json) }); err != nil || !abridged {
			return err
		}
		if page, _ := c.ListPage(ctx, request); page.GetNext() != 0 {
			a.note(fmt.Sprintf("these are the newest %d; --limit 0 lists all", limit))
		}
		return nil
	})
	cmd.Flags().Var(parsed[[]api.JobState]{&request.States, parseStates}, "state", "only jobs in these `STATES`, such as running,failed")
	offer(cmd, "state", jobStates...)
	cmd.Flags().StringVar(&request.Search, "search", "", "only jobs with this `TEXT` in their id, name, user or queue")
	cmd.Flags().Uint64VarP(&limit, "limit", "n", 0, fmt.Sprintf("only the newest `N`; 0 means all (default: %d in a table on a terminal, else all)", terminalJobs))
	return cmd
}

func (a *app) jobStatusCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "status JOB",
		Short:   "Show a job's state, progress and counters, and why it waits or failed",
		Example: "  jobtracker job status job_202701021530_0001 --json",
		Args:    arguments(1, 1),
		RunE: a.onJob(func(ctx context.Context, c *client.Client, id *api.JobID, _ []string) error {
			status, err := c.Status(ctx, id)
			if err != nil {
				return err
			}
			return show(a, report.StatusOf(status), func(w io.Writer) error { return report.WriteStatus(w, status) })
		}),
	}
}

func (a *app) jobWaitCommand() *cobra.Command {
	var quiet, stdout, keepOrder bool
	cmd := &cobra.Command{
		Use:     "wait JOB",
		Short:   "Wait for a job's end; exit 0 only if it succeeded",
		Long:    "Wait for a job's end, through failovers and outages; exit 0 only if it succeeded.\nCtrl-C leaves the job running.",
		Example: "  id=$(jobtracker run --detach --array 1-10 -- echo {})\n  jobtracker job wait --stdout $id",
		Args:    arguments(1, 1),
		RunE: a.onJob(func(ctx context.Context, c *client.Client, id *api.JobID, _ []string) error {
			ctx, stop := untilSignal(ctx)
			defer stop()
			var job *api.Job
			if stdout = stdout || keepOrder; stdout {
				var err error
				if job, err = jobWithSpec(ctx, c, id); err != nil {
					return err
				}
				a.noteNoStdout(job.Spec)
			}
			console, relay := a.newConsole(&session{Client: c}, nil, quiet), a.newStdoutRelay(c, job.GetSpec(), keepOrder)
			status, err := c.Watch(ctx, id, relay.filter(), func(update *api.JobUpdate) error {
				if console.update(id, update); !stdout {
					return nil
				}
				return relay.pass(ctx, id, update.Events)
			})
			console.ended(status)
			if err != nil && ctx.Err() != nil {
				return exitError{exitInterrupted, fmt.Errorf("interrupted: %s runs on; `jobtracker job kill` ends it", id.Name())}
			}
			if err = cmp.Or(err, relay.missing()); err != nil {
				return err
			}
			return a.conclude(status)
		}),
	}
	cmd.Flags().BoolVarP(&quiet, "quiet", "q", false, quietUsage)
	cmd.Flags().BoolVar(&stdout, "stdout", false, "print the stdout of an array's tasks, from the first")
	cmd.Flags().BoolVarP(&keepOrder, "keep-order", "k", false, "print that stdout, in the order of the items")
	return cmd
}

func (a *app) jobCounterCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "counter JOB GROUP NAME",
		Short:   "Print one counter; 0 if the job has none such",
		Example: "  jobtracker job counter job_202701021530_0001 'Map-Reduce Framework' 'Map input records'",
		Args:    arguments(3, 3),
		RunE: a.onJob(func(ctx context.Context, c *client.Client, id *api.JobID, args []string) error {
			status, err := c.Status(ctx, id)
			if err != nil {
				return err
			}
			value := report.CounterValue(status, args[0], args[1])
			return show(a, value, line(fmt.Sprint(value)))
		}),
	}
}

func (a *app) jobConfigCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "config JOB [FILE]",
		Short:   "Print a job's properties as Hadoop's XML, or save them; under --json, its whole spec",
		Example: "  jobtracker job config job_202701021530_0001 job.xml",
		Args:    arguments(1, 2),
		RunE: a.onJob(func(ctx context.Context, c *client.Client, id *api.JobID, args []string) error {
			job, err := jobWithSpec(ctx, c, id)
			if err != nil {
				return err
			}
			if job.Status.Array && !a.json {
				a.note("an array has no properties; --json prints its command and settings")
			}
			write := func(w io.Writer) error { return report.WriteSpec(w, job.Spec, a.json) }
			if len(args) > 0 {
				return report.WriteWhole(args[0], write)
			}
			return a.raw(a.stdout, write)
		}),
	}
}

func (a *app) noteNoStdout(spec *api.JobSpec) {
	if spec.Output != "" {
		a.note("the job has no stdout to print, since its output is " + spec.Output)
	}
}

func jobWithSpec(ctx context.Context, c *client.Client, id *api.JobID) (*api.Job, error) {
	job, err := c.Job(ctx, &api.GetJobRequest{Id: id, WithSpec: true})
	if err == nil && job.Spec == nil {
		err = fmt.Errorf("%s belongs to %s: only its owner or an admin may read what it runs and prints", id.Name(), job.Status.GetUser())
	}
	return job, err
}
