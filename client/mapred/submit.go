package mapred

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/client"
	"github.com/jobtracker/jobtracker/internal/report"
)

// shippedName is the program's name in each attempt's working folder.
const shippedName = "mapred-program"

func submitAll(ctx context.Context, steps []Runnable) (ended []*api.JobStatus, err error) {
	if len(steps) == 0 {
		return nil, errors.New("there is no step to run")
	}
	c, err := client.New(client.Config{Notify: func(note string) { fmt.Fprintln(os.Stderr, report.Text(note)) }})
	if errors.Is(err, client.ErrNotConfigured) {
		return nil, fmt.Errorf("%w\nTo run on this machine alone, put `jobtracker dev --` before the command", err)
	}
	if err != nil {
		return nil, err
	}
	defer c.Close()
	program, err := readBinary()
	if err != nil {
		return nil, err
	}
	// A mistake in the last step should not wait for the first to run.
	jobs := make([]client.Job, len(steps))
	for i, step := range steps {
		if jobs[i], err = jobOf(c, step, i, program); err != nil {
			return nil, fmt.Errorf("step %d: %w", i+1, err)
		}
	}
	for i, job := range jobs {
		status, err := runJob(ctx, c, job)
		if status != nil {
			ended = append(ended, status)
		}
		if err != nil {
			return ended, fmt.Errorf("step %d: %w", i+1, err)
		}
	}
	return ended, nil
}

func jobOf(c *client.Client, step Runnable, index int, program []byte) (client.Job, error) {
	p, err := step.plan()
	if err != nil {
		return client.Job{}, err
	}
	job, err := c.Streaming(slices.Concat([]string{
		"-input", p.input, "-output", p.output, "-D", "mapreduce.job.reduces=" + strconv.Itoa(p.reduces),
		"-D", "mapreduce.job.name=" + cmp.Or(p.name, filepath.Base(os.Args[0])),
	}, p.options)...)
	if err != nil {
		return job, err
	}
	work := job.Spec.GetMapReduce()
	if err := checkOptions(work, p); err != nil {
		return job, err
	}
	task := &api.Program{Kind: &api.Program_Go{Go: &api.GoProgram{File: shippedName, Step: strconv.Itoa(index), Args: os.Args[1:]}}}
	if work.Mapper, work.OutputSeparator = task, nil; p.reduces > 0 {
		work.Reducer = task
	}
	job.Files = append(job.Files, client.File{Name: shippedName, Content: program})
	return job, nil
}

// checkOptions refuses the options of streaming that would be ignored, or would misread typed records.
func checkOptions(work *api.MapReduce, p plan) error {
	for _, option := range []struct {
		given bool
		name  string
	}{
		{work.Mapper.GetKind() != nil || work.Reducer.GetKind() != nil || work.Combiner != nil, "a mapper, a combiner or a reducer: the step's functions are those"},
		{int(work.Reduces) != p.reduces, "the number of reduces: set Reduces"},
		{work.Comparator != nil || work.Partitioner != nil, "a comparator or a partitioner: keys sort by their type, and a struct field by field"},
		{work.Input.Format == api.Input_KEY_VALUE || !work.Input.IgnoreKey, "keys for the input: Map is given whole lines"},
		{string(work.OutputSeparator) != "\t", "the output's separator: write each line as one string"},
		{work.ReporterPrefix != "reporter:", "the reporter's prefix: Count and Status rely on it"},
	} {
		if option.given {
			return errors.New("its Options cannot set " + option.name)
		}
	}
	return nil
}

// runJob fails unless the job succeeds. It returns the job's status if it saw the end.
func runJob(ctx context.Context, c *client.Client, job client.Job) (*api.JobStatus, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	// Only a submission that is seen through gives the id by which to kill its job.
	lasting := context.WithoutCancel(ctx)
	id, err := c.Submit(lasting, job)
	if err != nil {
		return nil, fmt.Errorf("submit: %w", err)
	}
	progress := report.NewProgress(os.Stderr)
	progress.Say("Running job: " + id.Name())
	status, err := c.Watch(ctx, id, api.EventFilter_EVENTS_NOTABLE, func(update *api.JobUpdate) error {
		progress.Update(id, update)
		return nil
	})
	progress.Stop()
	if err != nil && ctx.Err() != nil {
		status, err = kill(lasting, c, id)
	}
	if err != nil {
		return nil, fmt.Errorf("%s may still be running: %w", id.Name(), err)
	}
	fmt.Fprint(os.Stderr, report.Summary(status))
	if status.State != api.JobState_SUCCEEDED {
		return status, fmt.Errorf("%s ended as %v", id.Name(), status.State)
	}
	return status, nil
}

func kill(ctx context.Context, c *client.Client, id *api.JobID) (*api.JobStatus, error) {
	if err := c.Kill(ctx, id); err != nil && api.CodeOf(err) != api.Refusal_CONFLICT {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, client.DefaultPatience)
	defer cancel()
	return c.Wait(ctx, id)
}
