package report

import (
	"cmp"
	"fmt"
	"io"
	"iter"
	"strings"
	"time"

	"github.com/jobtracker/jobtracker/api"
)

// Summary is what is said of a job at its end: the counters, then the outcome and its cause.
func Summary(status *api.JobStatus) string {
	var text strings.Builder
	if status.State == api.JobState_SUCCEEDED && !status.Array || len(status.Counters.GetUser()) > 0 {
		text.WriteString(CounterLines(status))
	}
	if status.Counters.Get(api.Counter_DROPPED_COUNTERS) > 0 {
		fmt.Fprintf(&text, "Warning: counters past the limit of %d were dropped\n", api.MaxCounters)
	}
	fmt.Fprintf(&text, "%s %s in %s", status.Id.Name(), status.State, Duration(Elapsed(status)))
	if status.Maps.GetTotal() > 0 {
		text.WriteString(": " + TaskCounts(status))
	}
	text.WriteString("\n" + Failure(status))
	if status.Published && status.Output != "" {
		fmt.Fprintf(&text, "Output: %s\n", Line(status.Output))
	}
	return text.String()
}

// Elapsed is the time from a job's submission to its end, or to now.
func Elapsed(status *api.JobStatus) time.Duration {
	return time.Duration(max(0, cmp.Or(status.EndedUs, time.Now().UnixMicro())-status.SubmittedUs)) * time.Microsecond
}

// TaskCounts gives "3/4 maps, 0/1 reduces", or "98/100 tasks, 2 failed".
func TaskCounts(status *api.JobStatus) string {
	maps, reduces := status.GetMaps(), status.GetReduces()
	text := fmt.Sprintf("%d/%d %s", maps.GetSucceeded(), maps.GetTotal(), mapsNoun(status))
	if reduces.GetTotal() > 0 {
		text += fmt.Sprintf(", %d/%d reduces", reduces.Succeeded, reduces.Total)
	}
	if failed := maps.GetFailed() + reduces.GetFailed(); failed > 0 {
		text += fmt.Sprintf(", %d failed", failed)
	}
	return text
}

func mapsNoun(status *api.JobStatus) string {
	if status.GetArray() {
		return "tasks"
	}
	return "maps"
}

// WriteJobs writes a table of jobs, or a JSON array.
func WriteJobs(w io.Writer, jobs iter.Seq2[*api.JobStatus, error], asJSON bool) error {
	if asJSON {
		return encodeJobs(w, jobs)
	}
	table := NewTable(w, "ID", "STATE", "USER", "QUEUE", "PRIORITY", "SUBMITTED", "TIME", "DONE", "NAME")
	for job, err := range jobs {
		if err != nil {
			return err
		}
		table.Row(job.Id.Name(), job.State.String(), job.User, job.Queue, job.Priority.String(),
			localTime(job.SubmittedUs), Duration(Elapsed(job)), TaskCounts(job), api.Text(job.Name, 60))
	}
	return table.Flush()
}

// WriteStatus writes where a job stands.
func WriteStatus(w io.Writer, status *api.JobStatus) error {
	table := NewTable(w)
	table.Field("Job", status.Id.Name())
	table.Field("Name", status.Name)
	table.Field("State", status.State.String())
	table.Field("Waiting", status.Waiting)
	table.Field("User", status.User)
	table.Field("Queue", status.Queue)
	table.Field("Priority", status.Priority.String())
	table.Field("Submitted", localTime(status.SubmittedUs))
	table.Field("Time", Duration(Elapsed(status)))
	table.Field("Output", status.Output)
	noun := mapsNoun(status)
	table.Field(strings.ToUpper(noun[:1])+noun[1:], taskDetails(status.Maps))
	table.Field("Reduces", taskDetails(status.Reduces))
	if err := table.Flush(); err != nil {
		return err
	}
	text := CounterLines(status)
	if failure := Failure(status); failure != "" {
		text = "Failure:\n" + failure + text
	}
	_, err := io.WriteString(w, text)
	return err
}

func taskDetails(counts *api.TaskCounts) string {
	if counts.GetTotal() == 0 {
		return ""
	}
	text := fmt.Sprintf("%.0f%%: %d of %d succeeded", 100*counts.Progress, counts.Succeeded, counts.Total)
	for _, part := range []struct {
		n    uint32
		what string
	}{{counts.Running, "running"}, {counts.Pending, "pending"}, {counts.Failed, "failed"}} {
		if part.n > 0 {
			text += fmt.Sprintf(", %d %s", part.n, part.what)
		}
	}
	return text
}

// EventLine is an event on one line.
func EventLine(job *api.JobID, event *api.Event) string {
	words := []string{fmt.Sprintf("%-5d %s %-16s", event.Index, time.UnixMicro(event.TimeUs).Format("2006-01-02 15:04:05.000"), event.Type)}
	if event.Attempt != nil {
		words = append(words, job.AttemptName(event.Attempt.Key()))
	}
	if event.Tracker != "" {
		words = append(words, "on", event.Tracker)
	}
	if state := stateAfter(event); state != "" {
		words = append(words, state)
	}
	if event.Backup {
		words = append(words, "(backup)")
	}
	if run := event.Result.GetRunUs(); run > 0 {
		words = append(words, "after", Duration(time.Duration(run)*time.Microsecond))
	}
	text := strings.TrimSpace(strings.Join(words, " "))
	if failure := event.Result.GetFailure(); failure != nil {
		text += ": " + Brief(failure)
	} else if event.Reason != "" {
		text += ": " + event.Reason
	}
	return Line(text)
}

// stateAfter is what an event changed something to, if it did.
func stateAfter(event *api.Event) string {
	switch event.Type {
	case api.Event_JOB_PHASE_CHANGED:
		return word(event.Phase)
	case api.Event_JOB_PRIORITY_CHANGED:
		return event.Priority.String()
	case api.Event_JOB_ENDED:
		return event.Status.GetState().String()
	case api.Event_ATTEMPT_ENDED, api.Event_ATTEMPT_CLEANED:
		return word(event.State)
	}
	return ""
}
