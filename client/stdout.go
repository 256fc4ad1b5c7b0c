package client

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/jobtracker/jobtracker/api"
)

const (
	trackerPoll = 100 * time.Millisecond
	// healthyTries allows for a tracker that has just died or returned. Past them, the leader has no route to it.
	healthyTries = 10
)

// ErrStdoutLost is part of the error for a long stdout whose tracker is lost, or has come back without it.
var ErrStdoutLost = errors.New("it was lost with its tracker")

// Stdout writes all that an array's attempt printed, given the event of its end. Short output comes with the event,
// and the rest from its tracker. It outlasts failovers and outages, and waits for a silent tracker until that is lost.
func (c *Client) Stdout(ctx context.Context, job *api.JobID, end *api.Event, w io.Writer) error {
	result := end.Result
	if uint64(len(result.GetStdout())) >= result.GetStdoutBytes() {
		_, err := w.Write(result.GetStdout())
		return err
	}
	if err := c.longStdout(ctx, job, end, &countingWriter{Writer: w}); err != nil {
		return fmt.Errorf("get the stdout of %s: %w", job.AttemptName(end.Attempt.Key()), err)
	}
	return nil
}

func (c *Client) longStdout(ctx context.Context, job *api.JobID, end *api.Event, w *countingWriter) error {
	for tries := 0; ; {
		err := c.Log(ctx, &api.GetLogRequest{
			Job: job, Attempt: end.Attempt, Stream: api.LogStream_STDOUT, Tracker: end.Tracker, Offset: w.bytes, Follow: true,
		}, w)
		if want := end.Result.StdoutBytes; err == nil && w.bytes != want {
			err = api.Refuse(api.Refusal_NOT_FOUND, "its tracker holds %d of the %d bytes", w.bytes, want)
		}
		code := api.CodeOf(err)
		if code != api.Refusal_NOT_FOUND && code != api.Refusal_TRACKER_UNREACHABLE {
			return err
		}
		switch tracker := c.trackerStatus(ctx, end.Tracker); {
		case tracker.Health == api.TrackerStatus_LOST, code == api.Refusal_NOT_FOUND && tracker.SinceUs >= end.TimeUs:
			return fmt.Errorf("%w: %w", ErrStdoutLost, err)
		case tracker.Health != api.TrackerStatus_SILENT:
			if tries++; tries == healthyTries || code == api.Refusal_NOT_FOUND {
				return err
			}
		}
		select {
		case <-time.After(trackerPoll):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// trackerStatus is SILENT too while no leader can say.
func (c *Client) trackerStatus(ctx context.Context, name string) *api.TrackerStatus {
	cluster, err := c.Cluster(ctx)
	if err != nil || cluster.Leader == "" {
		return &api.TrackerStatus{Health: api.TrackerStatus_SILENT}
	}
	for _, status := range cluster.Trackers {
		if status.Info.GetName() == name {
			return status
		}
	}
	return &api.TrackerStatus{Health: api.TrackerStatus_LOST}
}

type countingWriter struct {
	io.Writer
	bytes uint64
}

func (w *countingWriter) Write(data []byte) (int, error) {
	w.bytes += uint64(len(data))
	return w.Writer.Write(data)
}
