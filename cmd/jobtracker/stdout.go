package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"slices"
	"strings"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/client"
	"github.com/jobtracker/jobtracker/internal/array"
	"github.com/jobtracker/jobtracker/internal/report"
)

// At most fetchedAhead outputs, none over maxFetchedAheadBytes, wait in memory for their turn.
const fetchedAhead, maxFetchedAheadBytes = 32, 1 << 20

// stdoutRelay prints the stdout of an array's tasks, each whole, as they succeed.
type stdoutRelay struct {
	app      *app
	client   *client.Client
	order    *array.Order // Nil prints in the order of their ends.
	embedded bool         // Its tracker cannot die alone.
	job      *client.Job  // What to submit again for stdout that is gone. Nil if no task may run again.
	held     []win        // Those whose stdout is gone, and under an order all that follow one.
	writeErr error
	lost     int
}

// taskOutput is a task's stdout under --json.
type taskOutput struct {
	Task    uint32 `json:"task"`
	Attempt string `json:"attempt"`
	Stdout  string `json:"stdout"`
}

func (a *app) newStdoutRelay(c *client.Client, spec *api.JobSpec, keepOrder bool) *stdoutRelay {
	relay := &stdoutRelay{app: a, client: c}
	if keepOrder && spec.GetArray() != nil && spec.Output == "" {
		relay.order = array.NewOrder(spec.GetArray())
	}
	return relay
}

func (r *stdoutRelay) filter() api.EventFilter {
	if r.order != nil {
		return api.EventFilter_EVENTS_ALL
	}
	return api.EventFilter_EVENTS_NOTABLE
}

// Write remembers a failure of stdout, which ends the job. A tracker's failure costs only one task's output.
func (r *stdoutRelay) Write(data []byte) (n int, err error) {
	if r.app.progress != nil {
		n, r.writeErr = r.app.progress.Beside(r.app.stdout).Write(data)
	} else {
		n, r.writeErr = r.app.stdout.Write(data)
	}
	return n, r.writeErr
}

// win is a task's success, in the job that was submitted or in a rerun.
type win struct {
	job *api.JobID
	*api.Event
}

func (r *stdoutRelay) pass(ctx context.Context, job *api.JobID, events []*api.Event) error {
	var wins []win
	for _, event := range r.due(events) {
		wins = append(wins, win{job, event})
	}
	return r.printAll(ctx, wins)
}

// due picks the wins whose stdout is to be printed now.
func (r *stdoutRelay) due(events []*api.Event) (wins []*api.Event) {
	for _, event := range events {
		if r.order != nil {
			wins = append(wins, r.order.Add(event)...)
		} else if array.IsWin(event) {
			wins = append(wins, event)
		}
	}
	return slices.DeleteFunc(wins, func(win *api.Event) bool { return win.Result.GetStdoutBytes() == 0 })
}

func (r *stdoutRelay) printAll(ctx context.Context, wins []win) error {
	var ahead []source
	for ; len(wins) > 0; wins, ahead = wins[1:], ahead[1:] {
		if r.order != nil && len(r.held) > 0 {
			r.held = append(r.held, wins...)
			break
		}
		for len(ahead) < min(len(wins), fetchedAhead) {
			ahead = append(ahead, r.fetch(ctx, wins[len(ahead)]))
		}
		switch err := r.print(wins[0], ahead[0]); {
		case r.broken() || ctx.Err() != nil:
			return cmp.Or(r.writeErr, ctx.Err())
		case r.job != nil && errors.Is(err, client.ErrStdoutLost):
			r.held = append(r.held, wins[0])
		case err != nil:
			r.lost++
			r.app.note(err.Error())
		}
	}
	return nil
}

// source writes one task's stdout: all of it, or nothing.
type source func(io.Writer) error

// fetch begins at once on an output of middling size, whose cost is the round trip to its tracker.
func (r *stdoutRelay) fetch(ctx context.Context, win win) source {
	direct := source(func(w io.Writer) error { return r.client.Stdout(ctx, win.job, win.Event, w) })
	switch size := win.Result.StdoutBytes; {
	case size <= api.MaxInlineStdout || size > maxFetchedAheadBytes && r.embedded:
		return direct
	case size > maxFetchedAheadBytes:
		return direct.spooled
	}
	var whole bytes.Buffer
	done := make(chan error, 1)
	go func() { done <- direct(&whole) }()
	return func(w io.Writer) error {
		err := <-done
		if err == nil {
			_, err = whole.WriteTo(w)
		}
		return err
	}
}

// spooled passes the output through a temporary file, since its tracker may die halfway.
func (s source) spooled(w io.Writer) error {
	file, err := os.CreateTemp("", "jobtracker-stdout-")
	if err == nil {
		defer file.Close()
		err = cmp.Or(os.Remove(file.Name()), s(file))
	}
	if _, noRoom := errors.AsType[*fs.PathError](err); noRoom {
		if err = s(w); err != nil {
			err = fmt.Errorf("%v; part of it may have been printed, since $TMPDIR could not hold it", err) //nolint:errorlint // It must not run again.
		}
		return err
	}
	if err == nil {
		_, err = io.Copy(w, io.NewSectionReader(file, 0, math.MaxInt64))
	}
	return err
}

func (r *stdoutRelay) print(win win, stdout source) error {
	if !r.app.json {
		return r.app.raw(r, stdout)
	}
	var text strings.Builder
	if err := stdout(&text); err != nil {
		return err
	}
	return report.NewEncoder(r).Encode(taskOutput{win.Attempt.Task, win.job.AttemptName(win.Attempt.Key()), text.String()})
}

func (r *stdoutRelay) broken() bool { return r.writeErr != nil }

func (r *stdoutRelay) missing() error {
	if r.lost == 0 {
		return nil
	}
	return fmt.Errorf("the stdout of %s is missing; --output keeps it on shared storage", report.Count(r.lost, "task"))
}

// raw passes a program's own output to w, which leads to stdout: as text to a terminal, and otherwise byte for byte.
func (a *app) raw(w io.Writer, write func(io.Writer) error) error {
	if !a.terminal {
		return write(w)
	}
	text := report.TextWriter(w)
	return cmp.Or(write(text), text.Close())
}
