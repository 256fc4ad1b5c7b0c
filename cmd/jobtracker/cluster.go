package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/client"
	"github.com/jobtracker/jobtracker/internal/config"
	"github.com/jobtracker/jobtracker/internal/report"
)

const drainPollInterval = 200 * time.Millisecond

var errNoLeader = errors.New("no leader: a majority of the servers must run, and reach each other; a server's log says what it lacks")

func (a *app) clusterCommand() *cobra.Command {
	return parent("cluster", "Inspect, change, back up and restore the cluster",
		a.clusterStatusCommand(), a.clusterTrackersCommand(), a.clusterDrainCommand(),
		a.membershipCommand("add HOST:PORT", "Make a running server a member", "Added", (*client.Client).AddServer),
		a.membershipCommand("remove HOST:PORT", "End a server's membership, unless that would lose the majority", "Removed", (*client.Client).RemoveServer),
		a.clusterTransferCommand(), a.backupCommand(), a.restoreCommand(), a.recoverCommand())
}

func (a *app) clusterStatusCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "status",
		Short:   "Show the leader, servers and trackers; exit 0 only if there is a leader",
		Example: "  jobtracker cluster status --json",
		Args:    arguments(0, 0),
		RunE: a.connected(func(ctx context.Context, c *client.Client, _ []string) error {
			view, err := c.Cluster(ctx)
			if err != nil {
				return err
			}
			cluster := report.ClusterOf(view)
			if err = show(a, cluster, func(w io.Writer) error { return report.WriteCluster(w, cluster) }); err == nil && view.Leader == "" {
				err = errNoLeader
			}
			return err
		}),
	}
}

// ledCluster fails if there is no leader, who alone knows the trackers and queues.
func ledCluster(ctx context.Context, c *client.Client) (*api.Cluster, error) {
	view, err := c.Cluster(ctx)
	if err == nil && view.Leader == "" {
		err = errNoLeader
	}
	return view, err
}

func (a *app) clusterTrackersCommand() *cobra.Command {
	var healths []string
	var namesOnly bool
	cmd := &cobra.Command{
		Use:     "trackers",
		Short:   "List the trackers",
		Example: "  jobtracker cluster trackers --health lost,unfit",
		Args:    arguments(0, 0),
		RunE: a.connected(func(ctx context.Context, c *client.Client, _ []string) error {
			view, err := ledCluster(ctx, c)
			if err != nil {
				return err
			}
			trackers := slices.DeleteFunc(report.ClusterOf(view).Trackers, func(t report.Tracker) bool {
				return len(healths) > 0 && !slices.Contains(healths, t.Health)
			})
			return show(a, trackers, func(w io.Writer) error {
				if !namesOnly {
					return report.WriteTrackers(w, trackers)
				}
				for _, tracker := range trackers {
					fmt.Fprintln(w, report.Line(tracker.Name))
				}
				return nil
			})
		}),
	}
	cmd.Flags().Var(parsed[[]string]{&healths, parseHealths}, "health",
		"only those in these `STATES`: healthy, silent, lost, unfit, set-aside, draining, drained")
	cmd.Flags().BoolVar(&namesOnly, "names", false, "print the names alone")
	return cmd
}

func parseHealths(list string) (healths []string, err error) {
	for word := range strings.SplitSeq(list, ",") {
		health, err := choose("health", word, "HEALTHY", "SILENT", "LOST", "UNFIT", "SET_ASIDE", "DRAINING", "DRAINED")
		if err != nil {
			return nil, err
		}
		healths = append(healths, health)
	}
	return healths, nil
}

func (a *app) clusterDrainCommand() *cobra.Command {
	var undo, wait bool
	cmd := &cobra.Command{
		Use:     "drain TRACKER",
		Short:   "Give a tracker no new work, so that it can be stopped at no cost",
		Example: "  jobtracker cluster drain --wait worker-3\n  jobtracker cluster drain --undo worker-3",
		Args:    arguments(1, 1),
		RunE: a.connected(func(ctx context.Context, c *client.Client, args []string) error {
			name := args[0]
			switch err := c.Drain(ctx, name, !undo); {
			case err != nil:
				return err
			case undo:
				return a.done("%s takes work again", name)
			case !wait:
				return a.done("%s is draining; it is safe to stop once `jobtracker cluster status` shows it DRAINED", name)
			}
			if err := awaitDrained(ctx, c, name); err != nil {
				return err
			}
			return a.done("%s is drained, and safe to stop", name)
		}),
	}
	cmd.Flags().BoolVar(&wait, "wait", false, "return when it runs nothing, and holds no needed map output")
	cmd.Flags().BoolVar(&undo, "undo", false, "let it take work again")
	cmd.MarkFlagsMutuallyExclusive("wait", "undo")
	return cmd
}

func awaitDrained(ctx context.Context, c *client.Client, name string) error {
	for ; ; time.Sleep(drainPollInterval) {
		view, err := c.Cluster(ctx)
		if err != nil {
			return err
		}
		i := slices.IndexFunc(view.Trackers, func(t *api.TrackerStatus) bool { return t.Info.GetName() == name })
		switch {
		case view.Leader == "":
		case i < 0 || view.Trackers[i].Health == api.TrackerStatus_DRAINED || view.Trackers[i].Health == api.TrackerStatus_LOST:
			return nil
		case view.Trackers[i].Health == api.TrackerStatus_HEALTHY:
			return fmt.Errorf("%s is no longer draining", name)
		}
	}
}

func (a *app) membershipCommand(use, short, verb string, change func(*client.Client, context.Context, string) error) *cobra.Command {
	return &cobra.Command{
		Use:     use,
		Short:   short,
		Example: "  jobtracker cluster " + strings.Replace(use, "HOST:PORT", "d.example:8021", 1),
		Args:    arguments(1, 1),
		RunE: a.connected(func(ctx context.Context, c *client.Client, args []string) error {
			if err := config.CheckAddress(args[0]); err != nil {
				return err
			}
			if err := change(c, ctx, args[0]); err != nil {
				return err
			}
			return a.done("%s %s", verb, args[0])
		}),
	}
}

func (a *app) clusterTransferCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "transfer [HOST:PORT]",
		Short:   "Hand leadership to another server",
		Example: "  jobtracker cluster transfer b.example:8021",
		Args:    arguments(0, 1),
		RunE: a.connected(func(ctx context.Context, c *client.Client, args []string) error {
			if err := c.TransferLeadership(ctx, strings.Join(args, "")); err != nil {
				return err
			}
			view, err := ledCluster(ctx, c)
			if err != nil {
				return err
			}
			return a.done("The leader is now %s", view.Leader)
		}),
	}
}
