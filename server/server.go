// Package server is a JobTracker node. It applies the replicated log to the state machine (replica.go), takes
// every request and passes it to the leader (gate.go, forward.go), and while it leads, runs a term (term.go).
package server

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"
	"google.golang.org/grpc"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/reflection"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/internal/auth"
	"github.com/jobtracker/jobtracker/internal/config"
	"github.com/jobtracker/jobtracker/internal/datadir"
	"github.com/jobtracker/jobtracker/internal/locate"
	"github.com/jobtracker/jobtracker/server/consensus"
	"github.com/jobtracker/jobtracker/server/history"
)

const (
	folderVersion = 1
	// streamWorkers serve calls on stacks that have already grown.
	streamWorkers = 64
	// windowBytes is fixed, because gRPC's own estimate costs a ping for each message on a quiet stream.
	windowBytes = 1 << 20
	// farewell is how long calls may finish at Close, such as the one that removed this server.
	farewell = 200 * time.Millisecond
)

// Config describes one server.
type Config struct {
	Settings config.Server
	DataDir  string
	Logger   hclog.Logger
	Listener net.Listener // nil means one at the configured address

	Join       bool          // never found a cluster, but wait to be added to one
	Embedded   bool          // the folder does not outlive the process, and its user is the operator
	FsyncDelay time.Duration // added to each fsync, to imitate a slow disk
}

// Server is a running node.
type Server struct {
	config   Config
	log      hclog.Logger
	holder   *auth.Holder
	replica  *replica
	node     *consensus.Node
	peers    *locate.Pool
	trackers *locate.Pool // trackers, for the logs that they hold
	meters   *meters

	life    context.Context
	stop    context.CancelCauseFunc
	closers []func() error
	close   func() error
}

// Start opens the data folder and serves. It does not wait for other servers.
func Start(c Config) (*Server, error) {
	s := &Server{config: c, log: c.Logger}
	s.life, s.stop = context.WithCancelCause(context.Background())
	s.close = sync.OnceValue(s.shutDown)
	if err := s.start(); err != nil {
		_ = s.Close() // The first error is the one that matters.
		return nil, err
	}
	s.log.Info("serving", "address", c.Settings.Address, "data_dir", c.DataDir)
	return s, nil
}

func (s *Server) start() (err error) {
	settings := s.config.Settings
	if s.holder, err = auth.NewHolder(settings.Credentials); err != nil {
		return err
	}
	if s.config.Listener == nil {
		if s.config.Listener, err = net.Listen("tcp", settings.ListenAddress()); err != nil {
			return fmt.Errorf("%w; stop what holds that port, or change the server's address", err)
		}
	}
	s.onClose(func() { _ = s.config.Listener.Close() }) // The log closes it too, once it is open.
	if err := s.openLog(); err != nil {
		return err
	}
	stopMetrics, err := s.meters.set.Serve(settings.MetricsListen, s.holder, s.ready)
	if err != nil {
		return err
	}
	s.onClose(stopMetrics)
	go settings.Watch(s.life, s.holder, s.log)
	return nil
}

func (s *Server) openLog() error {
	dir, err := datadir.Open(s.config.DataDir, datadir.Server, folderVersion)
	if err != nil {
		return err
	}
	s.closers = append(s.closers, dir.Close)
	store, err := history.Open(filepath.Join(dir.Path, "history.db"), s.log)
	if err != nil {
		return err
	}
	s.closers = append(s.closers, store.Close)
	s.replica = newReplica(store, s.holder, s.stop)
	if s.node, err = consensus.Open(s.config.consensus(dir, s.holder), s.replica); err != nil {
		return err
	}
	s.peers = locate.NewPool(s.holder, auth.RoleServer)
	s.onClose(s.peers.Close)
	s.trackers = newTrackerPool(s.holder)
	s.onClose(s.trackers.Close)
	s.meters = s.newMeters()
	s.node.Lead(s.lead)
	s.serve()
	s.closers = append(s.closers, s.node.Close)
	go func() {
		<-s.node.Done()
		s.stop(s.node.Err())
	}()
	return nil
}

func (c Config) consensus(dir *datadir.Dir, holder *auth.Holder) consensus.Config {
	return consensus.Config{
		Dir: filepath.Join(dir.Path, "raft"), Address: c.Settings.Address, Servers: c.Settings.Servers,
		Listener: c.Listener, Holder: holder, Logger: c.Logger,
		ElectionTimeout: c.Settings.ElectionTimeout.Duration, SnapshotBytes: int64(c.Settings.SnapshotBytes),
		Join: c.Join, Embedded: c.Embedded, FsyncDelay: c.FsyncDelay,
	}
}

func (s *Server) serve() {
	rpc := grpc.NewServer(
		grpc.Creds(s.node.Credentials()),
		grpc.UnaryInterceptor(s.gateCall), grpc.StreamInterceptor(s.gateStream),
		grpc.MaxRecvMsgSize(api.MaxMessageBytes),
		grpc.NumStreamWorkers(streamWorkers), grpc.WaitForHandlers(true),
		grpc.StaticStreamWindowSize(windowBytes), grpc.StaticConnWindowSize(windowBytes),
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: time.Minute}),
	)
	api.RegisterJobTrackerServer(rpc, clientService{Server: s})
	api.RegisterTrackersServer(rpc, trackerService{Server: s})
	grpc_health_v1.RegisterHealthServer(rpc, health.NewServer())
	reflection.Register(rpc)
	go func() { _ = rpc.Serve(s.node.Listener()) }() // It ends when the log closes its port.
	s.onClose(func() {
		if s.config.Embedded {
			rpc.Stop()
			return
		}
		defer time.AfterFunc(farewell, rpc.Stop).Stop()
		rpc.GracefulStop()
	})
}

func (s *Server) onClose(step func()) {
	s.closers = append(s.closers, func() error {
		step()
		return nil
	})
}

// Done is closed when the server stops by itself, and at Close.
func (s *Server) Done() <-chan struct{} { return s.life.Done() }

// Err is the fault that stopped the server, or nil.
func (s *Server) Err() error {
	if err := context.Cause(s.life); err != context.Canceled { //nolint:errorlint // Only a stop with no cause is this very value.
		return err
	}
	return nil
}

// Close hands leadership over, if another server can take it, and stops.
func (s *Server) Close() error { return s.close() }

func (s *Server) shutDown() (err error) {
	if s.config.Embedded && s.replica != nil {
		s.awaitNotifications()
	}
	for _, step := range slices.Backward(s.closers) {
		err = cmp.Or(err, step())
	}
	s.stop(nil)
	return err
}
