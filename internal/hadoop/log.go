package hadoop

import (
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/internal/report"
	"github.com/jobtracker/jobtracker/internal/storage/paths"
)

const (
	jobLogger       = "mapreduce.Job"
	streamingLogger = "streaming.StreamJob"
	ownLogger       = "jobtracker.Client"

	progressInterval = time.Second
	// maxFailures keeps a job that fails everywhere from flooding the log. The one that ends it is always told.
	maxFailures = 20
)

// Log tells of one job in the log4j lines of Hadoop's client, on a terminal too.
// Programs take a line with no heading for more of the last message, so all that is said must go through it.
type Log struct {
	mu sync.Mutex // Note may be called from any goroutine.
	w  io.Writer

	progress   string
	progressAt time.Time
	failures   int
}

// NewLog writes to w.
func NewLog(w io.Writer) *Log { return &Log{w: w} }

func (l *Log) write(level, logger, message string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	fmt.Fprintf(l.w, "%s %s %s: %s\n", time.Now().Format("06/01/02 15:04:05"), level, logger, report.Text(strings.TrimRight(message, "\n")))
}

// Note says something that Hadoop has no words for.
func (l *Log) Note(message string) { l.write("WARN", ownLogger, report.Line(message)) }

// Stderr quotes what a successful attempt wrote there, so that none of it can pass for a line of this log.
func (l *Log) Stderr(attempt, text string) {
	l.write("INFO", ownLogger, fmt.Sprintf("The stderr of %s:\n%s", attempt, report.Quote([]byte(text))))
}

// Submitted names the job.
func (l *Log) Submitted(id *api.JobID) { l.write("INFO", jobLogger, "Running job: "+id.Name()) }

// Update tells of failed attempts, and of progress at most once a second.
func (l *Log) Update(id *api.JobID, update *api.JobUpdate) {
	for _, event := range update.Events {
		if failure := event.Result.GetFailure(); failure != nil && event.Attempt.GetKind().IsWork() {
			if l.failures++; l.failures <= maxFailures {
				l.attemptFailed(id, event.Attempt, event.Tracker, failure)
			}
		}
	}
	if update.Status != nil && time.Since(l.progressAt) >= progressInterval {
		l.tellProgress(update.Status)
	}
}

func (l *Log) attemptFailed(job *api.JobID, attempt *api.AttemptID, tracker string, failure *api.Failure) {
	l.write("INFO", jobLogger, fmt.Sprintf("Task Id : %s, Status : FAILED\n%s", job.AttemptName(attempt.Key()), report.AttemptFailure(job, nil, tracker, failure)))
}

func (l *Log) tellProgress(status *api.JobStatus) {
	if line := report.ProgressLine(status); line != l.progress {
		l.progress, l.progressAt = line, time.Now()
		l.write("INFO", jobLogger, line)
	}
}

// Ended gives the job's verdict and its counters.
func (l *Log) Ended(status *api.JobStatus) {
	l.tellProgress(status)
	name := status.Id.Name()
	if status.State == api.JobState_SUCCEEDED {
		l.write("INFO", jobLogger, fmt.Sprintf("Job %s completed successfully", name))
		l.write("INFO", jobLogger, report.CounterLines(status))
		l.write("INFO", streamingLogger, "Output directory: "+paths.HadoopURI(status.Output))
		return
	}
	if last := status.Failure; l.failures > maxFailures && last.GetAttempt() != nil {
		l.attemptFailed(status.Id, last.Attempt, last.Tracker, last.Failure)
	}
	l.write("INFO", jobLogger, fmt.Sprintf("Job %s failed with state %s due to:\n%s", name, status.State, report.Failure(status)))
	l.write("INFO", jobLogger, report.CounterLines(status))
}

// Failed ends the log of a command that has not succeeded. The cause is nil if Ended has told it.
func (l *Log) Failed(cause error) {
	message := "Job not successful!"
	if cause != nil {
		message = cause.Error()
	}
	l.write("ERROR", streamingLogger, message)
	fmt.Fprintln(l.w, "Streaming Command Failed!")
}
