package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"github.com/spf13/pflag"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/client"
	"github.com/jobtracker/jobtracker/internal/report"
)

// submitGrace is how long a submission may still take after Ctrl-C, so that its job can be killed.
const submitGrace = time.Second

const quietUsage = "print no progress, and a summary only if the job does not succeed"

var errNoOtherTracker = errors.New("no other can join an embedded cluster")

// display shows a job from its submission to its end.
type display interface {
	submitted(id *api.JobID)
	update(id *api.JobID, update *api.JobUpdate)
	// stderr is given a successful attempt's log, if the cluster will not keep it.
	stderr(attempt, log string)
	// ended is called once. Its status is nil if the job could not be followed to its end.
	ended(status *api.JobStatus)
}

// launch says how a job is submitted and followed.
type launch struct {
	detach, quiet bool
	keepOrder     bool
	historyDir    string
	display       display // Nil means a progress bar and a summary.
}

func (l *launch) addFlags(flags *pflag.FlagSet) {
	flags.BoolVar(&l.detach, "detach", false, "print the job's id and leave it running")
	flags.BoolVarP(&l.quiet, "quiet", "q", false, quietUsage)
}

// session is a way to run jobs: a configured cluster, or else one inside this process.
type session struct {
	*client.Client
	embedded *embedded
}

// connectOrEmbed returns a session with no client yet if nothing is configured: launch starts the embedded cluster.
func (a *app) connectOrEmbed() (*session, error) {
	c, err := a.connect()
	if errors.Is(err, client.ErrNotConfigured) {
		return &session{}, nil
	}
	return &session{Client: c}, err
}

func (s *session) close() {
	if s.Client != nil {
		s.Close()
	}
	if s.embedded != nil {
		s.embedded.close()
	}
}

// launch submits a job and, unless detached, follows it. Ctrl-C kills it. It fails unless the job succeeds.
func (a *app) launch(ctx context.Context, s *session, job client.Job, how launch) error {
	interrupt, stop := untilSignal(ctx)
	defer stop()
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // A closed stdout then fails a write, and the job is killed.
	if s.Client == nil {
		if how.detach {
			return fmt.Errorf("a detached job needs a cluster to run on: %w", client.ErrNotConfigured)
		}
		if err := a.embed(s); err != nil {
			return err
		}
		interrupt, stop = signal.NotifyContext(interrupt, syscall.SIGHUP)
		defer stop()
	}
	var again *client.Job
	if s.embedded == nil && !how.detach && mayRerun(job.Spec) {
		packed, err := job.Packed()
		if err != nil {
			return fmt.Errorf("submit: %w", err)
		}
		job, again = packed, &packed
	}
	id, err := submit(ctx, interrupt, s.Client, job)
	if err != nil {
		return err
	}
	if how.detach && interrupt.Err() == nil {
		return show(a, map[string]string{"id": id.Name()}, line(id.Name()))
	}
	if how.display == nil {
		how.display = a.newConsole(s, job.Spec, how.quiet)
	}
	how.display.submitted(id)
	relay := a.newStdoutRelay(s.Client, job.Spec, how.keepOrder)
	relay.embedded, relay.job = s.embedded != nil, again
	status, err := a.supervise(ctx, interrupt, s, id, relay, how.display)
	how.display.ended(status)
	if status != nil && how.historyDir != "" {
		if exportErr := report.Export(how.historyDir, id, s.History(ctx, id, api.EventFilter_EVENTS_ALL, 0)); exportErr != nil {
			a.note("the job's history was not exported: " + exportErr.Error())
		}
	}
	if err != nil {
		return err
	}
	return a.conclude(status)
}

func submit(ctx, interrupt context.Context, c *client.Client, job client.Job) (*api.JobID, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(interrupt, func() { time.AfterFunc(submitGrace, cancel) })()
	id, err := c.Submit(ctx, job)
	switch {
	case err == nil:
		return id, nil
	case errors.Is(err, client.ErrOutcomeUnknown):
		return nil, fmt.Errorf("submit: %w; look in `jobtracker job list` before you submit it again", err)
	case api.CodeOf(err) == api.Refusal_OUTPUT_IN_USE:
		return nil, exitError{exitOutputExists, fmt.Errorf("submit: %w", err)}
	}
	return nil, fmt.Errorf("submit: %w", err)
}

// supervise follows a job, and kills it if the user interrupts, its output has nowhere to go, or it could never run.
func (a *app) supervise(ctx, interrupt context.Context, s *session, id *api.JobID, relay *stdoutRelay, display display) (*api.JobStatus, error) {
	// The kill does not wait for the watch, which may be stuck in a write to a pager.
	kill := sync.OnceValue(func() error { return s.Kill(ctx, id) })
	defer context.AfterFunc(interrupt, func() { _ = kill() })()
	filter := relay.filter()
	if s.embedded != nil {
		filter = api.EventFilter_EVENTS_ALL
	}
	status, err := s.Watch(interrupt, id, filter, func(update *api.JobUpdate) error {
		if display.update(id, update); s.embedded != nil {
			if update.Status.GetUnmeetable() {
				return fmt.Errorf("%s, and %w", update.Status.Waiting, errNoOtherTracker)
			}
			a.passStderr(interrupt, s, id, update.Events, display)
		}
		return relay.pass(interrupt, id, update.Events)
	})
	if err == nil {
		err = relay.settle(ctx, interrupt, status)
	}
	switch {
	case err == nil && (interrupt.Err() == nil || status.State == api.JobState_SUCCEEDED):
		return status, relay.missing()
	case interrupt.Err() != nil:
		a.note(fmt.Sprintf("interrupted: killing %s", id.Name()))
		err = exitError{code: exitInterrupted}
	case relay.broken(), errors.Is(err, errNoOtherTracker):
		a.note(fmt.Sprintf("%v: killing %s", err, id.Name()))
		err = exitError{code: exitFailure}
	default:
		return nil, fmt.Errorf("follow %s, which may still be running: %w", id.Name(), err)
	}
	if killErr := kill(); killErr != nil && api.CodeOf(killErr) != api.Refusal_CONFLICT {
		return nil, fmt.Errorf("%s was not killed: %w", id.Name(), killErr)
	}
	// The end may take long if no tracker is there to clean up, but the kill is durable.
	limited, cancel := context.WithTimeout(ctx, client.DefaultPatience)
	defer cancel()
	status, _ = s.Wait(limited, id)
	return status, err
}

// conclude prints an ended job under --json, and gives its exit code.
func (a *app) conclude(status *api.JobStatus) error {
	if a.json {
		if err := report.NewEncoder(a.stdout).Encode(report.StatusOf(status)); err != nil {
			return err
		}
	}
	switch cause := status.Failure.GetFailure().GetCause(); {
	case status.State == api.JobState_SUCCEEDED:
		return nil
	case cause == api.Cause_CAUSE_OUTPUT_EXISTS:
		return exitError{code: exitOutputExists}
	case cause == api.Cause_CAUSE_INPUT_MISSING:
		return exitError{code: exitInputMissing}
	}
	return exitError{code: exitFailure}
}
