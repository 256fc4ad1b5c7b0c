package main

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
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

func (r *stdoutRelay) pass(ctx context.Context, job *api.JobID, events []*api.Event) error {
	for wins := range slices.Chunk(r.due(events), fetchedAhead) {
		sources := make([]source, len(wins))
		for i, win := range wins {
			sources[i] = r.fetch(ctx, job, win)
		}
		for i, win := range wins {
			if err := r.print(job, win, sources[i]); r.broken() || ctx.Err() != nil {
				return cmp.Or(r.writeErr, ctx.Err())
			} else if err != nil {
				r.lost++
				r.app.note(err.Error())
			}
		}
	}
	return nil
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

// source writes one task's stdout.
type source func(io.Writer) error

// fetch begins at once on an output of middling size, whose cost is the round trip to its tracker.
func (r *stdoutRelay) fetch(ctx context.Context, job *api.JobID, win *api.Event) source {
	direct := func(w io.Writer) error { return r.client.Stdout(ctx, job, win, w) }
	if size := win.Result.StdoutBytes; size <= api.MaxInlineStdout || size > maxFetchedAheadBytes {
		return direct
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

func (r *stdoutRelay) print(job *api.JobID, win *api.Event, stdout source) error {
	if !r.app.json {
		return r.app.raw(r, stdout)
	}
	var text strings.Builder
	if err := stdout(&text); err != nil {
		return err
	}
	return report.NewEncoder(r).Encode(taskOutput{win.Attempt.Task, job.AttemptName(win.Attempt.Key()), text.String()})
}

func (r *stdoutRelay) broken() bool { return r.writeErr != nil }

func (r *stdoutRelay) missing() error {
	if r.lost == 0 {
		return nil
	}
	return fmt.Errorf("the stdout of %s is missing or cut short", report.Count(r.lost, "task"))
}

// raw passes a program's own output to w, which leads to stdout: as text to a terminal, and otherwise byte for byte.
func (a *app) raw(w io.Writer, write func(io.Writer) error) error {
	if !a.terminal {
		return write(w)
	}
	text := report.TextWriter(w)
	return cmp.Or(write(text), text.Close())
}
