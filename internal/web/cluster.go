package web

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/internal/report"
	"github.com/jobtracker/jobtracker/internal/web/timeline"
)

// How much of each list the overview shows.
const (
	overviewJobs      = 10
	overviewTrackers  = 12
	overviewElections = 5
)

type overview struct {
	*api.Cluster
	Live, Ended   *api.JobList
	SomeTrackers  []*api.TrackerStatus
	LastElections []*api.Election
	Shares        []report.Queue

	ServersUp, HealthyTrackers int
	Slots, UsedSlots           uint32
	PendingTasks               uint64
}

func (d *dashboard) overview(ctx context.Context, _ *http.Request) (page, error) {
	cluster, err := d.cluster.Cluster(ctx)
	if err != nil {
		return page{}, err
	}
	view := summarize(cluster)
	if cluster.Leader != "" {
		list := func(states ...api.JobState) (*api.JobList, error) {
			return d.cluster.ListPage(ctx, &api.ListJobsRequest{Limit: overviewJobs, States: states})
		}
		if view.Live, err = list(api.JobState_PREP, api.JobState_RUNNING); err != nil {
			return page{}, err
		}
		view.Ended, err = list(api.JobState_SUCCEEDED, api.JobState_FAILED, api.JobState_KILLED)
	}
	return page{template: "overview", Title: "Cluster", Section: "cluster", Live: true, Body: view}, err
}

func summarize(cluster *api.Cluster) overview {
	view := overview{Cluster: cluster, Shares: report.ClusterOf(&api.Cluster{Queues: cluster.Queues}).Queues}
	slices.SortFunc(cluster.Servers, func(a, b *api.ServerStatus) int { return timeline.CompareNames(a.Address, b.Address) })
	for _, server := range cluster.Servers {
		if server.Role != api.ServerStatus_UNREACHABLE {
			view.ServersUp++
		}
	}
	for _, tracker := range cluster.Trackers {
		if tracker.Health == api.TrackerStatus_HEALTHY {
			view.HealthyTrackers++
		}
		if tracker.Health != api.TrackerStatus_LOST {
			view.Slots += tracker.Info.GetCapacity().GetSlots()
			view.UsedSlots += busySlots(tracker)
		}
	}
	for _, queue := range cluster.Queues {
		view.PendingTasks += queue.PendingTasks
	}
	view.SomeTrackers = troubledFirst(cluster.Trackers)[:min(len(cluster.Trackers), overviewTrackers)]
	slices.SortFunc(cluster.Elections, func(a, b *api.Election) int { return cmp.Compare(b.Term, a.Term) })
	view.LastElections = cluster.Elections[:min(len(cluster.Elections), overviewElections)]
	return view
}

// busySlots leaves out the short tasks that wait on the tracker for a slot.
func busySlots(tracker *api.TrackerStatus) uint32 {
	return min(tracker.Used.GetSlots(), tracker.Info.GetCapacity().GetSlots())
}

func troubledFirst(trackers []*api.TrackerStatus) []*api.TrackerStatus {
	slices.SortFunc(trackers, func(a, b *api.TrackerStatus) int {
		return cmp.Or(cmp.Compare(min(b.Health, 1), min(a.Health, 1)), timeline.CompareNames(a.Info.GetName(), b.Info.GetName()))
	})
	return trackers
}

type trackerList struct {
	Here     location
	Trackers []*api.TrackerStatus
	Pager    pager
}

func (d *dashboard) trackers(ctx context.Context, r *http.Request) (page, error) {
	cluster, err := d.cluster.Cluster(ctx)
	if err != nil {
		return page{}, err
	}
	if cluster.Leader == "" {
		return page{}, api.Refuse(api.Refusal_NO_LEADER, "only a leader knows the trackers, and there is none")
	}
	here := location{r.URL}
	search := strings.ToLower(strings.TrimSpace(here.Get("q")))
	found := troubledFirst(slices.DeleteFunc(cluster.Trackers, func(t *api.TrackerStatus) bool {
		about := append([]string{t.Info.GetName(), t.Info.GetAddress(), words(t.Health)}, t.Info.GetLabels()...)
		return !strings.Contains(strings.ToLower(strings.Join(about, "\n")), search)
	}))
	pager := here.pager(len(found))
	view := trackerList{here, found[min(here.skipped(), len(found)):pager.To], pager}
	return page{template: "trackers", Title: "Trackers", Section: "trackers", Live: true, Body: view}, nil
}
