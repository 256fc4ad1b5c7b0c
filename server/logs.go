package server

import (
	"context"
	"errors"
	"io"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/status"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/fsm"
	"github.com/jobtracker/jobtracker/internal/auth"
	"github.com/jobtracker/jobtracker/internal/locate"
)

// trackerSilence is how long a connection to a tracker may be idle before it is dropped, or silent before it is probed.
const trackerSilence = 10 * time.Second

// newTrackerPool spares a job of many short logs a handshake for each.
func newTrackerPool(holder *auth.Holder) *locate.Pool {
	return locate.NewPool(holder, auth.RoleTracker, grpc.WithIdleTimeout(trackerSilence),
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: trackerSilence, Timeout: trackerSilence}))
}

// GetLog relays a log from the tracker that holds it, which takes no user's calls.
func (clientService) GetLog(request *api.GetLogRequest, stream api.JobTracker_GetLogServer) error {
	ctx, cancel := context.WithCancel(stream.Context())
	defer cancel()
	c := callOf(ctx)
	defer context.AfterFunc(c.ctx, cancel)()
	job, err := c.ownJob(ctx, request.Job)
	if err != nil {
		return err
	}
	attempt := request.Attempt.Key()
	attempt.Job = job.Id.Seq
	tracker, err := c.trackerOf(attempt, request.Tracker)
	if err != nil {
		return err
	}
	err = c.copyLog(ctx, tracker.Address, &api.ReadLogRequest{
		JobUid: job.Uid, Attempt: attempt.ID(), Stream: request.Stream, Offset: request.Offset, Follow: request.Follow,
	}, stream.Send)
	switch {
	case err == nil:
		return nil
	case c.ctx.Err() != nil:
		return errDeposed
	// Canceled is also what a call gets when another has replaced their failed connection.
	case status.Code(err) == codes.Unavailable || status.Code(err) == codes.Canceled || auth.Rejected(err):
		return api.Refuse(api.Refusal_TRACKER_UNREACHABLE, "the log is on tracker %q, which does not answer at %s; try again once it runs",
			tracker.Name, tracker.Address)
	default:
		return err
	}
}

func (t *term) trackerOf(attempt api.AttemptKey, name string) (info *api.TrackerInfo, err error) {
	if name == "" {
		if name, err = t.replica.history.TrackerOf(attempt); err != nil {
			return nil, err
		}
	}
	err = t.locked(func(state *fsm.State) error {
		tracker := state.Tracker(name)
		if info = tracker.GetInfo(); info == nil || tracker.Lost { // To dial a dead machine takes many seconds.
			return api.Refuse(api.Refusal_TRACKER_UNREACHABLE, "the log is on tracker %q, which is lost; try again once it runs", name)
		}
		return nil
	})
	return info, err
}

func (s *Server) copyLog(ctx context.Context, address string, request *api.ReadLogRequest, send func(*api.LogData) error) error {
	conn, err := s.trackers.Conn(address)
	if err != nil {
		return err
	}
	log, err := api.NewTaskTrackerClient(conn).ReadLog(ctx, request)
	for err == nil {
		var data *api.LogData
		if data, err = log.Recv(); err == nil {
			err = send(data)
		}
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}
