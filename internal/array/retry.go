package array

import (
	"errors"
	"iter"

	"google.golang.org/protobuf/proto"

	"github.com/jobtracker/jobtracker/api"
)

// RetryFailed returns the spec of a job that runs only the tasks of an ended array that did not succeed.
// If the array has an output, the new job adds to it.
func RetryFailed(job *api.Job, history iter.Seq2[*api.Event, error]) (*api.JobSpec, error) {
	status, spec := job.Status, proto.CloneOf(job.Spec)
	array := spec.GetArray()
	switch {
	case array == nil:
		return nil, errors.New("only an array's tasks can be retried one by one; leave out --failed to run the whole job again")
	case spec.Output != "" && !status.Published && status.Maps.GetSucceeded() > 0:
		return nil, errors.New("it ended with no output folder, so what its good tasks printed is gone; leave out --failed to run them all again, and give --keep-going to keep such work")
	}
	succeeded := make([]bool, array.Count)
	for event, err := range history {
		if err != nil {
			return nil, err
		}
		if key := event.Attempt.Key(); IsWin(event) && key.Task < array.Count {
			succeeded[key.Task] = true
		}
	}
	left := RangesOf(func(yield func(uint32) bool) {
		for task := range Tasks(array) {
			if !succeeded[task] && !yield(task) {
				return
			}
		}
	})
	if len(left) == 0 {
		return nil, errors.New("none of its tasks failed")
	}
	if array.Only = left; status.Published && spec.Output != "" {
		array.Amends = status.Uid
	}
	return spec, nil
}

// IsWin reports whether the event is the success of an array's task.
func IsWin(event *api.Event) bool {
	key := event.Attempt.Key()
	return event.Type == api.Event_ATTEMPT_ENDED && event.State == api.AttemptState_ATTEMPT_SUCCEEDED &&
		key.Kind == api.TaskKind_MAP && !key.IsCleanup()
}

// Tasks yields the indexes of the tasks that an array runs, in order.
func Tasks(array *api.Array) iter.Seq[uint32] {
	ranges := array.Only
	if len(ranges) == 0 {
		ranges = []*api.IndexRange{{End: array.Count}}
	}
	return func(yield func(uint32) bool) {
		for _, r := range ranges {
			for task := r.Start; task < min(r.End, array.Count); task++ {
				if !yield(task) {
					return
				}
			}
		}
	}
}

// RangesOf joins ascending indexes into ranges.
func RangesOf(tasks iter.Seq[uint32]) (ranges []*api.IndexRange) {
	for task := range tasks {
		if n := len(ranges); n > 0 && ranges[n-1].End == task {
			ranges[n-1].End++
		} else {
			ranges = append(ranges, &api.IndexRange{Start: task, End: task + 1})
		}
	}
	return ranges
}
