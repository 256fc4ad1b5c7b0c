package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/jobtracker/jobtracker/client"
	"github.com/jobtracker/jobtracker/internal/config"
	"github.com/jobtracker/jobtracker/server"
	"github.com/jobtracker/jobtracker/tracker"
)

func (a *app) initCommand() *cobra.Command {
	var dir string
	var servers []string
	cmd := &cobra.Command{
		Use:   "init --dir DIR --servers HOST:PORT,HOST:PORT,HOST:PORT",
		Short: "Write the configuration and credentials of a new cluster",
		Long: `Write the configuration and credentials of a new cluster: a file for each server, one for all trackers,
one for an admin, and the authority that signs later credentials. Each file is self-contained, and secret.`,
		Example: "  jobtracker init --dir cluster --servers a.example:8021,b.example:8021,c.example:8021",
		Args:    arguments(0, 0),
		RunE: func(*cobra.Command, []string) error {
			for i := range servers {
				servers[i] = strings.TrimSpace(servers[i])
			}
			files, err := config.Init(dir, servers)
			if err != nil {
				return err
			}
			return show(a, map[string][]string{"files": files}, func(w io.Writer) error {
				_, err := fmt.Fprintf(w, "Wrote %s\n\nOn each server:   jobtracker server --config server-N.yaml --data-dir DIR\n"+
					"On each worker:   jobtracker tracker --config tracker.yaml --data-dir DIR\nTo submit jobs:   export %s=%s\n",
					strings.Join(files, "\n      "), client.ConfigVariable, shellWord(filepath.Join(dir, config.ClientFile)))
				return err
			})
		},
	}
	cmd.Flags().StringVar(&dir, "dir", "", "write the files into this `DIR`")
	cmd.Flags().StringSliceVar(&servers, "servers", nil, "the servers' `ADDRESSES`, as trackers and clients reach them")
	require(cmd, "dir", "servers")
	return cmd
}

// shellWord gives a path in full, as a shell reads it.
func shellWord(path string) string {
	if absolute, err := filepath.Abs(path); err == nil {
		path = absolute
	}
	if strings.Trim(path, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789/._-") == "" {
		return path
	}
	return "'" + strings.ReplaceAll(path, "'", `'\''`) + "'"
}

// nodeFlags are those of servers and trackers. They override the file's settings.
type nodeFlags struct {
	dataDir, listen string
	telemetry       config.Telemetry
}

func (n *nodeFlags) add(cmd *cobra.Command) {
	flags := cmd.Flags()
	addDataDirFlag(cmd, &n.dataDir)
	flags.StringVar(&n.listen, "listen", "", "listen on this `HOST:PORT`")
	flags.StringVar(&n.telemetry.MetricsListen, "metrics-listen", "", "serve health and metrics on this plain `HOST:PORT`")
	flags.Var(choiceFlag(&n.telemetry.LogLevel, "level", "TRACE", "DEBUG", "INFO", "WARN", "ERROR", "OFF"),
		"log-level", "log from this `LEVEL` up: trace, debug, info, warn, error or off")
	flags.BoolVar(&n.telemetry.LogJSON, "log-json", false, "log in JSON")
}

func addDataDirFlag(cmd *cobra.Command, dir *string) {
	cmd.Flags().StringVar(dir, "data-dir", "", "the node's own `DIR`, on a local disk")
	require(cmd, "data-dir")
}

func (n nodeFlags) override(a *app, t *config.Telemetry, listen *string) {
	*listen = cmp.Or(n.listen, *listen)
	t.MetricsListen, t.LogLevel = cmp.Or(n.telemetry.MetricsListen, t.MetricsListen), cmp.Or(n.telemetry.LogLevel, t.LogLevel)
	t.LogJSON = t.LogJSON || n.telemetry.LogJSON || a.json
}

var errNoNodeConfig = errors.New("name the node's file with --config; `jobtracker init` writes such files")

func (a *app) serverConfig(n nodeFlags) (server.Config, error) {
	if a.config == "" {
		return server.Config{}, errNoNodeConfig
	}
	settings, err := config.LoadServer(a.config)
	n.override(a, &settings.Telemetry, &settings.Listen)
	return server.Config{Settings: settings, DataDir: n.dataDir, Logger: settings.Logger("server", a.stderr)}, err
}

func (a *app) serverCommand() *cobra.Command {
	var n nodeFlags
	var extra server.Config
	cmd := &cobra.Command{
		Use:     "server --config FILE --data-dir DIR",
		Short:   "Run a JobTracker server",
		Long:    "Run a JobTracker server. On SIGTERM or Ctrl-C it hands leadership over, then stops.",
		Example: "  jobtracker server --config cluster/server-1.yaml --data-dir /var/lib/jobtracker/server",
		Args:    arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			c, err := a.serverConfig(n)
			if err != nil {
				return err
			}
			c.Join, c.FsyncDelay = extra.Join, extra.FsyncDelay
			return serve(cmd.Context(), server.Start, c)
		},
	}
	n.add(cmd)
	cmd.Flags().BoolVar(&extra.Join, "join", false, "with an empty folder, never found a cluster, but join the one that runs")
	cmd.Flags().AddFlag(&pflag.Flag{Name: "fsync-delay", Value: durationFlag(&extra.FsyncDelay), Hidden: true, Usage: "stand in for a slow disk"})
	return cmd
}

func (a *app) trackerCommand() *cobra.Command {
	var n nodeFlags
	var name, advertise, taskUser string
	var slots uint16
	cmd := &cobra.Command{
		Use:     "tracker --config FILE --data-dir DIR [--name NAME] [--slots N] [--listen HOST:PORT]",
		Short:   "Run a TaskTracker, which runs the tasks",
		Example: "  jobtracker tracker --config cluster/tracker.yaml --data-dir /var/lib/jobtracker/tracker --slots 8",
		Args:    arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if a.config == "" {
				return errNoNodeConfig
			}
			if cmd.Flags().Changed("slots") && slots == 0 {
				return errors.New("--slots must be at least 1")
			}
			settings, err := config.LoadTracker(a.config)
			if err != nil {
				return err
			}
			n.override(a, &settings.Telemetry, &settings.Listen)
			settings.Name, settings.Advertise = cmp.Or(name, settings.Name), cmp.Or(advertise, settings.Advertise)
			settings.Slots, settings.TaskUser = cmp.Or(int(slots), settings.Slots), cmp.Or(taskUser, settings.TaskUser)
			return serve(cmd.Context(), tracker.Start, tracker.Config{Settings: settings, DataDir: n.dataDir, Logger: settings.Logger("tracker", a.stderr)})
		},
	}
	n.add(cmd)
	cmd.Flags().StringVar(&name, "name", "", "the tracker's `NAME`, unique in the cluster (default: the host's)")
	cmd.Flags().Uint16Var(&slots, "slots", 0, "run `N` tasks at once (default: one a core)")
	cmd.Flags().StringVar(&advertise, "advertise", "", "the `HOST:PORT` at which other nodes reach it")
	cmd.Flags().StringVar(&taskUser, "task-user", "", "run tasks as this system `USER`; the tracker must run as root")
	return cmd
}

type node interface {
	Close() error
	Done() <-chan struct{}
	Err() error
}

// serve runs a node until a signal, or until it fails.
func serve[Config any, Node node](ctx context.Context, start func(Config) (Node, error), config Config) error {
	ctx, stop := untilSignal(ctx)
	defer stop()
	running, err := start(config)
	if err != nil {
		return err
	}
	select {
	case <-ctx.Done():
		return running.Close()
	case <-running.Done():
		return cmp.Or(running.Err(), running.Close())
	}
}
