package ops

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/test/testbed"
)

// jobFiles lists what a tracker holds beyond its own marks.
func jobFiles(tracker *testbed.Node) (files []string) {
	_ = fs.WalkDir(os.DirFS(tracker.DataDir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && strings.Contains(name, "/") {
			files = append(files, name)
		}
		return nil // Files vanish as it walks.
	})
	return files
}

func TestTrackerCleansItsDisk(t *testing.T) {
	s := newSite(t, testbed.Options{Servers: 1, Trackers: 1, TrackerSettings: "log_retention_age: 0s"})
	tracker := s.Trackers[0]
	clean := func() bool { return len(jobFiles(tracker)) == 0 }
	const litter = "mkdir -p a/b; echo x >a/b/litter; chmod 555 a/b a; echo said >&2"
	s.sortWords(s.path("sorted"))
	s.fails("said", "run", "--file", s.write("shipped", "x"), "--", "sh", "-c", litter+"; exit 1")
	s.await("the files of ended jobs are gone", clean)

	s.succeeds("run", "--detach", "--retries", "0", "--", "sh", "-c", litter+"; sleep 600")
	s.await("the task has littered", func() bool {
		return slices.ContainsFunc(jobFiles(tracker), func(name string) bool { return filepath.Base(name) == "litter" })
	})
	s.check(tracker.Restart())
	s.await("the files of the killed tracker are gone", clean)
}

func TestTrackerShortOfDiskGetsNoWork(t *testing.T) {
	s := newSite(t, testbed.Options{Servers: 1, Trackers: 1, TrackerSettings: "min_free_disk: 1EiB"})
	s.awaitHealth(s.Trackers[0], api.TrackerStatus_UNFIT)
	job := s.succeeds("run", "--detach", "--", "true")
	if status := s.succeeds("cluster", "status"); !strings.Contains(status, "nearly full") {
		t.Errorf("the status gives no reason:\n%s", status)
	}
	s.check(s.addTracker("roomy", "--config", s.issue("roomy", "--role", "tracker")).Start())
	s.succeeds("job", "wait", job)
	if history := s.succeeds("job", "history", job, "--json"); !strings.Contains(history, "roomy") || strings.Contains(history, s.Trackers[0].Name) {
		t.Errorf("the job went to the wrong tracker:\n%s", history)
	}
}
