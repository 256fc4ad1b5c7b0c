package recovery

import (
	"errors"
	"flag"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/test/testbed"
)

var useTmpfs = flag.Bool("tmpfs", false, "fill real file systems, in place of a limit on the size of files; give go test -exec 'unshare -rm' too")

// disk is a folder in which nodes can be made to run out of room.
type disk interface {
	fill(writers ...*testbed.Node) (free func())
}

func (s *stage) newDisk(path string) disk {
	if *useTmpfs {
		return s.mount(path)
	}
	return sizeLimit{s}
}

// room is what a full disk has left: enough for a node's own log, and too little for a task's output.
const room = 32 << 10

type sizeLimit struct{ *stage }

func (d sizeLimit) fill(writers ...*testbed.Node) func() {
	set := func(limit uint64) {
		for _, node := range writers {
			if node.Running() {
				d.check(unix.Prlimit(node.Process().PID(), unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: limit, Max: unix.RLIM_INFINITY}, nil))
			}
		}
	}
	set(room)
	return func() { set(unix.RLIM_INFINITY) }
}

type tmpfs struct {
	*stage
	path string
}

func (s *stage) mount(path string) tmpfs {
	s.check(os.MkdirAll(path, 0o755))
	s.check(unix.Mount("none", path, "tmpfs", 0, "size=32m"))
	s.t.Cleanup(func() { s.check(unix.Unmount(path, unix.MNT_DETACH)) })
	return tmpfs{s, path}
}

func (d tmpfs) fill(...*testbed.Node) func() {
	ballast := filepath.Join(d.path, "ballast")
	if err := os.WriteFile(ballast, make([]byte, 33<<20), 0o600); !errors.Is(err, syscall.ENOSPC) {
		d.t.Fatalf("the disk did not fill: %v", err)
	}
	return func() { d.check(os.Remove(ballast)) }
}

func TestFullDiskStopsOneServerAndLosesNothing(t *testing.T) {
	s := unstarted(t, testbed.Options{Trackers: 1})
	victim := s.Servers[0]
	disk := s.newDisk(victim.DataDir)
	s.check(s.Start())
	s.lead(victim)
	var checks []func()
	free := disk.fill(victim)
	for victim.Running() && s.ctx.Err() == nil {
		// The environment is there to take room in the log.
		s.do("run", "--env", "BULK="+strings.Repeat("x", 100<<10), "--", "true")
		checks = append(checks, s.remember())
	}
	s.givesUp(victim, "free or mend the disk")
	free()
	s.check(s.Start())
	s.lead(victim)
	for _, stillKnown := range checks {
		stillKnown()
	}
}

// With no reserve, the tracker has no warning, and its writes fail.
func TestFullTrackerLeavesTheWorkToOthers(t *testing.T) {
	s := unstarted(t, testbed.Options{Servers: 1, TrackerSettings: "min_free_disk: 0"})
	disk := s.newDisk(s.Trackers[0].DataDir)
	s.check(s.Start())
	j := s.newJob(allMaps...).submit(2)
	j.awaitStarts(mapTasks)
	free := disk.fill(s.Trackers[0])
	j.release(allMaps...)
	if status := j.succeedsWithNoFailure(); status.Maps.LostAttempts < 2 {
		t.Fatalf("no attempt met the full disk:\n%s", s.do("job", "history", j.id.Name()))
	}
	free()
	s.Trackers[1].Stop()
	s.newJob().submit(2).succeedsWithNoFailure()
}

func TestFullOutputDiskFailsTheJobByName(t *testing.T) {
	s := newStage(t, testbed.Options{Servers: 1})
	j := s.newJob(allMaps...)
	disk := s.newDisk(j.file("results"))
	j.submit(0).awaitStarts(mapTasks)
	disk.fill(s.Trackers...)
	j.release(allMaps...)
	failure := j.ends(api.JobState_FAILED).Failure.String()
	if !strings.Contains(failure, syscall.ENOSPC.Error()) && !strings.Contains(failure, syscall.EFBIG.Error()) {
		t.Fatalf("the failure does not name its cause: %s", failure)
	}
}
