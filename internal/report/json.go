package report

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"iter"
	"time"

	"github.com/jobtracker/jobtracker/api"
)

// NewEncoder writes one JSON value a line.
func NewEncoder(w io.Writer) *json.Encoder {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	return encoder
}

// Job is the JSON form of a job's status.
type Job struct {
	ID        string                      `json:"id"`
	State     string                      `json:"state"`
	Phase     string                      `json:"phase"`
	Name      string                      `json:"name"`
	User      string                      `json:"user"`
	Queue     string                      `json:"queue"`
	Priority  string                      `json:"priority"`
	Array     bool                        `json:"array"`
	Submitted string                      `json:"submitted"`
	Started   string                      `json:"started,omitempty"`
	Ended     string                      `json:"ended,omitempty"`
	Maps      Tasks                       `json:"maps"`
	Reduces   Tasks                       `json:"reduces"`
	Output    string                      `json:"output,omitempty"`
	Published bool                        `json:"published"`
	Waiting   string                      `json:"waiting,omitempty"`
	Failure   *Fault                      `json:"failure,omitempty"`
	Counters  map[string]map[string]int64 `json:"counters,omitzero"`
}

// Tasks is the JSON form of a job's maps or reduces.
type Tasks struct {
	Total            uint32  `json:"total"`
	Pending          uint32  `json:"pending"`
	Running          uint32  `json:"running"`
	Succeeded        uint32  `json:"succeeded"`
	Failed           uint32  `json:"failed"`
	LaunchedAttempts uint32  `json:"launched_attempts"`
	FailedAttempts   uint32  `json:"failed_attempts"`
	KilledAttempts   uint32  `json:"killed_attempts"`
	LostAttempts     uint32  `json:"lost_attempts"`
	Backups          uint32  `json:"backups"`
	BackupsWon       uint32  `json:"backups_won"`
	Progress         float32 `json:"progress"`
}

// Fault is the JSON form of a job's or an attempt's failure.
type Fault struct {
	Reason     string `json:"reason,omitempty"`
	Attempt    string `json:"attempt,omitempty"`
	Tracker    string `json:"tracker,omitempty"`
	Cause      string `json:"cause"`
	Message    string `json:"message,omitempty"`
	ExitStatus int32  `json:"exit_status,omitempty"`
	Signal     string `json:"signal,omitempty"`
	Input      string `json:"input,omitempty"`
	Stderr     string `json:"stderr,omitempty"`
}

// Event is the JSON form of an event. Attempt is empty in those of the job as a whole.
type Event struct {
	Index      uint64  `json:"index"`
	Time       string  `json:"time"`
	Type       string  `json:"type"`
	Attempt    string  `json:"attempt"`
	Job        string  `json:"job"`
	Tracker    string  `json:"tracker,omitempty"`
	State      string  `json:"state,omitempty"`
	Outcome    string  `json:"outcome,omitempty"`
	KillReason string  `json:"kill_reason,omitempty"`
	Backup     bool    `json:"backup,omitempty"`
	Reason     string  `json:"reason,omitempty"`
	Seconds    float64 `json:"seconds,omitempty"`
	Failure    *Fault  `json:"failure,omitempty"`
}

// JobOf leaves the counters out, as lists do.
func JobOf(status *api.JobStatus) Job {
	job := Job{
		ID: status.Id.Name(), State: status.State.String(), Phase: word(status.Phase),
		Name: status.Name, User: status.User, Queue: status.Queue, Priority: status.Priority.String(), Array: status.Array,
		Submitted: timestamp(status.SubmittedUs), Started: timestamp(status.StartedUs), Ended: timestamp(status.EndedUs),
		Maps: tasksOf(status.Maps), Reduces: tasksOf(status.Reduces),
		Output: status.Output, Published: status.Published, Waiting: status.Waiting,
	}
	if failure := status.Failure; failure != nil {
		job.Failure = faultOf(failure.Failure)
		job.Failure.Reason, job.Failure.Tracker = failure.Reason, failure.Tracker
		job.Failure.Attempt = attemptName(status.Id, failure.Attempt)
	}
	return job
}

// encodeJobs writes an array job by job, so that a long one is never held whole.
func encodeJobs(w io.Writer, jobs iter.Seq2[*api.JobStatus, error]) error {
	text := bytes.NewBufferString("[")
	encoder, separator := NewEncoder(text), ""
	for job, err := range jobs {
		if err != nil {
			return err
		}
		text.WriteString(separator)
		if err := encoder.Encode(JobOf(job)); err != nil {
			return err
		}
		if _, err := w.Write(bytes.TrimSuffix(text.Bytes(), []byte("\n"))); err != nil {
			return err
		}
		text.Reset()
		separator = ","
	}
	_, err := fmt.Fprintln(w, text.String()+"]")
	return err
}

// StatusOf is JobOf with the counters.
func StatusOf(status *api.JobStatus) Job {
	job := JobOf(status)
	job.Counters = map[string]map[string]int64{}
	for _, counter := range Counters(status) {
		if job.Counters[counter.Group] == nil {
			job.Counters[counter.Group] = map[string]int64{}
		}
		job.Counters[counter.Group][counter.Name] = counter.Value
	}
	return job
}

// EventOf gives the JSON form of one of a job's events.
func EventOf(job *api.JobID, e *api.Event) Event {
	event := Event{
		Index: e.Index, Time: timestamp(e.TimeUs), Type: e.Type.String(), Attempt: attemptName(job, e.Attempt), Job: job.Name(),
		Tracker: e.Tracker, State: stateAfter(e), Backup: e.Backup, Reason: e.Reason, Seconds: float64(e.Result.GetRunUs()) / 1e6,
	}
	if outcome := e.Result.GetOutcome(); outcome != api.Outcome_OUTCOME_UNKNOWN {
		event.Outcome = word(outcome)
	}
	if e.KillReason != api.KillReason_KILL_NONE {
		event.KillReason = word(e.KillReason)
	}
	if failure := e.Result.GetFailure(); failure != nil {
		event.Failure = faultOf(failure)
	}
	return event
}

func tasksOf(c *api.TaskCounts) Tasks {
	if c == nil {
		return Tasks{}
	}
	return Tasks{
		c.Total, c.Pending, c.Running, c.Succeeded, c.Failed,
		c.LaunchedAttempts, c.FailedAttempts, c.KilledAttempts, c.LostAttempts, c.Backups, c.BackupsWon, c.Progress,
	}
}

func faultOf(f *api.Failure) *Fault {
	return &Fault{
		Cause: word(f.GetCause()), Message: f.GetMessage(), ExitStatus: f.GetExitStatus(), Signal: f.GetSignal(),
		Input: f.GetInput(), Stderr: string(f.GetStderrTail()),
	}
}

func attemptName(job *api.JobID, attempt *api.AttemptID) string {
	if attempt == nil {
		return ""
	}
	return job.AttemptName(attempt.Key())
}

// timestamp has a fixed width, so that times sort as text.
func timestamp(us int64) string {
	if us == 0 {
		return ""
	}
	return time.UnixMicro(us).UTC().Format("2006-01-02T15:04:05.000000Z")
}
