package recovery

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/test/testbed"
)

// halfDone returns a job of which each of two trackers holds one map's output, and runs another map.
func (s *stage) halfDone() (j *job, held []string) {
	j = s.newJob(allMaps...).submit(2)
	j.awaitStarts(mapTasks)
	released := map[*testbed.Node]bool{}
	for i, task := range allMaps {
		if tracker := j.host(api.TaskKind_MAP, uint32(i)); released[tracker] {
			held = append(held, task)
		} else {
			released[tracker] = true
			j.release(task)
		}
	}
	j.awaitWinners(2, 0)
	return j, held
}

func TestTrackerLossCostsOnlyItsOwnWork(t *testing.T) {
	t.Parallel()
	// With an hour's grace, only a tracker's own word can end the wait for it.
	const longGrace = "tracker_grace: 1h"
	for name, c := range map[string]struct {
		settings string
		befall   func(*stage, *testbed.Node)
	}{
		"killed":    {shortGrace, func(_ *stage, n *testbed.Node) { n.Kill() }},
		"stopped":   {longGrace, func(_ *stage, n *testbed.Node) { n.Stop() }},
		"restarted": {longGrace, func(s *stage, n *testbed.Node) { s.check(n.Restart()) }},
		"wiped":     {shortGrace, func(s *stage, n *testbed.Node) { s.wipe(n); s.check(n.Start()) }},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStage(t, testbed.Options{Servers: 1, ServerSettings: c.settings})
			j, held := s.halfDone()
			c.befall(s, s.Trackers[0])
			j.release(held...)
			status := j.succeedsWithNoFailure()
			if lost := j.events(api.Event_MAP_OUTPUT_LOST); len(lost) != 1 || status.Maps.LostAttempts != 1 || status.Maps.LaunchedAttempts != mapTasks+2 {
				t.Fatalf("want one output and one attempt lost, and two maps run again:\n%s", s.do("job", "history", j.id.Name()))
			}
			s.check(s.Start())
		})
	}
}

func TestBadMapOutputIsMadeAgain(t *testing.T) {
	s := newStage(t, testbed.Options{Servers: 1})
	for name, spoil := range map[string]func(file *os.File, size int64) error{
		"one byte changed": func(file *os.File, size int64) error { _, err := file.WriteAt([]byte{0xff}, size/3); return err },
		"cut short":        func(file *os.File, size int64) error { return file.Truncate(size / 2) },
		"removed":          func(file *os.File, _ int64) error { return os.Remove(file.Name()) },
	} {
		j, held := s.halfDone()
		files, err := filepath.Glob(filepath.Join(s.Dir, "tracker-*", "shuffle", fmt.Sprint(j.id.Seq, "_*")))
		if s.check(err); len(files) != 2 {
			t.Fatalf("%s: the trackers hold %v; want two map outputs", name, files)
		}
		for _, path := range files {
			file, err := os.OpenFile(path, os.O_WRONLY, 0)
			s.check(err)
			s.check(spoil(file, int64(len(s.read(path)))))
			s.check(file.Close())
		}
		j.release(held...)
		if j.succeedsWithNoFailure(); len(j.events(api.Event_MAP_OUTPUT_LOST)) != 2 {
			t.Fatalf("%s: want both maps run again:\n%s", name, s.do("job", "history", j.id.Name()))
		}
	}
}

func TestRandomMapperRunsAgainAfterReducesHaveWon(t *testing.T) {
	s := newStage(t, testbed.Options{Servers: 1})
	j := s.newJob(append([]string{"r_000003"}, allMaps...)...).submit(4)
	j.awaitStarts(mapTasks)
	j.release(allMaps...)
	j.awaitWinners(mapTasks, 3)
	s.check(j.host(api.TaskKind_REDUCE, 3).Restart())
	j.release("r_000003")
	if j.succeedsWithNoFailure(); len(j.events(api.Event_REDUCE_VOIDED)) != 3 {
		t.Fatalf("want the three winners voided:\n%s", s.do("job", "history", j.id.Name()))
	}
}

func TestSecondTrackerOfANameIsTurnedAway(t *testing.T) {
	s := newStage(t, testbed.Options{Servers: 1})
	j, held := s.halfDone()
	first := s.Trackers[0]
	twin, err := s.NewNode("twin")
	s.check(err)
	twin.Args = []string{"tracker", "--config", first.Config, "--data-dir", twin.DataDir, "--name", first.Name, "--listen", twin.Listen}
	s.check(twin.Start())
	s.givesUp(twin, `a tracker named "tracker-1" is already running`)
	j.release(held...)
	j.succeedsAtNoCost()

	// A copy of the folder, as a cloned machine has, counts as a restart, and the older process makes way.
	s.wipe(twin)
	s.check(os.MkdirAll(twin.DataDir, 0o700))
	for _, name := range []string{"FORMAT", "IDENTITY"} { // The job's files are being removed just now.
		content, err := os.ReadFile(filepath.Join(first.DataDir, name))
		s.check(err)
		s.check(os.WriteFile(filepath.Join(twin.DataDir, name), content, 0o600))
	}
	s.check(twin.Start())
	s.givesUp(first, "not a copy")
	s.newJob().submit(2).succeedsAtNoCost()
}

func TestDrainedTrackerStopsAtNoCost(t *testing.T) {
	s := newStage(t, testbed.Options{Servers: 1})
	j, held := s.halfDone()
	tracker := s.Trackers[0]
	s.refused("nobody", "cluster", "drain", "nobody")
	s.do("cluster", "drain", tracker.Name)
	s.awaitHealth(tracker, api.TrackerStatus_DRAINING)
	j.release(held...)
	s.do("cluster", "drain", "--wait", tracker.Name)
	tracker.Stop()
	j.succeedsAtNoCost()

	s.check(s.Start())
	s.awaitHealth(tracker, api.TrackerStatus_DRAINED)
	j = s.newJob().submit(2)
	j.succeedsAtNoCost()
	if slices.ContainsFunc(j.events(api.Event_ATTEMPT_LAUNCHED), func(e *api.Event) bool { return e.Tracker == tracker.Name }) {
		t.Fatal("a drained tracker was given work")
	}
	s.do("cluster", "drain", "--undo", tracker.Name)
	s.newJob(allMaps...).submit(0).awaitStarts(mapTasks)
}

// Each kill comes later than the last, from before the last task's end until after the commit.
func TestKillThatRacesACommit(t *testing.T) {
	s := newStage(t, testbed.Options{Servers: 1, ServerArgs: []string{"--fsync-delay", "3ms"}})
	for delay, tooLate := time.Duration(0), false; !tooLate; delay += 4*time.Millisecond + delay/4 {
		j := s.newJob(allMaps[0]).submit(0)
		j.awaitWinners(mapTasks-1, 0)
		if delay > 0 {
			j.release(allMaps[0])
			time.Sleep(delay)
		}
		err := s.Client.Kill(s.ctx, j.id)
		if tooLate = api.CodeOf(err) == api.Refusal_CONFLICT; tooLate {
			j.succeedsAtNoCost()
		} else {
			s.check(err)
			j.ends(api.JobState_KILLED)
		}
	}
}
