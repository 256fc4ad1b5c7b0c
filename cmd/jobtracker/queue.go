package main

import (
	"context"
	"io"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/client"
	"github.com/jobtracker/jobtracker/internal/report"
)

func (a *app) queueCommand() *cobra.Command {
	return parent("queue", "List and change the queues that share the cluster", a.queueListCommand(), a.queueSetCommand(), a.queueDeleteCommand())
}

func (a *app) queueListCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "list",
		Short:   "List the queues, with their shares and use",
		Example: "  jobtracker queue list",
		Args:    arguments(0, 0),
		RunE: a.connected(func(ctx context.Context, c *client.Client, _ []string) error {
			view, err := ledCluster(ctx, c)
			if err != nil {
				return err
			}
			queues := report.ClusterOf(view).Queues
			return show(a, queues, func(w io.Writer) error { return report.WriteQueues(w, queues) })
		}),
	}
}

func (a *app) queueSetCommand() *cobra.Command {
	var given api.Queue
	cmd := &cobra.Command{
		Use:     "set NAME",
		Short:   "Create a queue, or change the settings given and keep the rest",
		Example: "  jobtracker queue set production --weight 3 --guaranteed 50 --preempt-after 30s\n  jobtracker queue set batch --max 80 --order fifo",
		Args:    arguments(1, 1),
	}
	flags := cmd.Flags()
	flags.Uint32Var(&given.Weight, "weight", 1, "its share beside other queues, as a whole `NUMBER`")
	flags.Uint32Var(&given.GuaranteedPercent, "guaranteed", 0, "the `PERCENT` of all slots that it gets first")
	flags.Uint32Var(&given.MaxPercent, "max", 100, "the `PERCENT` of all slots that it never passes")
	flags.Uint32Var(&given.MaxRunningJobs, "max-jobs", 0, "run at most `N` jobs at once; 0 means no limit")
	flags.Var(parsed[bool]{&given.Fifo, isFIFO}, "order", "the `ORDER` among its jobs: fair (the default) or fifo")
	flags.Var(millisecondsFlag(&given.PreemptAfterMs), "preempt-after", "take slots back after this `DURATION` below its guarantee; 0 means never")
	cmd.RunE = a.connected(func(ctx context.Context, c *client.Client, args []string) error {
		if given.Weight == 0 || given.MaxPercent == 0 {
			return api.Refuse(api.Refusal_INVALID, "--weight and --max must be at least 1")
		}
		view, err := ledCluster(ctx, c)
		if err != nil {
			return err
		}
		queue := &api.Queue{Name: args[0]}
		for _, status := range view.Queues {
			if status.Queue.GetName() == queue.Name {
				queue = status.Queue
			}
		}
		changeQueue(queue, &given, flags)
		if err := c.SetQueue(ctx, queue); err != nil {
			return err
		}
		return a.done("Set the queue %s", queue.Name)
	})
	return cmd
}

func isFIFO(word string) (bool, error) {
	order, err := choose("order", word, "FAIR", "FIFO")
	return order == "FIFO", err
}

func changeQueue(queue, given *api.Queue, flags *pflag.FlagSet) {
	take(flags, "weight", &queue.Weight, given.Weight)
	take(flags, "guaranteed", &queue.GuaranteedPercent, given.GuaranteedPercent)
	take(flags, "max", &queue.MaxPercent, given.MaxPercent)
	take(flags, "max-jobs", &queue.MaxRunningJobs, given.MaxRunningJobs)
	take(flags, "order", &queue.Fifo, given.Fifo)
	take(flags, "preempt-after", &queue.PreemptAfterMs, given.PreemptAfterMs)
}

func take[T any](flags *pflag.FlagSet, name string, setting *T, value T) {
	if flags.Changed(name) {
		*setting = value
	}
}

func (a *app) queueDeleteCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "delete NAME",
		Short:   "Delete a queue that has no live jobs",
		Example: "  jobtracker queue delete batch",
		Args:    arguments(1, 1),
		RunE: a.connected(func(ctx context.Context, c *client.Client, args []string) error {
			if err := c.DeleteQueue(ctx, args[0]); err != nil {
				return err
			}
			return a.done("Deleted the queue %s", args[0])
		}),
	}
}
