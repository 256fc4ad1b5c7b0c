package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/jobtracker/jobtracker/client"
	"github.com/jobtracker/jobtracker/internal/local"
	"github.com/jobtracker/jobtracker/internal/report"
)

func (a *app) devCommand() *cobra.Command {
	options := local.DevOptions{Notify: a.note}
	cmd := &cobra.Command{
		Use:   "dev [flags] [-- COMMAND [ARG...]]",
		Short: "Run three servers, two trackers and the dashboard, as local processes",
		Long: `Run three servers, two trackers and the dashboard, as local processes, until Ctrl-C.
A process that dies is started again, so kill -9 the leader and watch.

Given a command, such as a job in Go or a script, run it with $JOBTRACKER_CONFIG naming that cluster,
then stop the cluster and exit as the command did.`,
		Example:               "  jobtracker dev\n  jobtracker dev --dir ~/cluster --trackers 4\n  jobtracker dev -- go run . notes.txt counts",
		DisableFlagsInUseLine: true,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if len(args) > 0 && cmd.ArgsLenAtDash() != 0 {
				return usageError(cmd, fmt.Errorf("unexpected argument %q; a command to run follows --", args[0]))
			}
			if options.Binary, err = os.Executable(); err != nil {
				return err
			}
			if len(args) > 0 {
				return a.devFor(cmd.Context(), options, args)
			}
			ctx, stop := untilSignal(cmd.Context())
			defer stop()
			return local.Dev(ctx, options, func(ready local.DevCluster) error {
				err := show(a, ready, func(w io.Writer) error { return writeDev(w, ready) })
				if err == nil {
					<-ctx.Done()
				}
				return err
			})
		},
	}
	cmd.Flags().StringVar(&options.Dir, "dir", "", "keep the cluster in this `DIR`, and resume it from there (default: a temporary one)")
	cmd.Flags().Uint8Var(&options.Trackers, "trackers", 2, "run `N` trackers")
	cmd.Flags().Uint16Var(&options.Slots, "slots", 2, "give each tracker `N` slots")
	cmd.Flags().StringVar(&options.Dashboard, "ui-listen", "", "the dashboard's `HOST:PORT` (default: port 50030, or else a free one)")
	return cmd
}

// devFor runs a command on a cluster of its own. The cluster outlasts a Ctrl-C, so that the command can kill its jobs.
func (a *app) devFor(ctx context.Context, options local.DevOptions, words []string) error {
	command := exec.Command(words[0], words[1:]...)
	if command.Err != nil {
		return command.Err
	}
	// A terminal sends its Ctrl-C to the command too, so only SIGTERM is passed on.
	terminated, stop := signal.NotifyContext(ctx, syscall.SIGTERM)
	defer stop()
	interrupted, stop := signal.NotifyContext(terminated, syscall.SIGINT, syscall.SIGHUP)
	defer stop()
	outcome := error(exitError{code: exitInterrupted})
	err := local.Dev(interrupted, options, func(cluster local.DevCluster) error {
		a.note("the command runs on a cluster of its own, whose dashboard is at " + cluster.Dashboard)
		command.Stdin, command.Stdout, command.Stderr = a.stdin, a.stdout, a.stderr
		command.Env = append(os.Environ(), client.ConfigVariable+"="+cluster.Config, client.ServerVariable+"=")
		if err := command.Start(); err != nil {
			return err
		}
		defer context.AfterFunc(terminated, func() { _ = command.Process.Signal(syscall.SIGTERM) })()
		outcome = exitLike(command.Wait())
		return nil
	})
	return cmp.Or(err, outcome)
}

// exitLike gives a child's exit status as a shell would.
func exitLike(err error) error {
	const signalBase = 128
	exit, ok := errors.AsType[*exec.ExitError](err)
	if !ok {
		return err
	}
	if status := exit.Sys().(syscall.WaitStatus); status.Signaled() {
		return exitError{code: signalBase + int(status.Signal())}
	}
	return exitError{code: exit.ExitCode()}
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
