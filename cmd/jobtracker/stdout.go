package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/client"
	"github.com/jobtracker/jobtracker/internal/array"
	"github.com/jobtracker/jobtracker/internal/report"
)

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
	for _, event := range events {
		wins := []*api.Event{event}
		if r.order != nil {
			wins = r.order.Add(event)
		}
		for _, win := range wins {
			if !array.IsWin(win) || win.Result.GetStdoutBytes() == 0 {
				continue
			}
			if err := r.print(ctx, job, win); r.broken() || ctx.Err() != nil {
				return cmp.Or(r.writeErr, ctx.Err())
			} else if err != nil {
				r.lost++
				r.app.note(err.Error())
			}
		}
	}
	return nil
}

func (r *stdoutRelay) print(ctx context.Context, job *api.JobID, win *api.Event) error {
	if !r.app.json {
		return r.app.raw(r, func(w io.Writer) error { return r.client.Stdout(ctx, job, win, w) })
	}
	var text strings.Builder
	if err := r.client.Stdout(ctx, job, win, &text); err != nil {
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
