package tracker

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime/debug"
	"sync"
	"time"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/internal/locate"
	"github.com/jobtracker/jobtracker/tracker/attempt"
	"github.com/jobtracker/jobtracker/tracker/ledger"
	"github.com/jobtracker/jobtracker/tracker/logs"
	"github.com/jobtracker/jobtracker/tracker/shuffle"
	"github.com/jobtracker/jobtracker/tracker/supervise"
	"github.com/jobtracker/jobtracker/tracker/workspace"
)

// run is a started attempt, and its attempt.Env.
type run struct {
	*job
	key        api.AttemptKey
	assignment *api.Assignment
	named      map[string][]int
	ctx        context.Context
	cancel     context.CancelFunc
	began      time.Time
	progress   attempt.Progress
	logs       *logs.Attempt

	mu        sync.Mutex
	workDir   string
	processes []*supervise.Process
}

func (t *Tracker) newRun(action ledger.Action) *run {
	r := &run{
		job: t.jobOf(action.Job), key: action.Assignment.Attempt.Key(),
		assignment: action.Assignment, named: action.Named, began: time.Now(),
	}
	r.ctx, r.cancel = context.WithCancel(context.Background())
	r.logs = t.logs.Begin(logs.ID{JobUID: action.Job.Uid, Attempt: r.key})
	return r
}

func (r *run) execute() (result *api.Result) {
	defer r.release()
	defer func() {
		if fault := recover(); fault != nil { // One bad job fails only itself.
			r.tracker.log.Error("an attempt panicked", "attempt", r.grant.Id.AttemptName(r.key), "panic", fault, "stack", string(debug.Stack()))
			result = r.failure(api.Outcome_OUTCOME_FAILED, fmt.Errorf("a bug in jobtracker; the tracker's log has the details: %v", fault))
		}
	}()
	if r.refusal != nil {
		result = r.failure(api.Outcome_OUTCOME_UNFIT, r.refusal)
		result.Clean = true
		return result
	}
	if r.after != nil {
		<-r.after
	}
	return r.attempts.Run(r.ctx, r, r.assignment, &r.progress)
}

func (r *run) failure(outcome api.Outcome, err error) *api.Result {
	return &api.Result{
		Attempt: r.assignment.Attempt, Outcome: outcome, RunUs: time.Since(r.began).Microseconds(),
		Failure: &api.Failure{Message: api.Text(err.Error(), api.MaxMessageTextBytes)},
	}
}

func (r *run) release() {
	r.cancel()
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, process := range r.processes {
		process.Close()
	}
	r.logs.End()
	if dir := r.workDir; dir != "" && !r.workspace.Reuse(dir) {
		r.tracker.work.Go(func() { r.tracker.remove(dir) })
	}
}

func (r *run) snapshot() *api.Progress {
	progress := r.progress.Snapshot()
	progress.Attempt, progress.RunUs = r.assignment.Attempt, time.Since(r.began).Microseconds()
	progress.Phase = max(progress.Phase, api.Progress_STARTING)
	return progress
}

func (r *run) request() *api.Resources { return ledger.Request(r.grant.Spec, r.key.Kind) }

func (r *run) WorkDir(ctx context.Context) (dir string, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.workDir == "" {
		r.workDir, err = r.workspace.Take(ctx)
	}
	if errors.Is(err, workspace.ErrBadArchive) || errors.Is(err, workspace.ErrTooLarge) {
		err = attempt.Fatal(err)
	}
	return r.workDir, err
}

func (r *run) Start(command supervise.Command) (*supervise.Process, error) {
	command.User, command.MemoryBytes = r.user, r.request().GetMemoryBytes()
	process, err := r.tracker.supervisor.Start(command)
	if err == nil {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.processes = append(r.processes, process)
	}
	return process, err
}

func (r *run) Environ() []string {
	return withResources(r.environ, r.tracker.config.Settings.Resources, r.named)
}

func (r *run) User() *supervise.User { return r.user }

func (r *run) Log(which api.LogStream) io.Writer { return r.logs.Writer(which) }

// Shuffle gives the attempt its slots' share of the sort memory.
func (r *run) Shuffle() (store *shuffle.Store, memoryBytes int64) {
	t := r.tracker
	return t.shuffle, int64(t.config.Settings.SortMemory) / int64(t.info.Capacity.Slots) * int64(max(r.request().GetSlots(), 1))
}

func (r *run) Winners(ctx context.Context, kind api.TaskKind, from uint32) (winners *api.Winners, err error) {
	request := &api.ListWinnersRequest{Asker: r.assignment.Attempt, Kind: kind, From: from}
	err = r.tracker.locator.Call(ctx, func(ctx context.Context, server locate.Server) (err error) {
		winners, err = api.NewTrackersClient(server.Conn).ListWinners(ctx, request)
		return err
	})
	return winners, err
}
