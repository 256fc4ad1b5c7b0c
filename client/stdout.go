package client

import (
	"context"
	"fmt"
	"io"

	"github.com/jobtracker/jobtracker/api"
)

// Stdout writes all that an array's attempt printed, given the event of its end.
// Short output comes with the event, and the rest from its tracker.
func (c *Client) Stdout(ctx context.Context, job *api.JobID, end *api.Event, w io.Writer) error {
	result := end.Result
	if uint64(len(result.GetStdout())) >= result.GetStdoutBytes() {
		_, err := w.Write(result.GetStdout())
		return err
	}
	counted := &countingWriter{Writer: w}
	err := c.Log(ctx, &api.GetLogRequest{Job: job, Attempt: end.Attempt, Stream: api.LogStream_STDOUT, Tracker: end.Tracker}, counted)
	if err == nil && counted.bytes != result.StdoutBytes {
		err = fmt.Errorf("its tracker holds %d of the %d bytes; --output keeps output of any size", counted.bytes, result.StdoutBytes)
	}
	if err != nil {
		return fmt.Errorf("get the stdout of %s: %w", job.AttemptName(end.Attempt.Key()), err)
	}
	return nil
}

type countingWriter struct {
	io.Writer
	bytes uint64
}

func (w *countingWriter) Write(data []byte) (int, error) {
	w.bytes += uint64(len(data))
	return w.Writer.Write(data)
}
