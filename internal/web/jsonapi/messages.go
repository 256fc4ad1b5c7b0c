package jsonapi

import (
	"strconv"

	"google.golang.org/protobuf/types/known/structpb"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/api/rest"
	"github.com/jobtracker/jobtracker/internal/report"
)

// The messages are made from the command line's JSON forms, so that the two agree.

func jobMessage(j report.Job) *rest.Job {
	return &rest.Job{
		Id: j.ID, State: j.State, Phase: j.Phase, Name: j.Name, User: j.User, Queue: j.Queue, Priority: j.Priority, Array: j.Array,
		Submitted: j.Submitted, Started: optional(j.Started), Ended: optional(j.Ended),
		Maps: tasksMessage(j.Maps), Reduces: tasksMessage(j.Reduces),
		Output: optional(j.Output), Published: j.Published, Waiting: optional(j.Waiting),
		Failure: faultMessage(j.Failure), Counters: countersMessage(j.Counters),
	}
}

func tasksMessage(t report.Tasks) *rest.Tasks {
	return &rest.Tasks{
		Total: t.Total, Pending: t.Pending, Running: t.Running, Succeeded: t.Succeeded, Failed: t.Failed,
		LaunchedAttempts: t.LaunchedAttempts, FailedAttempts: t.FailedAttempts, KilledAttempts: t.KilledAttempts, LostAttempts: t.LostAttempts,
		Backups: t.Backups, BackupsWon: t.BackupsWon, Progress: t.Progress,
	}
}

func faultMessage(f *report.Fault) *rest.Fault {
	if f == nil {
		return nil
	}
	return &rest.Fault{
		Reason: optional(f.Reason), Attempt: optional(f.Attempt), Tracker: optional(f.Tracker), Cause: f.Cause, Message: optional(f.Message),
		ExitStatus: optional(f.ExitStatus), Signal: optional(f.Signal), Input: optional(f.Input),
		Stderr: optional(api.Text(f.Stderr, api.MaxMessageBytes)),
	}
}

func eventMessage(e report.Event) *rest.Event {
	return &rest.Event{
		Index: uint32(e.Index), Time: e.Time, Type: e.Type, Attempt: e.Attempt, Job: e.Job,
		Tracker: optional(e.Tracker), State: optional(e.State), Outcome: optional(e.Outcome), KillReason: optional(e.KillReason),
		Backup: optional(e.Backup), Reason: optional(e.Reason), Seconds: optional(e.Seconds), Failure: faultMessage(e.Failure),
	}
}

func countersMessage(groups map[string]map[string]int64) *structpb.Struct {
	if groups == nil {
		return nil
	}
	const maxExact = 1 << 53
	all := &structpb.Struct{Fields: map[string]*structpb.Value{}}
	for name, counters := range groups {
		group := &structpb.Struct{Fields: map[string]*structpb.Value{}}
		for name, value := range counters {
			if group.Fields[name] = structpb.NewNumberValue(float64(value)); value > maxExact || value < -maxExact {
				group.Fields[name] = structpb.NewStringValue(strconv.FormatInt(value, 10))
			}
		}
		all.Fields[name] = structpb.NewStructValue(group)
	}
	return all
}

// optional leaves a zero value out of the JSON.
func optional[T comparable](value T) *T {
	var zero T
	if value == zero {
		return nil
	}
	return &value
}
