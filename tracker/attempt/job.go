package attempt

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/internal/storage"
)

// Job holds what the attempts of one job share on a tracker. It is safe for concurrent use and needs no closing.
type Job struct {
	grant    *api.JobGrant
	items    itemList
	environ  arrayEnviron
	programs sync.Map // A command's first word, to its executable.
	roots    sync.Map // The numbers of the setup attempts that made a staging root here.
}

// NewJob does no I/O: whatever is wrong with the job shows in the results of its attempts.
func NewJob(grant *api.JobGrant) *Job { return &Job{grant: grant} }

// run is one attempt.
type run struct {
	*Job
	env        Env
	assignment *api.Assignment
	key        api.AttemptKey
	spec       *api.JobSpec
	policy     *api.TaskPolicy
	progress   *Progress

	input string         // The split or the item, for a failure.
	stage *storage.Stage // Nil until something may be staged.
	acted bool           // An array's command has started, and may have had its effects.
	site  *site          // Nil until a program of a map or reduce needs it.

	mu     sync.Mutex // Guards the counters and the log: a mapper and its combiner run at once.
	result *api.Result
}

// Run carries out an assignment, and returns when its programs are gone. Cancelling ctx ends it as KILLED.
// It enforces the job's time-outs, and fills in the whole result, run_us included.
func (j *Job) Run(ctx context.Context, env Env, assignment *api.Assignment, progress *Progress) *api.Result {
	began := time.Now()
	r := &run{
		Job: j, env: env, assignment: assignment, key: assignment.GetAttempt().Key(), spec: j.grant.GetSpec(), progress: progress,
		result: &api.Result{Attempt: assignment.GetAttempt(), Outcome: api.Outcome_OUTCOME_SUCCEEDED, Counters: &api.Counters{}},
	}
	if r.policy = r.spec.GetMap(); r.key.Kind == api.TaskKind_REDUCE {
		r.policy = r.spec.GetReduce()
	}
	progress.enter(api.Progress_STARTING, 0)
	if err := r.dispatch(ctx); err != nil {
		r.fail(ctx, err)
	}
	r.result.RunUs = time.Since(began).Microseconds()
	return r.result
}

func (r *run) dispatch(ctx context.Context) error {
	switch {
	case r.key.IsCleanup():
		return r.output().Cleanup(ctx, r.key.Run())
	case r.key.Kind == api.TaskKind_SETUP:
		return r.setUp(ctx)
	case r.key.Kind == api.TaskKind_COMMIT:
		return r.commit(ctx)
	case r.key.Kind == api.TaskKind_ABORT:
		return r.abort(ctx)
	case r.spec.GetArray() != nil:
		return r.timed(ctx, r.runItem)
	case r.key.Kind == api.TaskKind_MAP:
		return r.debug(ctx, r.timed(ctx, r.runMap))
	case r.key.Kind == api.TaskKind_REDUCE:
		return r.debug(ctx, r.timed(ctx, r.runReduce))
	}
	return Fatal(fmt.Errorf("this tracker does not know attempts of kind %v; upgrade it", r.key.Kind))
}

// timed does the user's work within the run time-out.
func (r *run) timed(ctx context.Context, work func(context.Context) error) error {
	limit := time.Duration(r.policy.GetRunTimeoutMs()) * time.Millisecond
	if limit <= 0 {
		return work(ctx)
	}
	ctx, cancel := context.WithTimeoutCause(ctx, limit,
		timedOut("it was stopped at its time-out of %v; if it needs longer, raise --timeout", limit))
	defer cancel()
	err := work(ctx)
	if err != nil && ctx.Err() != nil {
		return withStderr(context.Cause(ctx), stderrOf(err))
	}
	return err
}
