package recovery

import (
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/test/testbed"
)

const (
	patience   = 90 * time.Second
	shortGrace = "tracker_grace: 2s"
)

func TestMain(m *testing.M) {
	// These tests mostly wait, so more of them run at once than there are cores.
	if err := flag.Set("test.parallel", "6"); err != nil {
		panic(err)
	}
	m.Run()
}

// stage is a cluster whose every step must work.
type stage struct {
	*testbed.Cluster
	t   *testing.T
	ctx context.Context
}

func newStage(t *testing.T, options testbed.Options) *stage {
	t.Parallel()
	return stageOn(t, testbed.ForTest(t, options))
}

func stageOn(t *testing.T, cluster *testbed.Cluster) *stage {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	return &stage{cluster, t, ctx}
}

// unstarted is for tests that change the nodes first.
func unstarted(t *testing.T, options testbed.Options) *stage {
	t.Parallel()
	cluster, err := testbed.New(options)
	return owning(t, cluster, err)
}

func owning(t *testing.T, cluster *testbed.Cluster, err error) *stage {
	if err != nil {
		t.Fatal(err)
	}
	cluster.CloseAfter(t)
	return stageOn(t, cluster)
}

func (s *stage) check(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *stage) path(name string) string { return filepath.Join(s.Dir, name) }

func (s *stage) eventually(what string, done func() bool) {
	s.t.Helper()
	for ; !done(); time.Sleep(5 * time.Millisecond) {
		if s.ctx.Err() != nil {
			s.t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// do runs a command that must succeed, and returns its stdout.
func (s *stage) do(args ...string) string {
	s.t.Helper()
	return s.Run(args...).OK(s.t).Stdout
}

// refused runs a command that must fail, and say why.
func (s *stage) refused(why string, args ...string) {
	s.t.Helper()
	if result := s.Run(args...); result.Code <= 0 || !strings.Contains(result.Stderr, why) {
		s.t.Fatalf("want a refusal with %q: %s", why, result)
	}
}

// givesUp waits for a node to end by itself, with a message and no panic.
func (s *stage) givesUp(node *testbed.Node, why string) {
	s.t.Helper()
	s.eventually(node.Name+" has ended", func() bool { return !node.Running() })
	if state, log := node.Wait(), s.read(node.Log); state.ExitCode() != 1 || !strings.Contains(log, why) {
		s.t.Fatalf("%s ended with %v; want status 1, and %q in its log", node.Name, state, why)
	}
}

func (s *stage) awaitLog(node *testbed.Node, text string) {
	s.t.Helper()
	s.eventually(fmt.Sprintf("%s logs %q", node.Name, text), func() bool { return strings.Contains(s.read(node.Log), text) })
}

func (s *stage) read(path string) string {
	s.t.Helper()
	text, err := os.ReadFile(path)
	s.check(err)
	return string(text)
}

func (s *stage) leader() *testbed.Node {
	s.t.Helper()
	leader, err := s.Leader(s.ctx)
	s.check(err)
	return leader
}

func (s *stage) await(condition func(*api.Cluster) bool) *api.Cluster {
	s.t.Helper()
	view, err := s.Await(s.ctx, func(view *api.Cluster) bool { return view.Leader != "" && condition(view) })
	s.check(err)
	return view
}

// voters waits until exactly these servers are members, each with a vote and the whole log. It returns their ids by address.
func (s *stage) voters(servers ...*testbed.Node) map[string]string {
	s.t.Helper()
	ids := map[string]string{}
	s.await(func(view *api.Cluster) bool {
		clear(ids)
		for _, server := range view.Servers {
			if server.Voter && server.Role != api.ServerStatus_UNREACHABLE && server.Lag == 0 {
				ids[server.Address] = server.Id
			}
		}
		return len(view.Servers) == len(servers) && !slices.ContainsFunc(servers, func(n *testbed.Node) bool { return ids[n.Address] == "" })
	})
	return ids
}

func (s *stage) awaitHealth(tracker *testbed.Node, health api.TrackerStatus_Health) {
	s.t.Helper()
	s.await(func(view *api.Cluster) bool {
		return slices.ContainsFunc(view.Trackers, func(t *api.TrackerStatus) bool { return t.Info.Name == tracker.Name && t.Health == health })
	})
}

func (s *stage) wipe(node *testbed.Node) {
	node.Kill()
	s.check(os.RemoveAll(node.DataDir))
}

// remember runs a job, and returns a check that whoever leads then tells the same history of it.
func (s *stage) remember() (stillKnown func()) {
	s.t.Helper()
	id := strings.TrimSpace(s.do("run", "--detach", "--array", "1-3", "--", "echo", "{}"))
	s.do("job", "wait", id)
	want := s.do("job", "history", id, "--json")
	return func() {
		s.t.Helper()
		if got := s.do("job", "history", id, "--json"); got != want {
			s.t.Fatalf("the history of %s was\n%s\nand is now\n%s", id, want, got)
		}
	}
}

// lead makes a server the leader, so that reads show its own copy of the state.
func (s *stage) lead(server *testbed.Node) {
	s.t.Helper()
	s.eventually(fmt.Sprint(server.Name, " leads"), func() bool {
		return s.Run("cluster", "transfer", server.Address).Code == 0 && s.leader() == server
	})
}
