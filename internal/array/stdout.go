package array

import (
	"context"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/client"
)

// CopyStdout writes all that an ended attempt printed. Short output comes with the event, and the rest from its tracker.
func CopyStdout(ctx context.Context, c *client.Client, job *api.JobID, end *api.Event, w io.Writer) error {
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

// Order holds wins back until every task before theirs has ended. It must see all of a job's events.
type Order struct {
	tasks []uint32              // Those not yet released.
	ended map[uint32]*api.Event // Nil for a task that was given up.
}

// NewOrder starts with the array's first task.
func NewOrder(array *api.Array) *Order {
	return &Order{tasks: slices.Collect(Tasks(array)), ended: map[uint32]*api.Event{}}
}

// Add returns the wins that the event releases. The job's end releases all.
func (o *Order) Add(event *api.Event) (wins []*api.Event) {
	switch task := event.Attempt.GetTask(); {
	case IsWin(event):
		o.ended[task] = event
	case event.Type == api.Event_TASK_FAILED:
		o.ended[task] = nil
	case event.Type == api.Event_JOB_ENDED:
		o.tasks = slices.Sorted(maps.Keys(o.ended))
	}
	for ; len(o.tasks) > 0; o.tasks = o.tasks[1:] {
		win, ended := o.ended[o.tasks[0]]
		if !ended {
			break
		}
		if delete(o.ended, o.tasks[0]); win != nil {
			wins = append(wins, win)
		}
	}
	return wins
}
