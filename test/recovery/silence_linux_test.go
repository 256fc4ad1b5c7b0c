//go:build faults

package recovery

import (
	"slices"
	"testing"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/test/testbed"
)

// These wait out the ten seconds for which a fetch bears silence.

// The tracker never answers again, and never hangs up.
func TestReduceDoesNotWaitForAFrozenTracker(t *testing.T) {
	s := newStage(t, testbed.Options{Servers: 1, ServerSettings: shortGrace})
	j, held := s.halfDone()
	j.release(held[0])
	j.awaitWinners(mapTasks-1, 0)
	j.host(api.TaskKind_MAP, uint32(slices.Index(allMaps, held[0]))).Freeze()
	j.release(held[1])
	j.succeedsWithNoFailure()
}

func TestTrackersThatCannotReachEachOther(t *testing.T) {
	s, network := onNetwork(t, testbed.Options{Servers: 1, ServerSettings: shortGrace})
	j, held := s.halfDone()
	network.Sever(s.Trackers[0].Name, s.Trackers[1].Name)
	j.release(held...)
	j.succeedsWithNoFailure()
}
