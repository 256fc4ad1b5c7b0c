package tracker

import (
	"context"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/internal/auth"
	"github.com/jobtracker/jobtracker/internal/config"
	"github.com/jobtracker/jobtracker/test/must"
)

const patience = time.Minute

// stage is two servers on real sockets, whose every word the test speaks.
type stage struct {
	*testing.T
	api.UnimplementedJobTrackerServer
	api.UnimplementedTrackersServer

	cluster *config.Cluster
	servers []*grpc.Server
	leader  atomic.Pointer[api.Leader]
	streams chan *stream
}

type stream struct {
	*stage
	api.Trackers_ConnectServer
	first *api.Report
	end   chan error
}

func newStage(t *testing.T) *stage {
	s := &stage{T: t, streams: make(chan *stream)}
	listeners := []net.Listener{must.Get(net.Listen("tcp", "127.0.0.1:0")), must.Get(net.Listen("tcp", "127.0.0.1:0"))}
	s.cluster = must.Get(config.NewCluster([]string{listeners[0].Addr().String(), listeners[1].Addr().String()}))
	s.elect(0, 1)
	for i, listener := range listeners {
		server := grpc.NewServer(grpc.Creds(must.Get(auth.NewHolder(s.cluster.Servers[i].Credentials)).ServerCredentials()))
		api.RegisterJobTrackerServer(server, s)
		api.RegisterTrackersServer(server, s)
		go func() { _ = server.Serve(listener) }()
		t.Cleanup(server.Stop)
		s.servers = append(s.servers, server)
	}
	return s
}

func (s *stage) elect(server int, term uint64) {
	s.leader.Store(&api.Leader{Address: s.cluster.Servers[server].Address, Term: term})
}

func (s *stage) FindLeader(context.Context, *api.FindLeaderRequest) (*api.Leader, error) {
	return s.leader.Load(), nil
}

func (s *stage) Connect(connection api.Trackers_ConnectServer) error {
	first, err := connection.Recv()
	if err != nil {
		return err
	}
	opened := &stream{s, connection, first, make(chan error, 1)}
	for offer := s.streams; ; offer = nil {
		select {
		case offer <- opened:
		case err := <-opened.end:
			return err
		case <-connection.Context().Done():
			return nil
		}
	}
}

func (s *stage) config() Config {
	settings := s.cluster.Tracker
	settings.Slots, settings.Listen, settings.MinFreeDisk = 1, "127.0.0.1:0", 1
	return Config{Settings: settings, DataDir: s.TempDir()}
}

func (s *stage) start(config Config) *Tracker {
	tracker := must.Get(Start(config))
	s.Cleanup(func() {
		for _, server := range s.servers {
			server.Stop() // Or the tracker would wait for an answer to its goodbye.
		}
		_ = tracker.Close()
	})
	return tracker
}

func (s *stage) accept() *stream {
	s.Helper()
	select {
	case opened := <-s.streams:
		return opened
	case <-time.After(patience):
		s.Fatal("no tracker connected")
		return nil
	}
}

// welcome gives a grace so long that only an election can move the tracker.
func (s *stream) welcome() *stream {
	s.order(&api.Orders{Welcome: &api.Welcome{ClusterId: "c", GraceMs: time.Hour.Milliseconds()}, HeartbeatMs: 10})
	return s
}

func (s *stream) order(orders *api.Orders) {
	s.Helper()
	orders.Term = s.leader.Load().Term
	if err := s.Send(orders); err != nil {
		s.Fatal(err)
	}
}

func (s *stream) await(wanted func(*api.Report) bool) *api.Report {
	s.Helper()
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); {
		if report := must.Get(s.Recv()); wanted(report) {
			return report
		}
	}
	s.Fatal("the tracker never sent the report")
	return nil
}

func (s *stream) result() *api.Result {
	s.Helper()
	return s.await(func(r *api.Report) bool { return len(r.Results) > 0 }).Results[0]
}

// launch starts the only task of a new job of an admin's.
func (s *stream) launch(seq uint64, script string, change ...func(*api.JobGrant)) *api.AttemptID {
	grant := &api.JobGrant{Id: &api.JobID{Seq: seq}, Uid: "uid", User: "ada", Admin: true, Spec: &api.JobSpec{
		Work: &api.JobSpec_Array{Array: &api.Array{Command: []string{"sh", "-c", script}, Count: 1}},
	}}
	for _, apply := range change {
		apply(grant)
	}
	id := &api.AttemptID{Job: seq}
	s.order(&api.Orders{Jobs: []*api.JobGrant{grant}, Launches: []*api.Assignment{{Attempt: id, Maps: 1}}})
	return id
}
