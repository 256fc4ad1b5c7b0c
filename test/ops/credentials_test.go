package ops

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/client"
	"github.com/jobtracker/jobtracker/internal/auth"
	"github.com/jobtracker/jobtracker/internal/config"
	"github.com/jobtracker/jobtracker/test/must"
	"github.com/jobtracker/jobtracker/test/testbed"
)

// renew returns the old serial, once the nodes have loaded the new one.
func (s site) renew(file string, nodes ...*testbed.Node) string {
	s.t.Helper()
	var renewed struct{ Serial, Replaces string }
	s.check(json.Unmarshal([]byte(s.succeeds("credentials", "renew", file, "--json")), &renewed))
	for _, node := range nodes {
		s.awaitLog(node, renewed.Serial)
	}
	return renewed.Replaces
}

// keepCalling makes calls through each server until stop, and fails the test if one fails.
func (s site) keepCalling(file string) (callers []*client.Client, stop func()) {
	ctx, cancel := context.WithCancel(s.t.Context())
	var calling sync.WaitGroup
	for _, server := range s.Servers {
		caller := must.Get(client.New(client.Config{File: file, Server: server.Address, Patience: patience}))
		callers = append(callers, caller)
		calling.Go(func() {
			defer caller.Close()
			for ; ctx.Err() == nil; time.Sleep(10 * time.Millisecond) {
				if _, err := caller.ListPage(context.WithoutCancel(ctx), &api.ListJobsRequest{}); err != nil {
					s.t.Errorf("a call through %s: %v", server.Name, err)
					return
				}
			}
		})
	}
	stop = func() {
		cancel()
		calling.Wait()
	}
	s.t.Cleanup(stop)
	return callers, stop
}

func TestEveryCredentialIsReplacedWithNoDowntime(t *testing.T) {
	s := newSite(t, testbed.Options{ServerSettings: "election_timeout: 2s"})
	ada := s.issue("ada")
	oldAda, oldTracker := s.write("old-ada.yaml", read(ada)), s.write("old-tracker.yaml", read(s.Trackers[0].Config))
	s.sortWords(s.path("before"))
	job := s.succeeds("--config", ada, "run", "--detach", "--array", "1-4", "--workdir", s.path("shared"), "--",
		"sh", "-c", "echo {} >>started; until [ -e go ]; do sleep 0.1; done")
	s.await("the tasks run", func() bool { return len(strings.Fields(read(s.path("shared/started")))) == 4 })
	term := must.Get(s.Client.Cluster(t.Context())).Term
	callers, stop := s.keepCalling(ada)

	for _, server := range s.Servers {
		s.succeeds("credentials", "revoke", s.renew(server.Config, server))
	}
	s.succeeds("credentials", "revoke", s.renew(s.Trackers[0].Config, s.Trackers...))
	old := s.renew(ada)
	s.await("the user's running clients have the new credentials", func() bool {
		return !slices.ContainsFunc(callers, func(c *client.Client) bool { return c.Identity().Serial == old })
	})
	s.succeeds("credentials", "revoke", old)

	s.write("shared/go", "")
	for _, server := range s.Servers {
		s.succeeds("--config", ada, "--server", server.Address, "job", "wait", job)
		s.fails("revoked", "--config", oldAda, "--server", server.Address, "job", "list")
	}
	s.sortWords(s.path("after"))
	stop()
	if started := strings.Fields(read(s.path("shared/started"))); len(started) != 4 {
		t.Errorf("tasks ran again: %v", started)
	}
	if now := must.Get(s.Client.Cluster(t.Context())).Term; now != term {
		t.Errorf("the term went from %d to %d", term, now)
	}
	s.fails("revoked", "tracker", "--config", oldTracker, "--data-dir", s.path("late"), "--listen", "127.0.0.1:0")
}

func TestRevokedNodesAreShutOut(t *testing.T) {
	s := newSite(t, testbed.Options{Trackers: 1, ServerSettings: "tracker_grace: 2s"})
	own := s.issue("worker", "--role", "tracker")
	worker := s.addTracker("worker", "--config", own)
	s.check(s.Start())
	s.succeeds("credentials", "revoke", own)
	if state := worker.Wait(); state.Success() || !strings.Contains(read(worker.Log), "revoked") {
		t.Errorf("the revoked tracker ended with %v", state)
	}

	// Commands ask the first server first. It is revoked as a follower, and then as the leader.
	outcast := s.Servers[0]
	for _, leader := range []*testbed.Node{s.Servers[1], outcast} {
		if must.Get(s.Leader(t.Context())) != leader {
			s.succeeds("cluster", "transfer", leader.Address)
		}
		s.succeeds("credentials", "revoke", outcast.Config)
		s.succeeds("run", "--", "true")
		s.await("the others have shut it out", func() bool {
			view, _ := s.Client.Cluster(t.Context())
			return slices.ContainsFunc(view.GetServers(), func(server *api.ServerStatus) bool {
				return server.Address == outcast.Address && server.Role == api.ServerStatus_UNREACHABLE
			})
		})
		s.succeeds("run", "--", "true")
		s.renew(outcast.Config, outcast)
		s.check(s.Ready(t.Context()))
		s.succeeds("--server", outcast.Address, "run", "--", "true")
	}
}

func TestTrackerWaitsForItsOnlyServerToBeRenewed(t *testing.T) {
	s := newSite(t, testbed.Options{Servers: 1, Trackers: 1, ServerSettings: "tracker_grace: 500ms"})
	server := s.Servers[0]
	s.succeeds("credentials", "revoke", server.Config)
	s.awaitLog(s.Trackers[0], "revoked")
	time.Sleep(time.Second) // Past the grace, after which a tracker whose own credentials are refused gives up.
	s.renew(server.Config, server)
	s.check(s.Ready(t.Context()))
	s.succeeds("run", "--", "true")
}

func TestLostFileIsRevokedForGood(t *testing.T) {
	s := newSite(t, testbed.Options{Servers: 1, Trackers: testbed.None})
	lost := s.issue("ada")
	var issued []auth.Identity
	s.check(json.Unmarshal([]byte(s.succeeds("credentials", "list", "--json")), &issued))
	s.succeeds("credentials", "revoke", strings.ToUpper(issued[len(issued)-1].Serial))
	s.check(s.Servers[0].Restart())
	s.check(s.Ready(t.Context()))
	s.fails("revoked", "--config", lost, "job", "list")

	must.Get(config.Init(s.path("other"), []string{s.Servers[0].Address}))
	s.fails("another cluster", "credentials", "revoke", s.path("other/client.yaml"))
	s.fails("the authority's", "credentials", "revoke", s.path(config.AuthorityFile))
	s.fails("neither a file nor a serial", "credentials", "revoke", "ada")
	s.fails("in use", "credentials", "revoke", s.ClientConfig)
	s.fails("need the role admin", "--config", s.issue("bob"), "credentials", "revoke", s.ClientConfig)
	s.fails("never overwritten", "credentials", "issue", "ada", "--out", lost)
}

func TestExpiryIsAnnounced(t *testing.T) {
	s := newSite(t, testbed.Options{Servers: 1, Trackers: testbed.None})
	if result := s.Run("--config", s.issue("ada", "--validity", "29d"), "job", "list"); result.Code != 0 || !strings.Contains(result.Stderr, "credentials renew") {
		t.Errorf("no warning: %v", result)
	}
	s.succeeds("credentials", "renew", s.Servers[0].Config, "--validity", "29d")
	s.awaitLog(s.Servers[0], "credentials renew")

	expired := s.issue("bob", "--validity", "1ns")
	s.fails("expired", "--config", expired, "job", "list")
	s.renew(expired)
	s.succeeds("--config", expired, "job", "list")
}
