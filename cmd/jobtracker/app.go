package main

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/jobtracker/jobtracker/client"
	"github.com/jobtracker/jobtracker/internal/report"
)

// app is what all commands share.
type app struct {
	stdin          io.Reader
	stdout, stderr io.Writer
	terminal       bool // Whether stdout is one.

	config, server string
	json           bool
	progress       *report.Progress // Set while a job is being shown.
	notes          func(string)     // If set, it takes the place of stderr for notes.
}

func (a *app) addGlobalFlags(flags *pflag.FlagSet) {
	flags.StringVar(&a.config, "config", "", "the configuration `FILE` (for clients, default $"+client.ConfigVariable+")")
	flags.StringVar(&a.server, "server", "", "talk to this `HOST:PORT` only (default $"+client.ServerVariable+")")
	flags.BoolVar(&a.json, "json", false, "print JSON")
}

func (a *app) connect() (*client.Client, error) {
	return client.New(client.Config{File: a.config, Server: a.server, Notify: a.note})
}

// note tells the user something on stderr.
func (a *app) note(message string) {
	if a.notes != nil {
		a.notes(message)
	} else {
		a.say("jobtracker: " + report.Line(message))
	}
}

// say writes lines to stderr, clear of any progress bar.
func (a *app) say(text string) {
	if a.progress != nil {
		a.progress.Say(text)
	} else {
		fmt.Fprintln(a.stderr, text)
	}
}

// action is the body of a command that talks to a cluster.
type action func(ctx context.Context, c *client.Client, args []string) error

func (a *app) connected(do action) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		c, err := a.connect()
		if err != nil {
			return err
		}
		defer c.Close()
		return do(cmd.Context(), c, args)
	}
}

// show prints value under --json, and otherwise what text writes.
func show[T any](a *app, value T, text func(io.Writer) error) error {
	return a.buffered(func(w io.Writer) error {
		if a.json {
			return report.NewEncoder(w).Encode(value)
		}
		return text(w)
	})
}

func (a *app) buffered(write func(io.Writer) error) error {
	w := bufio.NewWriterSize(a.stdout, 64<<10)
	return cmp.Or(write(w), w.Flush())
}

// done confirms a change.
func (a *app) done(format string, args ...any) error {
	message := fmt.Sprintf(format, args...)
	return show(a, map[string]string{"result": message}, line(message))
}

func line(text string) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := fmt.Fprintln(w, report.Line(text))
		return err
	}
}

// untilSignal ends the context at Ctrl-C or SIGTERM. A second signal ends the process.
func untilSignal(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGINT, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	return ctx, stop
}

func usageError(cmd *cobra.Command, err error) error {
	return fmt.Errorf("%w\nUsage: %s\nSee `%s --help`", err, cmd.UseLine(), cmd.CommandPath())
}

// arguments accepts from least to most of them.
func arguments(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		switch {
		case len(args) < least:
			return usageError(cmd, fmt.Errorf("%s needs more arguments", cmd.Name()))
		case len(args) > most:
			return usageError(cmd, fmt.Errorf("unexpected argument %q", args[most]))
		}
		return nil
	}
}

// parent makes a command that only holds others, and fails on a name that it does not know.
func parent(name, short string, children ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: name + " COMMAND", Short: short, SuggestionsMinimumDistance: 2}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 {
			return cmd.Help()
		}
		hint := ""
		if similar := cmd.SuggestionsFor(args[0]); len(similar) > 0 {
			hint = "; did you mean " + strings.Join(similar, " or ") + "?"
		}
		return usageError(cmd, fmt.Errorf("unknown command %q%s", args[0], hint))
	}
	cmd.AddCommand(children...)
	return cmd
}

func require(cmd *cobra.Command, flags ...string) {
	for _, flag := range flags {
		cobra.CheckErr(cmd.MarkFlagRequired(flag))
	}
}

// open takes - for stdin.
func (a *app) open(path string) (io.ReadCloser, error) {
	if path == "-" {
		return io.NopCloser(a.stdin), nil
	}
	return os.Open(path)
}
