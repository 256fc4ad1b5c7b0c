package main

import (
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/jobtracker/jobtracker/client"
	"github.com/jobtracker/jobtracker/internal/local"
	"github.com/jobtracker/jobtracker/internal/report"
)

func (a *app) devCommand() *cobra.Command {
	options := local.DevOptions{Notify: a.note}
	cmd := &cobra.Command{
		Use:   "dev",
		Short: "Run three servers, two trackers and the dashboard, as local processes",
		Long: `Run three servers, two trackers and the dashboard, as local processes, until Ctrl-C.
A process that dies is started again, so kill -9 the leader and watch.`,
		Example: "  jobtracker dev\n  jobtracker dev --dir ~/cluster --trackers 4",
		Args:    arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if options.Binary, err = os.Executable(); err != nil {
				return err
			}
			ctx, stop := untilSignal(cmd.Context())
			defer stop()
			return local.Dev(ctx, options, func(ready local.DevCluster) error {
				return show(a, ready, func(w io.Writer) error { return writeDev(w, ready) })
			})
		},
	}
	cmd.Flags().StringVar(&options.Dir, "dir", "", "keep the cluster in this `DIR`, and resume it from there (default: a temporary one)")
	cmd.Flags().Uint8Var(&options.Trackers, "trackers", 2, "run `N` trackers")
	cmd.Flags().Uint16Var(&options.Slots, "slots", 2, "give each tracker `N` slots")
	cmd.Flags().StringVar(&options.Dashboard, "ui-listen", "", "the dashboard's `HOST:PORT` (default: port 50030, or else a free one)")
	return cmd
}

func writeDev(w io.Writer, ready local.DevCluster) error {
	table := report.NewTable(w, "NODE", "PID", "ADDRESS", "LOG")
	for _, node := range ready.Nodes {
		table.Row(node.Name, fmt.Sprint(node.PID), node.Address, node.Log)
	}
	if err := table.Flush(); err != nil {
		return err
	}
	_, err := fmt.Fprintf(w, "\nDashboard: %s\nCtrl-C stops the cluster. To use it from another terminal:\n\nexport %s=%s\n",
		ready.Dashboard, client.ConfigVariable, shellWord(ready.Config))
	return err
}
