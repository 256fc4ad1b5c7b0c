package ops

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/test/must"
	"github.com/jobtracker/jobtracker/test/testbed"
)

// patience only keeps a broken test from hanging.
const patience = time.Minute

// site is a cluster as one test uses it.
type site struct {
	*testbed.Cluster
	t *testing.T
}

// newSite lets every system user write in the cluster's folder "shared",
// since a tracker that is root runs the tasks of users as another.
func newSite(t *testing.T, options testbed.Options) site {
	t.Parallel()
	s := site{testbed.ForTest(t, options), t}
	s.check(errors.Join(os.Mkdir(s.path("shared"), 0o777), os.Chmod(s.path("shared"), 0o777)))
	return s
}

func (s site) check(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s site) path(name string) string { return filepath.Join(s.Dir, name) }

func (s site) write(name, text string) string {
	s.check(os.WriteFile(s.path(name), []byte(text), 0o600))
	return s.path(name)
}

// read gives nothing for a file that is not there yet.
func read(path string) string {
	text, _ := os.ReadFile(path)
	return string(text)
}

// succeeds returns what the command printed.
func (s site) succeeds(args ...string) string {
	s.t.Helper()
	return strings.TrimSpace(s.Run(args...).OK(s.t).Stdout)
}

func (s site) fails(because string, args ...string) {
	s.t.Helper()
	if result := s.Run(args...); result.Code < 1 || !strings.Contains(result.Stderr, because) {
		s.t.Errorf("want a failure with %q, but %v", because, result)
	}
}

// issue returns the path of the new file.
func (s site) issue(name string, args ...string) string {
	s.t.Helper()
	path := s.path(name + ".yaml")
	s.succeeds(append([]string{"credentials", "issue", name, "--out", path}, args...)...)
	return path
}

func (s site) await(what string, condition func() bool) {
	s.t.Helper()
	for deadline := time.Now().Add(patience); !condition(); time.Sleep(10 * time.Millisecond) {
		if s.check(s.Crashed()); time.Now().After(deadline) {
			s.t.Fatal("gave up waiting until", what)
		}
	}
}

func (s site) awaitLog(node *testbed.Node, text string) {
	s.t.Helper()
	s.await(node.Name+" logs "+text, func() bool { return strings.Contains(read(node.Log), text) })
}

func (s site) awaitHealth(tracker *testbed.Node, want api.TrackerStatus_Health) {
	s.t.Helper()
	s.await(tracker.Name+" is "+want.String(), func() bool {
		view, _ := s.Client.Cluster(s.t.Context())
		for _, status := range view.GetTrackers() {
			if status.Info.Name == tracker.Name {
				return status.Health == want
			}
		}
		return false
	})
}

// addTracker prepares a tracker of one slot. Later arguments override the usual ones.
func (s site) addTracker(name string, args ...string) *testbed.Node {
	tracker := must.Get(s.NewTracker(name, 1))
	tracker.Args = append(tracker.Args, args...)
	return tracker
}

// sortWords runs a job whose reduces fetch from every tracker that ran a map, and checks its output.
func (s site) sortWords(output string, args ...string) {
	s.t.Helper()
	input := filepath.Join(filepath.Dir(output), "words")
	s.check(os.WriteFile(input, []byte("d\nb\nh\na\nf\nc\ng\ne\n"), 0o644))
	s.succeeds(append(args, "streaming", "-input", input, "-output", output, "-inputformat", "org.apache.hadoop.mapred.lib.NLineInputFormat",
		"-mapper", "cut -f2", "-reducer", "cut -f1")...)
	if got := read(filepath.Join(output, "part-00000")); strings.Join(strings.Fields(got), "") != "abcdefgh" {
		s.t.Errorf("%s holds %q", output, got)
	}
}
