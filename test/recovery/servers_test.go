package recovery

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/test/testbed"
)

func TestJobRidesOutTheLossOfAllServers(t *testing.T) {
	s := newStage(t, testbed.Options{})
	j, held := s.halfDone()
	waiter := make(chan testbed.Result)
	go func() { waiter <- s.Run("job", "wait", j.id.Name()) }()
	for _, server := range s.Servers {
		server.Kill()
	}
	j.release(held...)
	s.check(s.Start())
	j.succeedsAtNoCost()
	if result := <-waiter; result.Code != 0 {
		t.Fatal(result)
	}
}

// With an election time-out of an hour, no time-out can be what keeps the cluster led.
func TestRollingRestartHandsOver(t *testing.T) {
	s := newStage(t, testbed.Options{ServerSettings: "election_timeout: 1h"})
	j, held := s.halfDone()
	ctx, stop := context.WithCancel(s.ctx)
	writes := make(chan error)
	go func() {
		var err error
		for err == nil && ctx.Err() == nil {
			err = s.Client.SetPriority(s.ctx, j.id, api.Priority_HIGH)
		}
		writes <- err
	}()
	for range s.Servers {
		leader := s.leader()
		s.check(os.Truncate(leader.Log, 0))
		leader.Stop()
		if state := leader.Wait(); !state.Success() || !strings.Contains(s.read(leader.Log), "a leader was elected") {
			t.Fatalf("%s ended with %v, or before it had seen a successor", leader.Name, state)
		}
		s.check(s.Start())
	}
	stop()
	s.check(<-writes)
	j.release(held...)
	j.succeedsAtNoCost()
}

func TestWipedServerReturnsAsANewMember(t *testing.T) {
	s := newStage(t, testbed.Options{Trackers: 1})
	leader := s.leader()
	wiped := s.Follower(leader)
	behind := s.Servers[slices.IndexFunc(s.Servers, func(n *testbed.Node) bool { return n != leader && n != wiped })]
	before := s.voters(s.Servers...)
	behind.Kill()
	stillKnown := s.remember()

	// Two servers that lack the job must not make a majority.
	leader.Kill()
	s.wipe(wiped)
	s.check(wiped.Start())
	s.check(behind.Start())
	s.awaitLog(wiped, "a majority of the old servers")
	s.awaitLog(behind, "it needs 2 of the 3 voters")
	s.refused("no leader", "cluster", "status")

	s.check(s.Start())
	s.await(func(view *api.Cluster) bool {
		return !slices.ContainsFunc(view.Servers, func(server *api.ServerStatus) bool { return server.Id == before[wiped.Address] })
	})
	s.voters(s.Servers...)
	s.lead(wiped)
	stillKnown()
}

func TestDamagedServerSaysSoAndStaysOut(t *testing.T) {
	s := newStage(t, testbed.Options{Trackers: 1})
	stillKnown := s.remember()
	victim := s.Servers[0]
	s.lead(victim)
	s.do("cluster", "backup", s.path("makes-a-snapshot"))
	victim.Kill()
	spoil := func(pattern string) (mend func()) {
		paths, err := filepath.Glob(filepath.Join(victim.DataDir, pattern))
		if s.check(err); len(paths) != 1 {
			t.Fatalf("%s matches %v", pattern, paths)
		}
		good := []byte(s.read(paths[0]))
		bad := slices.Clone(good)
		for i := len(bad) / 64; i < len(bad); i += 61 {
			bad[i] ^= 0x10
		}
		s.check(os.WriteFile(paths[0], bad, 0o600))
		s.check(os.Truncate(victim.Log, 0))
		return func() { s.check(os.WriteFile(paths[0], good, 0o600)) }
	}
	// The history is derived, so damage to it costs nothing.
	spoil("history.db")
	s.check(s.Start())
	s.lead(victim)
	stillKnown()

	victim.Kill()
	for _, pattern := range []string{"raft/ballot", "raft/log.db", "raft/*.snapshot"} {
		mend := spoil(pattern)
		s.check(victim.Start())
		s.givesUp(victim, strings.TrimPrefix(pattern, "raft/*")+" is damaged")
		stillKnown()
		mend()
	}

	s.wipe(victim)
	s.check(s.Start())
	s.lead(victim)
	stillKnown()
}

func TestReplaceAServerByAnother(t *testing.T) {
	s := newStage(t, testbed.Options{})
	stillKnown := s.remember()
	j, held := s.halfDone()
	fourth, err := s.NewNode("server-4")
	s.check(err)
	s.do("credentials", "issue", fourth.Name, "--role", "server", "--address", fourth.Address,
		"--authority", s.path("authority.yaml"), "--out", s.path("server-4.yaml"))
	s.refused("start it first", "cluster", "add", fourth.Address)
	fourth.Args = []string{"server", "--config", s.path("server-4.yaml"), "--data-dir", fourth.DataDir, "--join"}
	s.check(fourth.Start())
	s.awaitLog(fourth, "serving")
	s.do("cluster", "add", fourth.Address)
	s.voters(append([]*testbed.Node{fourth}, s.Servers...)...)

	leaving := s.Servers[0]
	s.lead(leaving)
	s.do("cluster", "remove", leaving.Address)
	s.voters(fourth, s.Servers[1], s.Servers[2])
	s.refused("is not a member", "cluster", "remove", leaving.Address)

	// Trackers and clients were configured before the fourth existed.
	s.lead(fourth)
	s.Servers[1].Kill()
	s.refused("would lose the majority", "cluster", "remove", s.Servers[2].Address)
	s.refused("the leader stays", "cluster", "transfer", s.Servers[1].Address)
	stillKnown()
	j.release(held...)
	j.succeedsAtNoCost()
	s.awaitLog(leaving, "was removed")
}

func TestRestoreFromABackup(t *testing.T) {
	s := newStage(t, testbed.Options{})
	stillKnown := s.remember()
	j, held := s.halfDone()
	once := strings.TrimSpace(s.do("run", "--detach", "--retries", "0", "--label", "nowhere=true", "--", "true"))
	backup, first := s.path("monday.backup"), s.Servers[0]
	s.do("cluster", "backup", backup)
	s.refused("replaces nothing", "cluster", "backup", backup)
	forgotten := strings.TrimSpace(s.do("run", "--detach", "--", "true"))
	restore := func(file string) []string {
		return []string{"cluster", "restore", file, "--config", first.Config, "--data-dir", first.DataDir}
	}

	first.Kill()
	s.refused("never overwrites", restore(backup)...)
	s.wipe(first)
	s.refused("stop all servers", restore(backup)...)
	for _, server := range s.Servers {
		s.wipe(server)
	}
	whole := s.read(backup)
	s.check(os.WriteFile(s.path("short.backup"), []byte(whole[:len(whole)-1]), 0o600))
	s.refused("the backup is damaged", restore(s.path("short.backup"))...)
	s.do(restore(backup)...)
	s.check(s.Start())

	s.voters(s.Servers...)
	stillKnown()
	s.refused("run-once", "job", "wait", once)
	j.release(held...)
	j.succeedsWithNoFailure()
	if next := strings.TrimSpace(s.do("run", "--detach", "--", "true")); next == forgotten {
		t.Fatalf("%s names two jobs", next)
	}
	s.refused("has no job", "job", "status", forgotten)
}

func TestRecoverFromALostMajority(t *testing.T) {
	s := newStage(t, testbed.Options{})
	stillKnown := s.remember()
	j, held := s.halfDone()
	survivor, returner := s.Servers[2], s.Servers[1]
	recovery := []string{"cluster", "recover", "--config", survivor.Config, "--data-dir", survivor.DataDir}
	s.voters(s.Servers...)
	s.refused("in use", recovery...)
	s.refused("a server that survived", "cluster", "recover", "--config", survivor.Config, "--data-dir", s.path("typo"))
	survivor.Stop()
	s.leader()
	s.refused("nothing to recover", recovery...)

	s.wipe(s.Servers[0])
	returner.Kill()
	s.do(recovery...)
	s.check(survivor.Start())
	stillKnown()

	// A lost server that comes back with its folder takes no part, and misleads nobody.
	s.check(returner.Start())
	j.release(held...)
	j.succeedsWithNoFailure()
	s.refused("another cluster", "cluster", "add", returner.Address)
	s.awaitLog(returner, "start this server with an empty data folder")
	s.wipe(returner)
	s.check(s.Start())
	s.voters(s.Servers...)
	survivor.Kill()
	stillKnown()
}

// The backup has the job as running, though it has published its output since.
func TestRestoredJobThatHadEndedKeepsItsOutput(t *testing.T) {
	s := newStage(t, testbed.Options{Servers: 1})
	j, held := s.halfDone()
	server := s.Servers[0]
	s.do("cluster", "backup", s.path("backup"))
	j.release(held...)
	j.succeedsAtNoCost()
	s.wipe(server)
	s.do("cluster", "restore", s.path("backup"), "--config", server.Config, "--data-dir", server.DataDir)
	s.check(s.Start())
	j.ends(api.JobState_SUCCEEDED)
}
