package web

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/internal/report"
	"github.com/jobtracker/jobtracker/internal/web/timeline"
)

const (
	runningShown  = 10
	failuresShown = 5
)

var priorities = []api.Priority{api.Priority_VERY_HIGH, api.Priority_HIGH, api.Priority_NORMAL, api.Priority_LOW, api.Priority_VERY_LOW}

// jobHeading is what all of a job's pages share.
type jobHeading struct {
	*api.JobStatus
	Here location
	Tab  string
	// Mine says that the user may change the job and read its logs. The servers decide; this only hides buttons.
	Mine bool
	Read float64 // How much of its history the page has seen, from 0 to 1.
}

func (d *dashboard) heading(r *http.Request, status *api.JobStatus, tab string) jobHeading {
	return jobHeading{status, location{r.URL}, tab, d.cluster.IsAdmin() || d.cluster.User() == status.User, 1}
}

// Changeable says whether a kill or a new priority could still matter.
func (h jobHeading) Changeable() bool { return h.Mine && h.Phase < api.JobPhase_PHASE_COMMIT }

// Priorities runs from the highest to the lowest.
func (jobHeading) Priorities() []api.Priority { return priorities }

func (h jobHeading) page(template string, body any) page {
	return page{template: template, Title: cmp.Or(h.Name, h.Id.Name()), Section: "jobs", Live: !h.State.Ended() || h.Read < 1, Body: body}
}

func (d *dashboard) fetchJob(ctx context.Context, r *http.Request, request *api.GetJobRequest) (job *api.Job, err error) {
	if request.Id, err = api.ParseJobID(r.PathValue("job")); err != nil {
		return nil, err
	}
	return d.cluster.Job(ctx, request)
}

type jobPage struct {
	jobHeading
	Stages   []stage
	Chart    timeline.Chart
	Skews    []timeline.Skew
	Running  []runningAttempt
	Failures []timeline.Attempt // The first few, if the job's own failure does not speak for them all.
	Failed   int
	Groups   []counterGroup
}

func (d *dashboard) job(ctx context.Context, r *http.Request) (page, error) {
	job, err := d.fetchJob(ctx, r, &api.GetJobRequest{WithAttempts: true})
	if err != nil {
		return page{}, err
	}
	cluster, err := d.cluster.Cluster(ctx)
	if err != nil {
		return page{}, err
	}
	status := job.Status
	view := jobPage{jobHeading: d.heading(r, status, "overview"), Stages: stages(status), Groups: counterGroups(status), Running: longestRunning(job)}
	from, _ := time.ParseDuration(view.Here.Get("from")) // Anything else shows the whole job.
	to, _ := time.ParseDuration(view.Here.Get("to"))
	window := timeline.NewWindow(status.SubmittedUs, cmp.Or(status.EndedUs, nowUs()), from, to)
	view.Read, err = d.histories.read(ctx, status, func(table *timeline.Table, asOfUs int64) {
		view.Chart, view.Skews = table.Chart(window, cluster.Elections, asOfUs), table.Skews(asOfUs)
		view.Failures, view.Failed = table.List(timeline.Filter{Outcome: timeline.Failed}, 0, failuresShown, asOfUs)
	})
	if view.Failed == 1 && status.Failure.GetAttempt() != nil {
		view.Failures = nil
	}
	return view.page("job", view), err
}

// Verdict is the job's reason for failing, less the cause that is shown under it.
func (p jobPage) Verdict() string {
	cause := p.Failure.GetFailure().GetMessage()
	if reason := strings.TrimSuffix(p.Failure.GetReason(), ": "+cause); reason != "" && reason != cause {
		return reason
	}
	return "the job did not succeed"
}

// stage is a job's maps or its reduces. The ends of its bar's parts are percentages.
type stage struct {
	Name, Kind string
	*api.TaskCounts
	SucceededEnd, FailedEnd, RunningEnd float64
}

func stages(status *api.JobStatus) (list []stage) {
	add := func(name, kind string, counts *api.TaskCounts) {
		if total := float64(counts.GetTotal()); total > 0 {
			succeeded, failed, running := float64(counts.Succeeded), float64(counts.Failed), float64(counts.Running)
			list = append(list, stage{name, kind, counts, 100 * succeeded / total, 100 * (succeeded + failed) / total, 100 * (succeeded + failed + running) / total})
		}
	}
	if status.Array {
		add("Tasks", "map", status.Maps)
	} else {
		add("Maps", "map", status.Maps)
		add("Reduces", "reduce", status.Reduces)
	}
	return list
}

type runningAttempt struct {
	*api.RunningAttempt
	Name string
}

// Time is as its tracker last told it.
func (a runningAttempt) Time() time.Duration {
	return time.Duration(a.Progress.GetRunUs()) * time.Microsecond
}

func longestRunning(job *api.Job) (list []runningAttempt) {
	slices.SortFunc(job.Attempts, func(a, b *api.RunningAttempt) int {
		return cmp.Or(cmp.Compare(a.LaunchedUs, b.LaunchedUs), a.Id.Key().Compare(b.Id.Key()))
	})
	for _, attempt := range job.Attempts[:min(len(job.Attempts), runningShown)] {
		list = append(list, runningAttempt{attempt, job.Status.Id.AttemptName(attempt.Id.Key())})
	}
	return list
}

type counterGroup struct {
	Name     string
	Counters []report.Counter
}

func counterGroups(status *api.JobStatus) (groups []counterGroup) {
	for _, counter := range report.Counters(status) {
		if len(groups) == 0 || groups[len(groups)-1].Name != counter.Group {
			groups = append(groups, counterGroup{Name: counter.Group})
		}
		last := &groups[len(groups)-1]
		last.Counters = append(last.Counters, counter)
	}
	return groups
}
