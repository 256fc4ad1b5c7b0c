package recovery

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/test/testbed"
	"github.com/jobtracker/jobtracker/test/testbed/partition"
)

func onNetwork(t *testing.T, options testbed.Options) (*stage, *partition.Network) {
	t.Parallel()
	network := partition.New()
	t.Cleanup(network.Close)
	cluster, err := network.Start(options)
	return owning(t, cluster, err), network
}

// An order is delayed on its way to a tracker, which then freezes. Another tracker ends the job, and a later job
// writes to the same output. Only then does the first tracker wake, and get its order.
func TestZombieChangesNothing(t *testing.T) {
	t.Parallel()
	for _, kind := range []api.TaskKind{api.TaskKind_SETUP, api.TaskKind_MAP, api.TaskKind_COMMIT, api.TaskKind_ABORT} {
		t.Run(kind.String(), func(t *testing.T) {
			s, network := onNetwork(t, testbed.Options{Servers: 1, Trackers: 1, Slots: mapTasks, ServerSettings: shortGrace})
			zombie, j, want := s.Trackers[0], s.newJob(allMaps[0]), api.JobState_SUCCEEDED
			if kind != api.TaskKind_SETUP {
				j.submit(0).awaitWinners(mapTasks-1, 0)
			}
			network.Cut(partition.Anyone, zombie.Name)
			switch kind {
			case api.TaskKind_SETUP:
				j.submit(0)
			case api.TaskKind_COMMIT:
				j.release(allMaps[0])
			case api.TaskKind_ABORT:
				want = api.JobState_KILLED
				s.check(s.Client.Kill(s.ctx, j.id))
			}
			j.host(kind, 0)
			zombie.Freeze()
			if kind != api.TaskKind_COMMIT {
				j.release(allMaps[0])
			}
			_, err := s.NewTracker("heir", mapTasks)
			s.check(err)
			s.check(s.Trackers[1].Start())
			j.ends(want)

			later := s.newJob()
			later.output = j.output
			s.check(os.RemoveAll(j.output))
			later.submit(0).succeedsAtNoCost()
			network.Heal()
			zombie.Thaw()
			s.awaitHealth(zombie, api.TrackerStatus_HEALTHY)
			zombie.Stop()
			later.checkOutput()
			if left, _ := filepath.Glob(j.file("results/*")); len(left) != 1 {
				t.Fatalf("beside the output lie %s", strings.Join(left, ", "))
			}
		})
	}
}
