package attempt

import (
	"context"
	"errors"
	"path/filepath"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/internal/storage"
	"github.com/jobtracker/jobtracker/tracker/supervise"
)

func (r *run) storage() *storage.Store { return storage.New(r.env.User().Do) }

func (r *run) output() *storage.Output {
	staging := r.assignment.GetStaging()
	if r.key.Kind == api.TaskKind_SETUP {
		staging = r.key.Number
	}
	return r.storage().Output(r.spec, r.grant.GetUid(), staging)
}

func (r *run) setUp(ctx context.Context) (err error) {
	if r.result.Splits, err = r.output().Setup(ctx, r.assignment.GetClusterSlots()); err == nil {
		r.roots.Store(r.key.Number, nil)
	}
	return err
}

// WithdrawRoots is for a job that has ended. A setup here may have made its root after the commit or abort had looked for it.
func (j *Job) WithdrawRoots(user *supervise.User) (err error) {
	for setup := range j.roots.Range {
		output := storage.New(user.Do).Output(j.grant.GetSpec(), j.grant.GetUid(), setup.(uint32))
		err = errors.Join(err, output.Withdraw(context.Background()))
	}
	return err
}

func (r *run) commit(ctx context.Context) error {
	kinds := []api.TaskKind{api.TaskKind_MAP}
	if r.spec.GetMapReduce().GetReduces() > 0 {
		kinds = append(kinds, api.TaskKind_REDUCE)
	}
	var winners []storage.Winner
	for _, kind := range kinds {
		pages, err := r.winners(ctx, kind)
		if err != nil {
			return err
		}
		for _, page := range pages {
			for i, manifest := range page.GetManifests() {
				attempt := api.AttemptKey{Job: r.key.Job, Kind: kind, Task: page.GetTasks()[i], Number: page.GetNumbers()[i]}
				winners = append(winners, storage.Winner{Attempt: attempt, Manifest: manifest})
			}
		}
	}
	return r.output().Commit(ctx, winners, r.assignment.GetSetups(), r.assignment.GetPartial())
}

func (r *run) abort(ctx context.Context) (err error) {
	r.result.Published, err = r.output().Abort(ctx, r.assignment.GetSetups())
	return err
}

func (r *run) winners(ctx context.Context, kind api.TaskKind) (pages []*api.Winners, err error) {
	for from := uint32(0); ; {
		page, err := r.env.Winners(ctx, kind, from)
		if err != nil {
			return nil, err
		}
		if pages, from = append(pages, page), page.GetNext(); from == 0 {
			return pages, nil
		}
	}
}

// openStage makes the attempt's staging folder. Only programs write side files, and only they have a working folder.
func (r *run) openStage(ctx context.Context, workDir string) (err error) {
	if workDir != "" {
		workDir = filepath.Join(workDir, ".output")
	}
	r.stage, err = r.output().Stage(ctx, r.key, workDir)
	return err
}

// finishStage makes what was staged durable.
func (r *run) finishStage() (err error) {
	if r.stage != nil {
		r.result.Manifest, err = r.stage.Finish()
	}
	return err
}
