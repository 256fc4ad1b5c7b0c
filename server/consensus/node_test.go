package consensus

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
	"google.golang.org/grpc"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/internal/auth"
	"github.com/jobtracker/jobtracker/test/must"
)

// noTimeouts leaves only the fast path to elect a leader within the test's patience.
func noTimeouts(c *Config) { c.ElectionTimeout = 10 * patience }

func TestDeadLeaderIsReplacedWithoutATimeOut(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3, noTimeouts)
	c.start(c.servers...)
	for range 6 {
		c.write(3)
		leader, followers := c.roles()
		for _, s := range followers {
			eventually(t, "the followers have the whole log", func() bool { return s.status().LastIndex == leader.status().LastIndex })
		}
		leader.crash()
		c.write(3)
		c.start(leader)
	}
	c.leader().crash()
	c.write(1)
	if got := c.leader().machine.read(); !slices.Equal(got, c.acked) {
		t.Fatalf("got %v, want %v", got, c.acked)
	}
}

// A request for a vote has a connection of its own, so it can arrive after the winner's first heartbeat.
func TestLateRequestForAVoteDelaysNoFailover(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3, noTimeouts)
	c.start(c.servers...)
	c.write(3)
	leader, followers := c.roles()
	own := leader.status()
	for _, s := range followers {
		eventually(t, "the followers have the whole log", func() bool { return s.status().LastIndex == own.LastIndex })
		s.inbox.screen(raft.RPC{Command: &raft.RequestVoteRequest{Term: own.Term, LastLogTerm: own.LastTerm, LastLogIndex: own.LastIndex}})
	}
	leader.crash()
	c.write(1)
}

func TestFalseAlarmDeposesNobody(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3, noTimeouts)
	c.start(c.servers...)
	c.write(1)
	leader, followers := c.roles()
	_, term, _ := leader.Leader()
	for _, s := range followers {
		eventually(t, "the followers know the leader", func() bool { address, _, _ := s.Leader(); return address != "" })
	}
	for _, s := range followers {
		s.watch.markGone(term, time.Now().Add(patience))
		if !s.leaderless() || s.shouldCampaign(s.status()) {
			t.Fatal("a follower would campaign on its own suspicion")
		}
		s.watch.markGone(0, time.Time{})
	}
}

func TestWhoCampaigns(t *testing.T) {
	own := status{ID: "b", Cluster: "x", Term: 5, LastTerm: 5, LastIndex: 10}
	for name, test := range map[string]struct {
		change func(*answer)
		want   bool
	}{
		"a tie with a higher id":      {func(*answer) {}, true},
		"a tie with a lower id":       {func(a *answer) { a.ID, a.member.id = "a", "a" }, false},
		"a tie with a candidate":      {func(a *answer) { a.ID, a.member.id, a.State = "a", "a", raft.Candidate }, true},
		"a longer log":                {func(a *answer) { a.LastIndex++ }, false},
		"a longer log of an old term": {func(a *answer) { a.LastIndex, a.LastTerm = 99, 4 }, true},
		"a later term":                {func(a *answer) { a.Term++ }, false},
		"a peer with a leader":        {func(a *answer) { a.Leaderless = false }, false},
		"a silent peer":               {func(a *answer) { a.err = io.EOF }, false},
		"a wiped peer":                {func(a *answer) { a.ID = "new" }, false},
		"a recovered peer":            {func(a *answer) { a.Cluster = "y" }, false},
	} {
		peer := answer{member: member{id: "c"}, status: own}
		peer.ID, peer.Leaderless = "c", true
		if test.change(&peer); isBestPlaced(own, []answer{peer}, 2) != test.want {
			t.Errorf("with %s: want %v", name, test.want)
		}
	}
}

func TestCutOffLeaderAcknowledgesNothing(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3, smallSnapshots)
	old := c.leader()
	_, _, changed := old.Leader()
	heal := c.isolate(old)
	read := make(chan error)
	go func() { read <- old.Confirm(t.Context()) }()
	wantCode(t, c.propose(t.Context(), old), api.Refusal_NO_LEADER, "")
	wantCode(t, <-read, api.Refusal_NO_LEADER, "")
	<-changed
	// Its stray entry is overtaken by a snapshot.
	c.write(40)
	heal()
	c.converge()
	if slices.Contains(old.machine.read(), "entry-4") && !slices.Contains(c.acked, "entry-4") {
		t.Fatal("the entry of a leader with no majority was applied")
	}
}

func TestCloseHandsOver(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3)
	for range 3 {
		old, followers := c.roles()
		_, term, _ := old.Leader()
		must.OK(t, old.Close())
		must.OK(t, old.Err())
		if !slices.ContainsFunc(followers, func(s *server) bool { return s.raft.CurrentTerm() > term }) {
			t.Fatal("the leader left before an election began")
		}
		c.start(old)
		c.write(1)
		c.converge()
	}
}

func TestClusterStartsOnlyWhenAllAreEmpty(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3)
	slices.SortFunc(c.servers, func(a, b *server) int { return strings.Compare(a.config.Address, b.config.Address) })
	first, second, third := c.servers[0], c.servers[1], c.servers[2]
	wantObstacle := func(text string) {
		t.Helper()
		eventually(t, "the first server waits for "+text, func() bool {
			_, obstacle := first.gatherFounders()
			return strings.Contains(obstacle, text)
		})
		if !first.folder.empty() {
			t.Fatal("a cluster was started")
		}
	}
	c.start(first, second)
	wantObstacle("needs every listed server")
	third.config.Join = true
	c.start(third)
	wantObstacle("to list the same servers")
	third.crash()
	third.config.Join = false
	c.start(third)
	c.awaitVoters()
	if id := first.ClusterID(); id == "" || second.ClusterID() != id || third.ClusterID() != id {
		t.Fatal("the servers disagree on the cluster's id")
	}

	c.crash()
	first.wipe()
	second.wipe()
	c.start(third, first, second)
	wantObstacle("needs a majority of the old servers")
}

func TestSnapshotsBoundTheLog(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3, smallSnapshots)
	_, followers := c.roles()
	behind := followers[0]
	behind.crash()
	c.write(150)
	leader := c.leader()
	eventually(t, "the log is short", func() bool {
		span := leader.folder.log.extent()
		return span.last-span.first < 30 && must.Get(leader.folder.log.file.bolt.FirstIndex()) == span.first
	})
	c.start(behind)
	c.converge()
	if behind.machine.restores == 0 {
		t.Fatal("the follower caught up without a snapshot")
	}
	c.crash()
	c.start(c.servers...)
	c.converge()
	c.crash()
	if files := must.Get(filepath.Glob(filepath.Join(leader.config.Dir, "*.snapshot"))); len(files) != 1 {
		t.Fatalf("kept %v", files)
	}
}

func TestServerThatRestartsOftenStillTakesSnapshots(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 1, smallSnapshots)
	s := c.servers[0]
	for range 12 {
		s.crash()
		c.start(s)
		c.write(1)
	}
	eventually(t, "there is a snapshot", func() bool { return s.folder.log.snapshotIndex() > 0 })
}

func TestRepeatedAppendOfCompactedEntriesSucceeds(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3, smallSnapshots)
	c.write(40)
	must.OK(t, c.onLeader(func(_ context.Context, leader *server) error {
		_, followers := c.roles()
		late := followers[0]
		eventually(t, "the follower has compacted", func() bool { return late.folder.log.extent().first > 5 })
		request := raft.AppendEntriesRequest{
			RPCHeader: raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax, ID: []byte(leader.self.id), Addr: []byte(leader.self.route())},
			Term:      leader.raft.CurrentTerm(), PrevLogEntry: 2, PrevLogTerm: 2, Entries: []*raft.Log{{Index: 3, Term: 2}},
		}
		var response raft.AppendEntriesResponse
		if err := leader.transport.AppendEntries(late.self.id, late.self.route(), &request, &response); err != nil || response.Term != request.Term {
			return errDeposed()
		} else if !response.Success {
			return errors.New("the follower refused entries that it has applied")
		}
		return nil
	}))
	c.converge()
}

func TestEmbeddedNodeNeverSyncs(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 1, noTimeouts, smallSnapshots, func(c *Config) {
		c.Embedded = true
		c.onSync = func(string) error { return os.ErrInvalid }
	})
	c.write(30)
	must.OK(t, c.leader().Backup(t.Context(), io.Discard))
}

func TestPortServesGRPCAndKeepsRaftForServers(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 1)
	s := c.leader()
	callers := make(chan auth.Identity, 1)
	rpc := grpc.NewServer(grpc.Creds(s.Credentials()), grpc.UnaryInterceptor(
		func(ctx context.Context, request any, _ *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
			id, _ := auth.FromContext(ctx)
			callers <- id
			return handle(ctx, request)
		}))
	grpc_health_v1.RegisterHealthServer(rpc, health.NewServer())
	go func() { _ = rpc.Serve(s.Listener()) }()
	defer rpc.Stop()

	for _, role := range []auth.Role{auth.RoleServer, auth.RoleTracker, auth.RoleAdmin, auth.RoleUser} {
		holder := c.holder(role)
		conn := must.Get(holder.Dial(s.config.Address, auth.RoleServer))
		_, err := grpc_health_v1.NewHealthClient(conn).Check(t.Context(), new(grpc_health_v1.HealthCheckRequest))
		must.OK(t, errors.Join(err, conn.Close()))
		if id := <-callers; id.Role != role {
			t.Fatalf("a %s was taken for %v", role, id)
		}
		for _, protocol := range []string{protocolRaft, protocolStatus} {
			peer := must.Get(dialPeer(t.Context(), t.Context(), holder, s.config.Address, protocol))
			_ = writeFrame(peer, greeting{})
			if err := readFrame(peer, new(struct{})); (err == nil) != (role == auth.RoleServer) {
				t.Errorf("a %s speaking %s got %v", role, protocol, err)
			}
		}
	}
}

func BenchmarkPropose(b *testing.B) {
	for _, delay := range []time.Duration{0, 2 * time.Millisecond} {
		b.Run("fsync+"+delay.String(), func(b *testing.B) {
			leader := startCluster(b, 3, func(c *Config) { c.FsyncDelay = delay }).leader()
			for b.Loop() {
				must.OK(b, leader.Propose(b.Context(), make([]byte, 200)))
			}
		})
	}
}

func BenchmarkEmbeddedStart(b *testing.B) {
	s := newCluster(b, 1, func(c *Config) { c.Embedded, c.Logger = true, hclog.NewNullLogger() }).servers[0]
	for b.Loop() {
		must.OK(b, s.open())
		ready := make(chan struct{})
		s.Lead(func(context.Context, uint64) { close(ready) })
		<-ready
		s.wipe()
	}
}
