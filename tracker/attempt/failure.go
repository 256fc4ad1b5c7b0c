package attempt

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"syscall"

	"github.com/dustin/go-humanize"
	"golang.org/x/sys/unix"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/internal/storage"
	"github.com/jobtracker/jobtracker/tracker/shuffle"
	"github.com/jobtracker/jobtracker/tracker/supervise"
)

// verdict is an error that knows how its attempt ends.
type verdict struct {
	error
	outcome api.Outcome
	cause   api.Cause
	exit    supervise.Exit
}

func (v *verdict) Unwrap() error { return v.error }

// Fatal marks an error that no retry can help, so that it fails the job at once.
func Fatal(err error) error { return &verdict{error: err, outcome: api.Outcome_OUTCOME_FATAL} }

func timedOut(format string, args ...any) error {
	return &verdict{error: fmt.Errorf(format, args...), outcome: api.Outcome_OUTCOME_FAILED, cause: api.Cause_CAUSE_TIMEOUT}
}

// stderrError carries the end of what a program printed on stderr before the error.
type stderrError struct {
	error
	tail []byte
}

func (e *stderrError) Unwrap() error { return e.error }

func withStderr(err error, tail []byte) error {
	if err == nil || len(tail) == 0 || stderrOf(err) != nil {
		return err
	}
	return &stderrError{err, tail}
}

func stderrOf(err error) []byte {
	if carrier, ok := errors.AsType[*stderrError](err); ok {
		return carrier.tail
	}
	return nil
}

// judge turns a program's exit into an error, unless it is a success.
func (r *run) judge(p *program, exit supervise.Exit) error {
	v := &verdict{outcome: api.Outcome_OUTCOME_FAILED, exit: exit}
	switch {
	case exit.OutOfMemory:
		v.cause = api.Cause_CAUSE_MEMORY_LIMIT
		v.error = fmt.Errorf("%v was stopped for passing its memory limit of %s; raise the limit, or make it hold less",
			p, humanize.IBytes(r.policy.GetResources().GetMemoryBytes()))
	case exit.Signal != 0:
		// Even where the exit status is ignored: a program that was cut short has lost output.
		v.cause = api.Cause_CAUSE_SIGNAL
		v.error = fmt.Errorf("%v was ended by the signal %s (%v)%s", p, unix.SignalName(exit.Signal), exit.Signal, signalHint(exit.Signal))
	case exit.Status != 0 && !r.spec.GetMapReduce().GetIgnoreExitStatus():
		v.cause = api.Cause_CAUSE_EXIT_STATUS
		v.error = fmt.Errorf("%v exited with status %d%s", p, exit.Status, r.statusHint(p, exit.Status))
	default:
		return nil
	}
	return v
}

func signalHint(signal syscall.Signal) string {
	if signal == syscall.SIGKILL {
		return "; the machine may have run out of memory"
	}
	return ""
}

var shellOperators = []string{"|", "||", "&&", ">", ">>", "<", "2>&1"}

// statusHint names the common causes that a program's own words do not.
func (r *run) statusHint(p *program, status int) string {
	if at := slices.IndexFunc(p.words, func(word string) bool { return slices.Contains(shellOperators, word) }); at >= 0 {
		return fmt.Sprintf("; it ran with no shell, so %s was a plain argument: for a shell's syntax, use sh -c '...'", p.words[at])
	}
	if err := r.checkShellScript(p); err != nil {
		return "; " + err.Error()
	}
	if found, ok := r.programs.Load(p.words[0]); ok && found.(executable).viaShell && len(p.stderrTail) > 0 {
		return "; it has no #! line, so " + shell + " ran it"
	}
	if r.spec.GetMapReduce() != nil && status == 1 && len(p.stderrTail) == 0 {
		return "; if that is no error, as when grep finds no match, add -D stream.non.zero.exit.is.failure=false"
	}
	return ""
}

// fail records why the attempt did not succeed, and drops what it staged.
func (r *run) fail(ctx context.Context, err error) {
	r.result.Manifest = nil
	r.result.Clean = r.key.TakesSlot() && (r.stage == nil || r.stage.Discard() == nil)
	if code := api.CodeOf(err); ctx.Err() != nil || code == api.Refusal_MAPS_PENDING || code == api.Refusal_ATTEMPT_ENDED || errors.Is(err, supervise.ErrClosed) {
		r.result.Outcome = api.Outcome_OUTCOME_KILLED
		return
	}
	failure := &api.Failure{
		Message:    api.Text(err.Error(), api.MaxMessageTextBytes),
		Input:      api.Text(r.input, api.MaxMessageTextBytes),
		StderrTail: stderrOf(err),
	}
	r.result.Failure = failure
	if v, ok := errors.AsType[*verdict](err); ok {
		r.result.Outcome, failure.Cause = v.outcome, v.cause
		failure.ExitStatus, failure.Signal = int32(v.exit.Status), unix.SignalName(v.exit.Signal)
	} else if fetch, ok := errors.AsType[*shuffle.FetchError](err); ok {
		r.result.Outcome, r.result.Unfetchable = api.Outcome_OUTCOME_FETCH_FAILED, fetch.Maps
	} else if r.result.Outcome, failure.Cause = storage.Classify(err); isExhaustion(err) {
		r.result.Outcome = api.Outcome_OUTCOME_UNFIT
	} else if r.result.Outcome == api.Outcome_OUTCOME_FATAL && r.mayBeTolerated(err) {
		r.result.Outcome = api.Outcome_OUTCOME_FAILED
	}
	// A loss is run again unasked. After a command has run, only the user's retries may repeat it.
	if r.acted && r.result.Outcome == api.Outcome_OUTCOME_UNFIT {
		r.result.Outcome = api.Outcome_OUTCOME_FAILED
	}
}

// mayBeTolerated is true of a damaged input, say, in a job that can do without some of its tasks.
func (r *run) mayBeTolerated(err error) bool {
	return r.key.TakesSlot() && r.policy.GetToleratedFailuresPercent() > 0 && !errors.Is(err, storage.ErrChanged)
}

// isExhaustion reports whether the tracker's machine has run out of something, which is no fault of the task.
func isExhaustion(err error) bool {
	errno, _ := errors.AsType[syscall.Errno](err)
	return errno == syscall.ENOSPC || errno == syscall.EMFILE || errno == syscall.ENFILE
}
