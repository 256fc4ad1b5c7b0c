//go:build deploy

package ops

import (
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/test/must"
	"github.com/jobtracker/jobtracker/test/testbed"
)

// taskUser exists on every Debian system.
const taskUser = "daemon"

func newRootSite(t *testing.T, options testbed.Options) site {
	if os.Geteuid() != 0 {
		t.Fatal("the tests with the tag deploy need root")
	}
	options.Servers = 1
	return newSite(t, options)
}

// checkConfined runs jobs from the client's file, whose tasks must have the rights of the system user and no more.
func (s site) checkConfined(file, systemUser string) {
	account, tracker := must.Get(user.Lookup(systemUser)), s.Trackers[0]
	run := func(script string) string { return s.succeeds("--config", file, "run", "--", "sh", "-c", script) }
	if got, want := run("id -u; id -G; echo $USER"), fmt.Sprintf("%s\n%s\n%s", account.Uid, account.Gid, systemUser); got != want {
		s.t.Errorf("the task runs as %q, want %q", got, want)
	}
	if got := run(fmt.Sprintf("for f in %s %s/IDENTITY %[2]s/logs /proc/%d/environ; do [ ! -r $f ] || echo $f; done",
		tracker.Config, tracker.DataDir, tracker.Process().PID())); got != "" {
		s.t.Errorf("the task may read %s", got)
	}
	if environment := run("env"); strings.Contains(environment, trackersSecret) {
		s.t.Errorf("the task inherits the tracker's key:\n%s", environment)
	}

	// The tracker opens these paths itself, and must not lend its own rights.
	output := s.path("shared/" + filepath.Base(file))
	s.fails("permission denied", "--config", file, "streaming", "-input", tracker.Config, "-output", output, "-mapper", "cat")
	s.fails("permission denied", "--config", file, "run", "--file", "file://"+tracker.Config, "--", "true")
	s.fails("permission denied", "--config", file, "run", "--output", s.path("roots"), "--", "true")
	s.fails("permission denied", "--config", file, "run", "--workdir", s.Servers[0].DataDir, "--", "true")

	s.sortWords(output, "--config", file)
	for _, path := range []string{output, output + "/part-00000"} {
		if owner := must.Get(os.Stat(path)).Sys().(*syscall.Stat_t).Uid; fmt.Sprint(owner) != account.Uid {
			s.t.Errorf("%s belongs to user %d", path, owner)
		}
	}
	script := s.write("script", "#!/bin/sh\necho shipped\n")
	if got := s.succeeds("--config", file, "run", "--file", script, "--", "sh", "script"); got != "shipped" {
		s.t.Errorf("the shipped script printed %q", got)
	}
}

const trackersSecret = "a-test-key"

var withSecret = []string{"AWS_SECRET_ACCESS_KEY=" + trackersSecret}

func TestTaskUserRunsEveryonesTasks(t *testing.T) {
	s := newRootSite(t, testbed.Options{TrackerArgs: []string{"--task-user", taskUser}, Env: withSecret})
	s.checkConfined(s.ClientConfig, taskUser)
	s.checkConfined(s.issue("ada"), taskUser)
	s.fails("memory", "run", "--memory", "32MiB", "--", "sh", "-c", hog+"60")
	s.fails("task_user", "tracker", "--config", s.Trackers[0].Config, "--data-dir", s.path("unused"), "--listen", "127.0.0.1:0", "--task-user", "no-such-user")
}

func TestRootTrackerIsRootOnlyForAdmins(t *testing.T) {
	for name, settings := range map[string]string{"by default": "", "if root is named": "task_user: root"} {
		t.Run(name, func(t *testing.T) {
			s := newRootSite(t, testbed.Options{TrackerSettings: settings, Env: withSecret})
			if got := s.succeeds("run", "--", "id", "-u"); got != "0" {
				t.Errorf("an admin's task runs as user %s", got)
			}
			s.checkConfined(s.issue("ada"), "nobody")
		})
	}
}

func TestUnreachableDataFolderIsNamed(t *testing.T) {
	s := newRootSite(t, testbed.Options{Trackers: 1})
	s.check(os.Chmod(s.Dir, 0o700))
	s.fails("chmod o+x", "--config", s.issue("ada"), "run", "--", "true")
}

func TestDiskFillsAndEmpties(t *testing.T) {
	s := newRootSite(t, testbed.Options{Trackers: testbed.None, TrackerSettings: "min_free_disk: 4MiB"})
	tracker := s.addTracker("small")
	s.check(os.Mkdir(tracker.DataDir, 0o700))
	s.check(syscall.Mount("none", tracker.DataDir, "tmpfs", 0, "size=8m"))
	t.Cleanup(func() { s.check(syscall.Unmount(tracker.DataDir, syscall.MNT_DETACH)) })
	port := s.withMetrics(tracker)
	s.awaitHealth(tracker, api.TrackerStatus_HEALTHY)

	ballast := s.write("small/ballast", strings.Repeat("x", 6<<20))
	s.awaitHealth(tracker, api.TrackerStatus_UNFIT)
	s.awaitPage(port, "/readyz", 503, "nearly full")
	job := s.succeeds("run", "--detach", "--workdir", s.Dir, "--", "test", "!", "-e", ballast)
	s.await("the job says why it waits", func() bool { return strings.Contains(s.succeeds("job", "status", job), "tracker") })
	s.check(os.Remove(ballast))
	s.succeeds("job", "wait", job)

	// A job that fills the disk by itself fails, and leaves the tracker fit for the next.
	s.fails("space", "run", "--", "sh", "-c", "head -c 16M /dev/zero >big")
	s.fails("space", "streaming", "-input", s.write("line", "x\n"), "-output", s.path("out"), "-mapper", "sh -c 'head -c 16M /dev/urandom | base64'", "-reducer", "cat")
	s.sortWords(s.path("sorted"))
}
