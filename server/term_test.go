package server

import (
	"context"
	"net"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"
	"google.golang.org/protobuf/proto"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/internal/config"
	"github.com/jobtracker/jobtracker/test/must"
)

const patience = time.Minute

func startAlone(t *testing.T) *Server {
	listener := must.Get(net.Listen("tcp", "127.0.0.1:0"))
	settings := must.Get(config.NewCluster([]string{listener.Addr().String()})).Servers[0]
	settings.HistoryBytes = 1
	s := must.Get(Start(Config{Settings: settings, DataDir: t.TempDir(), Listener: listener, Logger: hclog.NewNullLogger(), Embedded: true}))
	t.Cleanup(func() { must.OK(t, s.Close()) })
	return s
}

// begunTerm waits for a term that has applied its first entry.
func begunTerm(t *testing.T, s *Server) *term {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	for {
		current, changed := s.replica.leading()
		if current != nil && current.confirm(ctx) == nil {
			return current
		}
		select {
		case <-changed:
		case <-ctx.Done():
			t.Fatal("the server leads Raft, and serves nobody")
		}
	}
}

// What a server proposed in an earlier term can reach Raft late, when it leads again.
func TestALeaderOutlastsAStrayEntry(t *testing.T) {
	s := startAlone(t)
	first := begunTerm(t, s)
	must.OK(t, s.node.Propose(t.Context(), must.Get(proto.Marshal(&api.Entry{Version: api.FormatVersion}))))
	if begunTerm(t, s) == first {
		t.Fatal("the scheduler missed an entry, and carries on")
	}
}

// A job's history holds its short stdouts, which a client may pass to a slow pipe.
func TestHistoryIsKeptWhileItIsWatched(t *testing.T) {
	term := begunTerm(t, startAlone(t))
	must.Get(term.commit(t.Context(),
		&api.Command{Op: &api.Command_Submit{Submit: &api.Submit{Spec: &api.JobSpec{Work: &api.JobSpec_Array{Array: &api.Array{}}}}}}))
	later := time.Now().Add(time.Hour)
	for deadline := time.Now().Add(patience); term.retirement(later) == nil; time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the job is never due")
		}
	}
	_, stop := term.watch(1)
	if command := term.retirement(later); command != nil {
		t.Errorf("a watched job got %v", command)
	}
	if term.retirement(later.Add(24*time.Hour)) == nil {
		t.Error("a stuck client keeps the history from ever shrinking")
	}
	if stop(); term.retirement(later) == nil {
		t.Error("the job is kept after its client has gone")
	}
}
