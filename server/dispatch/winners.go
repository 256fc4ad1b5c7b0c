package dispatch

import (
	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/fsm"
)

const (
	winnersPerPage   = 20_000
	winnersPageBytes = 2 << 20
)

// Winners tells a reduce where the map outputs are, and a commit what to publish. The pages agree
// with each other, since an asker that may have seen another version of a map is killed.
func Winners(state *fsm.State, request *api.ListWinnersRequest) (*api.Winners, error) {
	asker := request.Asker.Key()
	if attempt, ok := state.Attempt(asker); !ok || !attempt.Running() {
		return nil, api.Refuse(api.Refusal_ATTEMPT_ENDED, "attempt %s is not running", asker)
	}
	job, forReduce := state.Job(asker.Job), asker.Kind == api.TaskKind_REDUCE
	if forReduce && job.Kind() != api.TaskKind_REDUCE {
		return nil, api.Refuse(api.Refusal_MAPS_PENDING, "a map is running again")
	}
	page, sources, bytes := &api.Winners{}, map[string]uint32{}, 0
	for index, task := range job.Winners(request.Kind, request.From) {
		if len(page.Tasks) == winnersPerPage || bytes >= winnersPageBytes {
			page.Next = index
			break
		}
		switch manifest, name := task.Manifest, task.Detail.GetTracker(); {
		case forReduce:
			if _, listed := sources[name]; !listed {
				sources[name] = uint32(len(page.Trackers))
				page.Trackers = append(page.Trackers, &api.Source{Name: name, Address: state.Tracker(name).GetInfo().GetAddress()})
			}
			page.Sources = append(page.Sources, sources[name])
		case len(manifest) == 0:
			continue
		default:
			page.Manifests, bytes = append(page.Manifests, []byte(manifest)), bytes+len(manifest)
		}
		page.Tasks, page.Numbers = append(page.Tasks, index), append(page.Numbers, task.Winner)
	}
	return page, nil
}
