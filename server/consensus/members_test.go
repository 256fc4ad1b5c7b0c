package consensus

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/test/must"
)

func (c *cluster) add(address string) error {
	return c.onLeader(func(ctx context.Context, s *server) error { return s.Add(ctx, address) })
}

func (c *cluster) remove(address string) error {
	return c.onLeader(func(ctx context.Context, s *server) error { return s.Remove(ctx, address) })
}

func (c *cluster) transfer(address string) error {
	return c.onLeader(func(ctx context.Context, s *server) error { return s.Transfer(ctx, address) })
}

func TestWipedServerReplacesItsOldSelf(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3, smallSnapshots)
	c.write(30)
	for _, s := range c.servers {
		old := s.self.id
		s.wipe()
		c.start(s)
		c.awaitVoters()
		if c.leader().roster().has(old) {
			t.Fatal("the old self is still a member")
		}
	}
}

// The only copies of some entries are on the leader and on a follower that is then wiped.
// If that voted as its old self, it and the third server would elect a leader without them.
func TestWipedServerNeverVotesAsItsOldSelf(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3)
	_, followers := c.roles()
	behind := followers[0]
	behind.crash()
	c.write(10)
	holder, followers := c.roles()
	wiped, oldSelf := followers[0], followers[0].self
	c.crash()
	wiped.wipe()
	c.start(wiped, behind)

	if _, err := (streams{node: behind.Node}).Dial(oldSelf.route(), 0); !errors.Is(err, errStranger) {
		t.Fatalf("dialling the old self: got %v", err)
	}
	if behind.shouldCampaign(behind.status()) {
		t.Fatal("the wiped server counts towards a majority")
	}
	c.start(holder)
	c.awaitVoters()
}

func TestAddRemoveAndTransfer(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3)
	fourth := c.newServer(func(config *Config) { config.Servers = c.servers[0].config.Servers })
	wantCode(t, c.add("no port"), api.Refusal_INVALID, "HOST:PORT")
	wantCode(t, c.add(fourth.config.Address), api.Refusal_CONFLICT, "start it first")
	c.start(fourth)
	for range 2 {
		must.OK(t, c.add(fourth.config.Address))
	}
	c.awaitVoters()

	must.OK(t, c.transfer(fourth.config.Address))
	wantCode(t, c.transfer("127.0.0.1:1"), api.Refusal_NOT_FOUND, "not a member")
	eventually(t, "all four are shown, with one leader", func() bool {
		var roles []string
		for _, m := range c.servers[0].Members(t.Context()) {
			roles = append(roles, fmt.Sprint(m.Role, m.Voter, m.Lag))
		}
		slices.Sort(roles)
		return strings.Join(roles, ",") == "FOLLOWER true 0,FOLLOWER true 0,FOLLOWER true 0,LEADER true 0"
	})

	leader := c.leader()
	must.OK(t, c.remove(leader.config.Address))
	wantCode(t, c.remove(leader.config.Address), api.Refusal_NOT_FOUND, "not a member")
	if slices.Contains(c.leader().Addresses(), leader.config.Address) {
		t.Fatal("the removed server is still listed")
	}
	c.write(3)
	must.OK(t, c.add(leader.config.Address))
	c.awaitVoters()
}

func TestStepsThatWouldLoseTheMajorityAreRefused(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3)
	leader, followers := c.roles()
	down, up := followers[0], followers[1]
	down.crash()
	wantCode(t, c.remove(up.config.Address), api.Refusal_CONFLICT, "would lose the majority")
	wantCode(t, c.remove(leader.config.Address), api.Refusal_CONFLICT, "would lose the majority")
	wantCode(t, c.transfer(down.config.Address), api.Refusal_CONFLICT, "the leader stays")
	for _, m := range leader.Members(t.Context()) {
		if m.Address == down.config.Address && m.Role != api.ServerStatus_UNREACHABLE {
			t.Fatalf("a stopped server is shown as %v", m)
		}
	}
	must.OK(t, c.remove(down.config.Address))
	must.OK(t, c.remove(up.config.Address))
	wantCode(t, c.remove(leader.config.Address), api.Refusal_CONFLICT, "would lose the majority")
	c.write(1)
}

func TestMemberMovesToANewAddress(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3)
	old := c.servers[0]
	old.crash()
	moved := c.newServer(func(config *Config) { config.Dir, config.Servers = old.config.Dir, old.config.Servers })
	c.start(moved)
	must.OK(t, c.add(moved.config.Address))
	c.awaitVoters()
	if got := c.leader().Addresses(); slices.Contains(got, old.config.Address) || !slices.Contains(got, moved.config.Address) {
		t.Fatalf("the members are %v", got)
	}
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Fatalf("got %v, want an error with %q", err, text)
	}
}

func TestBackupAndRestore(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3)
	var backup bytes.Buffer
	must.OK(t, c.onLeader(func(ctx context.Context, s *server) error { return s.Backup(ctx, &backup) }))
	restore := func(s *server, content []byte) error { return Restore(s.config, bytes.NewReader(content)) }
	saved, oldID, first, stale := slices.Clone(c.acked), c.leader().ClusterID(), c.servers[0], c.servers[2]
	c.write(3)

	first.crash()
	wantError(t, restore(first, backup.Bytes()), "never overwrites")
	first.wipe()
	wantError(t, restore(first, backup.Bytes()), "stop all servers")
	c.crash()
	for _, bad := range [][]byte{nil, []byte("some text"), backup.Bytes()[:backup.Len()-1], bytes.Replace(backup.Bytes(), []byte("entry-1"), []byte("entry-9"), 1)} {
		if err := restore(first, bad); !errors.Is(err, ErrDamaged) {
			t.Fatalf("a bad backup gave %v", err)
		}
	}
	must.OK(t, restore(first, backup.Bytes()))

	c.acked = saved
	c.start(first, stale)
	if got := c.leader().machine.read(); !slices.Equal(got, saved) || first.ClusterID() == oldID {
		t.Fatalf("restored %v into cluster %s, from %v of %s", got, first.ClusterID(), saved, oldID)
	}
	wantCode(t, c.add(stale.config.Address), api.Refusal_CONFLICT, "another cluster")
	for _, s := range c.servers[1:] {
		s.wipe()
		c.start(s)
	}
	c.awaitVoters()
}

func TestRecoverFromALostMajority(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3)
	_, followers := c.roles()
	behind := followers[0]
	behind.crash()
	c.write(5)
	wantError(t, Recover(behind.config), "")
	survivor, followers := c.roles()
	oldID, lost := survivor.ClusterID(), followers[0]
	lost.wipe()
	wantError(t, Recover(lost.config), "holds no cluster's data")
	eventually(t, "the leader steps down", survivor.leaderless)
	wantError(t, Recover(behind.config), "has more of the log")

	survivor.crash()
	must.OK(t, Recover(survivor.config))
	c.start(survivor)
	c.converge()
	if survivor.ClusterID() == oldID {
		t.Fatal("the recovered cluster kept its id")
	}
	wantError(t, Recover(behind.config), "already runs a recovered cluster")
	behind.wipe()
	c.start(lost, behind)
	c.awaitVoters()
}
