package tracker

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"path/filepath"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/keepalive"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/internal/auth"
	"github.com/jobtracker/jobtracker/tracker/logs"
	"github.com/jobtracker/jobtracker/tracker/shuffle"
)

const (
	handshakeTimeout = 20 * time.Second
	// queuePoll is how often a follower of logs looks whether its attempt has left the queue.
	queuePoll = 20 * time.Millisecond
)

func (t *Tracker) listen() (err error) {
	if t.config.Listener == nil {
		anyPort := ":0"
		if t.config.Embedded {
			anyPort = "127.0.0.1:0"
		}
		if t.config.Listener, err = net.Listen("tcp", cmp.Or(t.config.Settings.Listen, anyPort)); err != nil {
			return fmt.Errorf("%w; choose another address with --listen", err)
		}
	}
	t.onClose(func() { _ = t.config.Listener.Close() }) // The server may have closed it.
	return nil
}

func (t *Tracker) openShuffle() (err error) {
	t.shuffle, err = shuffle.Open(shuffle.Config{
		Dir:  filepath.Join(t.dir.Path, shuffleFolder),
		Name: t.info.Name,
		Dial: func(address string, options ...grpc.DialOption) (*grpc.ClientConn, error) {
			return t.holder.Dial(address, auth.RoleTracker, options...)
		},
		Authorize: func(ctx context.Context) error {
			_, err := t.holder.Authorize(ctx, auth.RoleTracker)
			return err
		},
	})
	if err == nil {
		t.onClose(func() { t.shuffle.Close() })
	}
	return err
}

// serve gives logs to servers and map outputs to trackers. No user gets past the handshake.
func (t *Tracker) serve() {
	server := grpc.NewServer(append(shuffle.ServerOptions(),
		grpc.Creds(t.holder.ServerCredentials(auth.RoleServer, auth.RoleTracker)),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: time.Second}), // Servers probe a silent log.
		grpc.ConnectionTimeout(handshakeTimeout))...)
	api.RegisterTaskTrackerServer(server, logService{tracker: t})
	t.shuffle.Register(server)
	t.background(func(ctx context.Context) {
		context.AfterFunc(ctx, server.Stop)
		if err := server.Serve(t.config.Listener); ctx.Err() == nil {
			t.stop(fmt.Errorf("serve %s: %w", t.info.Address, err))
		}
	})
}

type logService struct {
	api.UnimplementedTaskTrackerServer
	tracker *Tracker
}

func (s logService) ReadLog(request *api.ReadLogRequest, stream api.TaskTracker_ReadLogServer) error {
	t, ctx := s.tracker, stream.Context()
	if _, err := t.holder.Authorize(ctx, auth.RoleServer); err != nil {
		return err
	}
	for t.queued(logs.ID{JobUID: request.JobUid, Attempt: request.Attempt.Key()}) {
		if !request.Follow {
			return nil
		}
		select {
		case <-time.After(queuePoll):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return t.logs.Read(ctx, request, stream.Send)
}

func (t *Tracker) queued(id logs.ID) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.ledger.Wanted(id.Attempt) && t.runs[id.Attempt] == nil
}
