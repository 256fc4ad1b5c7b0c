package recovery

import (
	"encoding/json"
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/test/testbed"
)

var newFixture = flag.String("fixture", "", "first write a fixture of today's formats to this new folder, such as testdata/format-2")

// A fixture is a server's data folder, with a snapshot and entries after it, and a backup of the same state.
// Fixtures are added when a format changes, and never rewritten.
func TestEveryFormatStillOpens(t *testing.T) {
	if *newFixture != "" {
		stageOn(t, testbed.ForTest(t, testbed.Options{Servers: 1})).writeFixture(*newFixture)
	}
	t.Parallel()
	fixtures, err := filepath.Glob("testdata/format-*")
	if err != nil || len(fixtures) == 0 {
		t.Fatalf("no fixtures: %v", err)
	}
	options := testbed.Options{Servers: 1, Trackers: 1, TrackerSettings: "labels: {late: yes}"}
	for _, fixture := range fixtures {
		t.Run(filepath.Base(fixture)+"/folder", func(t *testing.T) {
			s := unstarted(t, options)
			server := s.Servers[0]
			s.check(os.CopyFS(server.DataDir, os.DirFS(filepath.Join(fixture, "server"))))
			s.check(server.Start())
			// The folder remembers another port, which nothing here may call.
			s.eventually("the server has its new address", func() bool {
				return s.Run("--server", server.Address, "cluster", "add", server.Address).Code == 0
			})
			s.checkFixture()
		})
		t.Run(filepath.Base(fixture)+"/backup", func(t *testing.T) {
			s := unstarted(t, options)
			s.do("cluster", "restore", filepath.Join(fixture, "backup"), "--config", s.Servers[0].Config, "--data-dir", s.Servers[0].DataDir)
			s.checkFixture()
		})
	}
}

func (s *stage) writeFixture(dir string) {
	s.check(os.Mkdir(dir, 0o755))
	s.check(os.WriteFile(s.path("greet"), []byte("#!/bin/sh\necho hello $1\n"), 0o755))
	s.do("queue", "set", "nightly", "--weight", "3")
	s.newJob().submit(2).succeedsAtNoCost()
	s.do("run", "--detach", "--name", "waiting", "--queue", "nightly", "--label", "late=yes", "--array", "1-2", "--file", s.path("greet"), "--", "./greet", "{}")
	s.do("cluster", "backup", s.path("makes-a-snapshot"))
	s.refused("broken", "run", "--name", "failed", "--", "sh", "-c", "echo broken >&2; exit 3")
	s.do("job", "kill", strings.TrimSpace(s.do("run", "--detach", "--name", "killed", "--label", "late=yes", "--", "true")))
	for _, tracker := range s.Trackers {
		tracker.Stop()
		s.awaitHealth(tracker, api.TrackerStatus_LOST)
	}
	s.check(os.CopyFS(filepath.Join(dir, "server"), os.DirFS(s.Servers[0].DataDir)))
	s.check(os.Remove(filepath.Join(dir, "server", "history.db"))) // It is derived.
	s.do("cluster", "backup", filepath.Join(dir, "backup"))
}

func (s *stage) checkFixture() {
	s.check(s.Start())
	var jobs []struct{ ID, State string }
	s.check(json.Unmarshal([]byte(s.do("job", "list", "--json")), &jobs))
	if len(jobs) != 4 || jobs[0].State != "KILLED" || jobs[1].State != "FAILED" || jobs[3].State != "SUCCEEDED" {
		s.t.Fatalf("the jobs are %v", jobs)
	}
	failed, waiting, counted := jobs[1].ID, jobs[2].ID, jobs[3].ID
	s.refused("broken", "job", "wait", failed)
	s.do("job", "wait", waiting)
	for want, command := range map[string][]string{
		"16000":       {"job", "counter", counted, "Map-Reduce Framework", "Reduce output records"},
		"_r_000001_0": {"job", "history", counted},
		"nightly":     {"queue", "list"},
	} {
		if got := s.do(command...); !strings.Contains(got, want) {
			s.t.Errorf("%v lacks %q:\n%s", command, want, got)
		}
	}
}
