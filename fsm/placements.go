package fsm

import (
	"maps"
	"slices"

	"github.com/jobtracker/jobtracker/api"
)

// placements finds what is on a tracker without a scan of the jobs.
type placements map[string]placement

type placement struct {
	running attemptSet
	outputs attemptSet // winning maps whose outputs reduces still need
}

type attemptSet map[api.AttemptKey]struct{}

func (p placements) on(tracker string) placement {
	found, ok := p[tracker]
	if !ok {
		found = placement{running: attemptSet{}, outputs: attemptSet{}}
		p[tracker] = found
	}
	return found
}

func sorted(set attemptSet) []api.AttemptKey {
	return slices.SortedFunc(maps.Keys(set), api.AttemptKey.Compare)
}
