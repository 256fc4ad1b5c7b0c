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
	follow, stdout, failed bool
	unread                 int
}

func (a *app) jobLogsCommand() *cobra.Command {
	r := &logReader{app: a}
	cmd := &cobra.Command{
		Use:     "logs [-f] JOB|ATTEMPT",
		Short:   "Print the stderr of an attempt, or of all a job's tasks",
		Example: "  jobtracker job logs --failed job_202701021530_0001\n  jobtracker job logs -f attempt_202701021530_0001_m_000039_0",
		Args:    arguments(1, 2), // Hadoop names the job, then the attempt.
		RunE: a.connected(func(ctx context.Context, c *client.Client, args []string) error {
			r.client = c
			name := args[len(args)-1]
			if len(args) == 2 || strings.HasPrefix(strings.ToLower(strings.TrimSpace(name)), "attempt") {
				id, attempt, err := api.ParseAttemptID(name)
				if err != nil {
					return err
				}
				return r.print(ctx, id, &api.Event{Attempt: attempt.ID()}, "")
			}
			id, err := api.ParseJobID(name)
			if err != nil {
				return err
			}
			return r.printAll(ctx, id)
		}),
	}
	cmd.Flags().BoolVarP(&r.follow, "follow", "f", false, "go on until the end; for a job, attempt by attempt")
	cmd.Flags().BoolVar(&r.stdout, "stdout", false, "print stdout, of an array that has no output folder")
	cmd.Flags().BoolVar(&r.failed, "failed", false, "of a job, only the failed attempts")
	return cmd
}

func (r *logReader) printAll(ctx context.Context, id *api.JobID) (err error) {
	if r.follow {
		_, err = r.client.Watch(ctx, id, api.EventFilter_EVENTS_ALL, func(update *api.JobUpdate) error {
			for _, event := range update.Events {
				r.printIfWanted(ctx, id, event)
			}
			return nil
		})
	} else {
		for event, err := range r.client.History(ctx, id, api.EventFilter_EVENTS_ALL, 0) {
			if err != nil {
				return err
			}
			r.printIfWanted(ctx, id, event)
		}
	}
	if err == nil && r.unread > 0 {
		err = fmt.Errorf("could not read %s", report.Count(r.unread, "log"))
	}
	return err
}

func (r *logReader) printIfWanted(ctx context.Context, id *api.JobID, event *api.Event) {
	wanted := event.Type == api.Event_ATTEMPT_LAUNCHED
	if r.failed {
		wanted = event.Type == api.Event_ATTEMPT_ENDED && event.Result.GetOutcome() == api.Outcome_OUTCOME_FAILED
	}
	if !wanted || !event.Attempt.Key().TakesSlot() {
		return
	}
	name := id.AttemptName(event.Attempt.Key())
	heading := fmt.Sprintf("==> %s on %s <==\n", name, report.Line(event.Tracker))
	// An attempt that never began has no log.
	if err := r.print(ctx, id, event, heading); err != nil && api.CodeOf(err) != api.Refusal_NOT_FOUND {
		r.unread++
		r.app.note(fmt.Sprintf("%s: %v", name, err))
	}
}

// print writes the log of an event's attempt. The heading comes first, unless the log is empty.
func (r *logReader) print(ctx context.Context, id *api.JobID, event *api.Event, heading string) error {
	request := &api.GetLogRequest{Job: id, Attempt: event.Attempt, Tracker: event.Tracker, Follow: r.follow}
	if r.stdout {
		request.Stream = api.LogStream_STDOUT
	}
	if r.app.json {
		// The decoder holds half a character back for the next piece.
		pieces := unicode.UTF8.NewDecoder()
		w := transform.NewWriter(jsonPieces{r.app.stdout, id.AttemptName(event.Attempt.Key())}, pieces)
		return cmp.Or(r.client.Log(ctx, request, w), w.Close())
	}
	return r.app.raw(r.app.stdout, func(w io.Writer) error {
		return r.client.Log(ctx, request, &headed{w, heading})
	})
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
