package report

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/jobtracker/jobtracker/api"
)

// Failure says why a job did not succeed, in a few lines. It is empty for one that did, or may yet.
func Failure(status *api.JobStatus) string {
	failure := status.GetFailure()
	if failure == nil {
		return ""
	}
	var text strings.Builder
	if cause := failure.Failure.GetMessage(); failure.Reason != "" && failure.Reason != cause {
		text.WriteString(indent(strings.TrimSuffix(failure.Reason, ": "+cause), "  "))
	}
	if failure.Failure != nil {
		text.WriteString(AttemptFailure(status.Id, failure.Attempt, failure.Tracker, failure.Failure))
	}
	return text.String()
}

// AttemptFailure gives the cause, the input, the tracker and the tail of stderr, indented.
func AttemptFailure(job *api.JobID, attempt *api.AttemptID, tracker string, failure *api.Failure) string {
	var text strings.Builder
	field := func(name, value string) {
		if value != "" {
			fmt.Fprintf(&text, "  %-8s %s\n", name+":", value)
		}
	}
	field("cause", strings.TrimSpace(indent(failure.GetMessage(), "           ")))
	field("input", Line(failure.GetInput()))
	if attempt != nil {
		field("attempt", job.AttemptName(attempt.Key()))
	}
	field("tracker", Line(tracker))
	if tail := failure.GetStderrTail(); len(tail) > 0 {
		text.WriteString("  stderr:\n" + Quote(tail))
	}
	return text.String()
}

// Quote sets a program's own words off from ours.
func Quote(output []byte) string { return indent(string(output), "    | ") }

// Brief is a failure in one line: its input, its cause and the last words of the program.
func Brief(failure *api.Failure) string {
	text := briefCause(failure)
	if input := failure.GetInput(); input != "" {
		text = input + ": " + text
	}
	if tail := strings.TrimSpace(string(failure.GetStderrTail())); tail != "" {
		text += ": " + tail[strings.LastIndex(tail, "\n")+1:]
	}
	return Line(api.Text(text, 400))
}

// briefCause leaves out the command, which is the same for all tasks, and the remedy.
func briefCause(failure *api.Failure) string {
	switch failure.GetCause() {
	case api.Cause_CAUSE_EXIT_STATUS:
		return fmt.Sprint("exit status ", failure.ExitStatus)
	case api.Cause_CAUSE_SIGNAL:
		return "signal " + failure.Signal
	}
	message := failure.GetMessage()
	afterCommand := strings.LastIndex(message, "` ") + 1
	cause, _, _ := strings.Cut(message[afterCommand:], "; ")
	return message[:afterCommand] + cause
}

// maxListedItems bounds the failed items that a summary names.
const maxListedItems = 20

// FailedItems gathers the tasks of an array that were given up. The zero value is ready.
type FailedItems struct {
	latest map[uint32]*api.Event // The last failure of each task that may yet succeed.
	first  *api.Event
	lines  []string
	count  int
}

// Add takes a job's events in order.
func (f *FailedItems) Add(events []*api.Event) {
	for _, event := range events {
		switch task := event.Attempt.GetTask(); {
		case event.Type == api.Event_TASK_FAILED:
			if f.count++; f.count == 1 {
				f.first = f.latest[task]
			}
			if f.count <= maxListedItems {
				f.lines = append(f.lines, cmp.Or(Brief(f.latest[task].GetResult().GetFailure()), Line(event.Reason)))
			}
			delete(f.latest, task)
		case event.Result.GetFailure() != nil && f.count < maxListedItems:
			if f.latest == nil {
				f.latest = map[uint32]*api.Event{}
			}
			f.latest[task] = event
		}
	}
}

// Lone is the end of the last attempt of the only task that failed, or nil.
func (f *FailedItems) Lone() *api.Event {
	if f.count != 1 {
		return nil
	}
	return f.first
}

// Lines lists the failed items if there are several, since Summary explains only the first.
func (f *FailedItems) Lines() string {
	if f.count <= 1 {
		return ""
	}
	text := "Failed items:\n" + indent(strings.Join(f.lines, "\n"), "  ")
	if more := f.count - len(f.lines); more > 0 {
		text += fmt.Sprintf("  and %d more\n", more)
	}
	return text
}
