package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/client"
	"github.com/jobtracker/jobtracker/internal/report"
)

// logReader prints attempts' logs.
type logReader struct {
	app                    *app
	client                 *client.Client
	job                    *api.JobID
	task                   *api.AttemptKey // Nil means all of the job's.
	follow, stdout, failed bool
}

func (a *app) jobLogsCommand() *cobra.Command {
	r := &logReader{app: a}
	cmd := &cobra.Command{
		Use:     "logs [-f] JOB|TASK|ATTEMPT",
		Short:   "Print the stderr of an attempt, or of all the attempts of a task or a job",
		Example: "  jobtracker job logs --failed job_202701021530_0001\n  jobtracker job logs -f attempt_202701021530_0001_m_000039_0",
		Args:    arguments(1, 2), // Hadoop names the job, then the attempt.
		RunE: a.connected(func(ctx context.Context, c *client.Client, args []string) (err error) {
			r.client = c
			name := args[len(args)-1]
			kind, rest, _ := strings.Cut(strings.ToLower(strings.TrimSpace(name)), "_")
			if kind == "task" {
				r.task = new(api.AttemptKey)
				if r.job, *r.task, err = api.ParseAttemptID("attempt_" + rest + "_0"); err != nil {
					return fmt.Errorf("%q is not a task id, such as task_202701021530_0001_m_000039", name)
				}
				return r.printJob(ctx)
			}
			if len(args) == 2 || kind == "attempt" {
				var attempt api.AttemptKey
				if r.job, attempt, err = api.ParseAttemptID(name); err != nil {
					return err
				}
				return r.printAttempt(ctx, attempt)
			}
			if r.job, err = api.ParseJobID(name); err != nil {
				return err
			}
			return r.printJob(ctx)
		}),
	}
	cmd.Flags().BoolVarP(&r.follow, "follow", "f", false, "go on until the end; for a job, attempt by attempt")
	cmd.Flags().BoolVar(&r.stdout, "stdout", false, "print the stdout of ended attempts, in an array that has no output folder")
	cmd.Flags().BoolVar(&r.failed, "failed", false, "of a job or a task, only the failed attempts")
	return cmd
}

// events hands over the job's events until each returns false.
func (r *logReader) events(ctx context.Context, each func(*api.Event) bool) error {
	job, err := jobWithSpec(ctx, r.client, r.job)
	if err != nil {
		return err
	}
	if r.stdout {
		r.app.noteNoStdout(job.Spec)
	}
	read := r.client.History
	if r.follow {
		read = r.client.Follow
	}
	for event, err := range read(ctx, r.job, api.EventFilter_EVENTS_ALL, 0) {
		if err != nil || !each(event) {
			return err
		}
	}
	return nil
}

func (r *logReader) printAttempt(ctx context.Context, attempt api.AttemptKey) error {
	if !r.stdout {
		return r.print(ctx, &api.Event{Attempt: attempt.ID()}, "")
	}
	var end *api.Event
	if err := r.events(ctx, func(event *api.Event) bool {
		if event.Type == api.Event_ATTEMPT_ENDED && event.Attempt.Key() == attempt {
			end = event
		}
		return end == nil
	}); err != nil {
		return err
	}
	if end == nil {
		return fmt.Errorf("%s has not ended, or never ran; -f waits for its stdout", r.job.AttemptName(attempt))
	}
	return r.print(ctx, end, "")
}

func (r *logReader) printJob(ctx context.Context) error {
	unread := 0
	err := r.events(ctx, func(event *api.Event) bool {
		if !r.wants(event) {
			return true
		}
		name := r.job.AttemptName(event.Attempt.Key())
		err := r.print(ctx, event, fmt.Sprintf("==> %s on %s <==\n", name, report.Line(event.Tracker)))
		// An attempt that never began has no log.
		if err != nil && (r.stdout || api.CodeOf(err) != api.Refusal_NOT_FOUND) {
			unread++
			r.app.note(fmt.Sprintf("%s: %v", name, err))
		}
		return true
	})
	if err == nil && unread > 0 {
		err = fmt.Errorf("could not read %s", report.Count(unread, "log"))
	}
	return err
}

func (r *logReader) wants(event *api.Event) bool {
	switch key := event.Attempt.Key(); {
	case !key.TakesSlot(), r.task != nil && (key.Kind != r.task.Kind || key.Task != r.task.Task):
		return false
	case r.failed:
		return event.Type == api.Event_ATTEMPT_ENDED && event.Result.GetOutcome() == api.Outcome_OUTCOME_FAILED
	case r.stdout:
		return event.Type == api.Event_ATTEMPT_ENDED
	}
	return event.Type == api.Event_ATTEMPT_LAUNCHED
}

// print writes the log of an event's attempt. The heading comes first, unless the log is empty.
func (r *logReader) print(ctx context.Context, event *api.Event, heading string) error {
	if r.app.json {
		// The decoder holds half a character back for the next piece.
		w := transform.NewWriter(jsonPieces{r.app.stdout, r.job.AttemptName(event.Attempt.Key())}, unicode.UTF8.NewDecoder())
		return cmp.Or(r.copy(ctx, event, w), w.Close())
	}
	return r.app.raw(r.app.stdout, func(w io.Writer) error { return r.copy(ctx, event, &headed{w, heading}) })
}

func (r *logReader) copy(ctx context.Context, event *api.Event, w io.Writer) error {
	if r.stdout {
		return r.client.Stdout(ctx, r.job, event, w)
	}
	return r.client.Log(ctx, &api.GetLogRequest{Job: r.job, Attempt: event.Attempt, Tracker: event.Tracker, Follow: r.follow}, w)
}

type headed struct {
	w       io.Writer
	heading string
}

func (h *headed) Write(data []byte) (int, error) {
	if h.heading != "" && len(data) > 0 {
		if _, err := io.WriteString(h.w, h.heading); err != nil {
			return 0, err
		}
		h.heading = ""
	}
	return h.w.Write(data)
}

// jsonPieces makes a JSON line of each piece of a log.
type jsonPieces struct {
	w       io.Writer
	attempt string
}

func (p jsonPieces) Write(data []byte) (int, error) {
	if len(data) == 0 {
		return 0, nil
	}
	return len(data), report.NewEncoder(p.w).Encode(map[string]string{"attempt": p.attempt, "text": string(data)})
}
