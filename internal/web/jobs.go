package web

import (
	"context"
	"net/http"
	"strconv"
	"strings"

	"github.com/jobtracker/jobtracker/api"
)

const jobsPerPage = 50

// jobFilter is one of the choices above the list of jobs.
type jobFilter struct {
	Name   string
	states []api.JobState
}

var jobFilters = []jobFilter{
	{"running", []api.JobState{api.JobState_PREP, api.JobState_RUNNING}},
	{"succeeded", []api.JobState{api.JobState_SUCCEEDED}},
	{"failed", []api.JobState{api.JobState_FAILED}},
	{"killed", []api.JobState{api.JobState_KILLED}},
}

type jobList struct {
	*api.JobList
	Here    location
	Filters []jobFilter
}

func (d *dashboard) jobs(ctx context.Context, r *http.Request) (page, error) {
	here := location{r.URL}
	request := &api.ListJobsRequest{Limit: jobsPerPage, Search: api.Text(strings.TrimSpace(here.Get("q")), api.MaxNameBytes)}
	request.Before, _ = strconv.ParseUint(here.Get("before"), 10, 64) // Anything else starts at the newest.
	for _, filter := range jobFilters {
		if filter.Name == here.Get("state") {
			request.States = filter.states
		}
	}
	list, err := d.cluster.ListPage(ctx, request)
	return page{template: "jobs", Title: "Jobs", Section: "jobs", Live: true, Body: jobList{list, here, jobFilters}}, err
}
