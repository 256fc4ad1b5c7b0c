package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/jobtracker/jobtracker/client"
	"github.com/jobtracker/jobtracker/internal/report"
	"github.com/jobtracker/jobtracker/server"
)

func (a *app) backupCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "backup FILE",
		Short:   "Save the cluster's state and history to a new file; - is stdout",
		Example: "  jobtracker cluster backup monday.backup",
		Args:    arguments(1, 1),
		RunE: a.connected(func(ctx context.Context, c *client.Client, args []string) error {
			ctx, stop := untilSignal(ctx)
			defer stop()
			path := args[0]
			if path == "-" {
				if a.terminal {
					return errors.New("a backup is not text: name a file, or redirect stdout")
				}
				return c.Backup(ctx, a.stdout)
			}
			if _, err := os.Lstat(path); err == nil {
				return fmt.Errorf("%s exists, and a backup replaces nothing; choose another name", path)
			}
			if err := report.WriteWhole(path, func(w io.Writer) error { return c.Backup(ctx, w) }); err != nil {
				return fmt.Errorf("back up to %s: %w", path, err)
			}
			return a.done("Saved the cluster to %s", path)
		}),
	}
}

func (a *app) restoreCommand() *cobra.Command {
	var n nodeFlags
	cmd := &cobra.Command{
		Use:   "restore FILE --config SERVER.yaml --data-dir DIR",
		Short: "Found a new cluster from a backup, in one server's empty folder",
		Long: `Found a new cluster from a backup, in one server's empty folder. Stop all the old servers first.
Then start this server, and the others with empty folders. FILE may be - for stdin.`,
		Example: "  jobtracker cluster restore monday.backup --config cluster/server-1.yaml --data-dir /var/lib/jobtracker/server",
		Args:    arguments(1, 1),
		RunE: func(_ *cobra.Command, args []string) error {
			config, err := a.serverConfig(n)
			if err != nil {
				return err
			}
			backup, err := a.open(args[0])
			if err != nil {
				return err
			}
			defer backup.Close()
			if err := server.Restore(config, backup); err != nil {
				return err
			}
			return a.done("Restored into %s; start this server, then the others with empty folders", n.dataDir)
		},
	}
	addDataDirFlag(cmd, &n.dataDir)
	return cmd
}

func (a *app) recoverCommand() *cobra.Command {
	var n nodeFlags
	cmd := &cobra.Command{
		Use:   "recover --config SERVER.yaml --data-dir DIR",
		Short: "Make a stopped server the only member, after a majority is lost for good",
		Long: `Make a stopped server the only member, after a majority is lost for good.
What the lost servers had committed and this one had not received is gone. Never start their folders again.`,
		Example: "  jobtracker cluster recover --config cluster/server-1.yaml --data-dir /var/lib/jobtracker/server",
		Args:    arguments(0, 0),
		RunE: func(*cobra.Command, []string) error {
			config, err := a.serverConfig(n)
			if err != nil {
				return err
			}
			if _, err := os.Stat(n.dataDir); err != nil {
				return fmt.Errorf("%w; name the data folder of a server that survived", err)
			}
			if err := server.Recover(config); err != nil {
				return err
			}
			return a.done("Recovered %s; start this server, then the others with empty folders", n.dataDir)
		},
	}
	addDataDirFlag(cmd, &n.dataDir)
	return cmd
}
