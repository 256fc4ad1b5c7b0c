package web

import (
	"cmp"
	"context"
	"net/http"
	"slices"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/internal/web/timeline"
)

type attemptList struct {
	jobHeading
	Attempts []timeline.Attempt
	Pager    pager
	Choices  []choice
}

// choice is a parameter of the query, and the values that it may take.
type choice struct {
	Name   string
	Values []string
}

func (d *dashboard) attempts(ctx context.Context, r *http.Request) (page, error) {
	job, err := d.fetchJob(ctx, r, &api.GetJobRequest{})
	if err != nil {
		return page{}, err
	}
	view := attemptList{jobHeading: d.heading(r, job.Status, "attempts")}
	here := view.Here
	filter := timeline.Filter{Outcome: timeline.Outcome(here.Get("outcome")), Kind: here.Get("kind"), Tracker: here.Get("tracker")}
	view.Read, err = d.histories.read(ctx, job.Status, func(table *timeline.Table, asOfUs int64) {
		attempts, total := table.List(filter, here.skipped(), rowsPerPage, asOfUs)
		view.Attempts, view.Pager = attempts, here.pager(total)
		view.Choices = []choice{
			{"outcome", []string{"running", "succeeded", "failed", "killed", "lost", "recalled"}},
			{"kind", []string{"map", "reduce", "backup", "cleanup", "setup", "commit", "abort"}},
			{"tracker", table.Trackers()},
		}
	})
	return view.page("attempts", view), err
}

type attemptPage struct {
	jobHeading
	Attempt  *timeline.Attempt  // Nil until the history has been read that far.
	Siblings []timeline.Attempt // All those of its task.
	Progress *api.Progress
	Result   *api.Result
	Groups   []counterGroup
	Logs     []excerpt
}

// HasStderr is false once the tracker has dropped the log or is gone, and only the history has its last lines.
func (p attemptPage) HasStderr() bool { return len(p.Logs) > 0 && len(p.Logs[0].Text) > 0 }

func (d *dashboard) attempt(ctx context.Context, r *http.Request) (page, error) {
	id, key, err := api.ParseAttemptID(r.PathValue("attempt"))
	if err != nil {
		return page{}, err
	}
	job, err := d.cluster.Job(ctx, &api.GetJobRequest{Id: id, WithAttempts: true})
	if err != nil {
		return page{}, err
	}
	view := attemptPage{jobHeading: d.heading(r, job.Status, "attempts")}
	view.Read, err = d.histories.read(ctx, job.Status, func(table *timeline.Table, asOfUs int64) {
		view.Siblings, _ = table.List(timeline.Filter{Task: &key}, 0, table.Len(), asOfUs)
	})
	if i := slices.IndexFunc(view.Siblings, func(a timeline.Attempt) bool { return a.Key == key }); i >= 0 {
		view.Attempt = &view.Siblings[i]
		err = d.detail(ctx, &view, job)
	} else if view.Read == 1 {
		err = cmp.Or(err, error(api.Refuse(api.Refusal_NOT_FOUND, "%s has no attempt %s", id.Name(), key)))
	}
	p := view.page("attempt", view)
	p.Title = id.AttemptName(key)
	return p, err
}

// detail adds what the table of attempts does not keep.
func (d *dashboard) detail(ctx context.Context, view *attemptPage, job *api.Job) error {
	attempt := view.Attempt
	for _, running := range job.Attempts {
		if running.Id.Key() == attempt.Key {
			view.Progress = running.Progress
		}
	}
	if attempt.Outcome != timeline.Running {
		history, err := d.cluster.HistoryPage(ctx, &api.GetHistoryRequest{Id: view.Id, From: attempt.Event})
		if err != nil {
			return err
		}
		if len(history.Events) > 0 {
			view.Result = history.Events[0].Result
		}
		view.Groups = counterGroups(&api.JobStatus{Counters: view.Result.GetCounters(), Array: true}) // An array's zeros are left out.
	}
	if view.Mine && attempt.Key.TakesSlot() {
		view.Logs = d.excerpts(ctx, job, attempt, view.Result)
	}
	return nil
}
