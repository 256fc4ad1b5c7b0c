//go:build faults

package recovery

import (
	"context"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/client"
	"github.com/jobtracker/jobtracker/test/testbed"
)

// machine is an ext4 file system in a file. That file holds what the kernel has written to the device, and
// nothing of what is only in the page cache, so a copy of it is what a power cut leaves. It needs root.
type machine struct {
	t          *testing.T
	image, dir string
}

func (m machine) run(command ...string) {
	m.t.Helper()
	if said, err := exec.Command(command[0], command[1:]...).CombinedOutput(); err != nil {
		m.t.Fatalf("%v: %v\n%s", command, err, said)
	}
}

// mount asks for no journal commit but those that an fsync forces.
func (m machine) mount() { m.run("mount", "-o", "loop,commit=600,noauto_da_alloc", m.image, m.dir) }

func (m machine) unmount() { m.run("umount", "--lazy", m.dir) }

// cutPower cuts it for the servers, the trackers and the jobs' storage at once.
func (m machine) cutPower(s *stage) {
	nodes := slices.Concat(s.Servers, s.Trackers)
	for _, node := range nodes {
		node.Freeze()
	}
	for _, node := range nodes {
		node.Kill()
	}
	m.run("cp", "--sparse=always", m.image, m.image+".cut")
	m.unmount()
	m.run("mv", m.image+".cut", m.image)
	m.mount()
}

func TestPowerCutOfEverything(t *testing.T) {
	t.Parallel()
	m := machine{t, filepath.Join(t.TempDir(), "ext4"), t.TempDir()}
	m.run("mkfs.ext4", "-q", m.image, "512M")
	m.mount()
	t.Cleanup(m.unmount)
	cluster, err := testbed.New(testbed.Options{Dir: m.dir, ServerSettings: "snapshot_bytes: 64KiB", TrackerSettings: "min_free_disk: 0"})
	s := owning(t, cluster, err)
	var acknowledged []*api.JobID
	for round := range 5 {
		// What the test itself writes must last. What the nodes write later is theirs to sync.
		finished, unfinished := s.newJob(), s.newJob(allMaps[0])
		folder, err := unix.Open(m.dir, unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
		s.check(err)
		s.check(unix.Syncfs(folder))
		s.check(unix.Close(folder))
		s.check(s.Start())

		unfinished.submit(0).awaitWinners(mapTasks-1, 0)
		stop := s.keepSubmitting()
		finished.submit(round % 2 * 2).ends(api.JobState_SUCCEEDED)
		m.cutPower(s)
		acknowledged = append(acknowledged, stop()...)

		finished.checkOutput()
		s.check(s.Start())
		finished.ends(api.JobState_SUCCEEDED)
		unfinished.release(allMaps[0])
		if status := unfinished.succeedsWithNoFailure(); status.Maps.LaunchedAttempts != mapTasks+1 {
			t.Fatalf("only the running map should have run again:\n%s", s.do("job", "history", status.Id.Name()))
		}
	}
	if len(acknowledged) == 0 {
		t.Fatal("no submission came near a cut")
	}
	for _, id := range acknowledged {
		if status, err := s.Client.Wait(s.ctx, id); status.GetState() != api.JobState_SUCCEEDED {
			t.Fatalf("%s was acknowledged, and is now %v, %v", id.Name(), status, err)
		}
	}
}

// keepSubmitting submits one small job after another. Stop returns those that were acknowledged.
func (s *stage) keepSubmitting() (stop func() []*api.JobID) {
	ctx, cancel := context.WithCancel(s.ctx)
	done := make(chan []*api.JobID, 1)
	go func() {
		var ids []*api.JobID
		job := client.Job{Spec: &api.JobSpec{Work: &api.JobSpec_Array{Array: &api.Array{Command: []string{"true"}, Count: 1}}}}
		for id, err := s.Client.Submit(ctx, job); err == nil; id, err = s.Client.Submit(ctx, job) {
			ids = append(ids, id)
		}
		done <- ids
	}()
	return func() []*api.JobID {
		cancel()
		return <-done
	}
}
