package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/client"
	"github.com/jobtracker/jobtracker/internal/report"
)

// console is the usual display: progress while the job runs, then a summary, all on stderr.
type console struct {
	app     *app
	session *session
	spec    *api.JobSpec // Nil if this command did not submit the job.
	quiet   bool
	failed  report.FailedItems
}

func (a *app) newConsole(s *session, spec *api.JobSpec, quiet bool) *console {
	if !quiet {
		a.progress = report.NewProgress(a.stderr)
	}
	return &console{app: a, session: s, spec: spec, quiet: quiet}
}

func (c *console) submitted(id *api.JobID) {
	if !c.quiet {
		c.app.progress.Say("Running job: " + id.Name())
	}
}

func (c *console) update(id *api.JobID, update *api.JobUpdate) {
	c.failed.Add(update.Events)
	if !c.quiet {
		c.app.progress.Update(id, update)
	}
}

func (c *console) stderr(_, log string) {
	if report.IsTerminal(c.app.stderr) {
		log = report.Text(log)
	}
	c.app.say(strings.TrimSuffix(log, "\n"))
}

func (c *console) ended(status *api.JobStatus) {
	if !c.quiet {
		c.app.progress.Stop()
	}
	if status == nil || c.quiet && status.State == api.JobState_SUCCEEDED {
		return
	}
	fmt.Fprint(c.app.stderr, report.Summary(status))
	if status.State == api.JobState_SUCCEEDED && c.session.embedded == nil && status.Counters.Get(api.Counter_STDERR_BYTES) > 0 {
		fmt.Fprintf(c.app.stderr, "To read what the tasks wrote to stderr: jobtracker job logs %s\n", status.Id.Name())
	}
	if status.Array && status.State == api.JobState_FAILED && status.Maps.GetFailed() > 0 {
		c.advise(c.app.stderr, status)
	}
}

// stdoutTail is the end of what a failed attempt printed, as far as that can be had at once.
func (c *console) stdoutTail(job *api.JobID, end *api.Event) []byte {
	result := end.GetResult()
	if result.GetStdoutBytes() <= api.MaxInlineStdout {
		return result.GetStdout()
	}
	ctx, cancel := context.WithTimeout(context.Background(), client.DefaultPatience)
	defer cancel()
	var tail bytes.Buffer
	_ = c.session.Log(ctx, &api.GetLogRequest{
		Job: job, Attempt: end.Attempt, Tracker: end.Tracker, Stream: api.LogStream_STDOUT, Offset: result.StdoutBytes - api.MaxInlineStdout,
	}, &tail)
	return tail.Bytes()
}

// advise says what to do about a failed array.
func (c *console) advise(w io.Writer, status *api.JobStatus) {
	if tail := c.stdoutTail(status.Id, c.failed.Lone()); len(tail) > 0 {
		fmt.Fprint(w, "  stdout:\n", report.Quote(tail))
	}
	fmt.Fprint(w, c.failed.Lines())
	array := c.spec.GetArray()
	stopped := status.Maps.Total - status.Maps.Succeeded - status.Maps.Failed
	if stopped > 0 {
		fmt.Fprintf(w, "The failure stopped %s; --keep-going goes on past failed items\n", report.Count(stopped, "other task"))
	}
	if array != nil && array.WorkingDir == "" && bytes.Contains(status.Failure.GetFailure().GetStderrTail(), []byte("No such file")) {
		fmt.Fprintln(w, "Tasks run in a private folder; --workdir . runs them in this one, and --file ships a file")
	}
	if command := array.GetCommand(); len(command) > 0 && lacksDotSlash(command[0], status.Failure.GetFailure()) {
		fmt.Fprintf(w, "To run the file %s in this folder, write ./%[1]s\n", report.Line(command[0]))
	}
	if c.session.embedded == nil && (status.Output == "" || status.Published) {
		fmt.Fprintf(w, "To run what did not succeed again: jobtracker job retry --failed %s\n", status.Id.Name())
	}
}

// lacksDotSlash reports whether program is a file in the user's folder that a task sought on its PATH.
func lacksDotSlash(program string, failure *api.Failure) bool {
	info, err := os.Stat(program)
	return err == nil && info.Mode().IsRegular() && strings.Contains(failure.GetMessage(), "nor on the tracker's PATH")
}
