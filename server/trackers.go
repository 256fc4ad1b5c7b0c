package server

import (
	"context"
	"time"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/fsm"
	"github.com/jobtracker/jobtracker/internal/wake"
	"github.com/jobtracker/jobtracker/server/dispatch"
)

// firstBeat is due if a tracker's join has not been committed by then.
const firstBeat = 100 * time.Millisecond

// trackerService is what trackers ask of the leader.
type trackerService struct {
	api.UnimplementedTrackersServer
	*Server
}

func (trackerService) Connect(stream api.Trackers_ConnectServer) error {
	t := callOf(stream.Context()).term
	hello, err := stream.Recv()
	if err != nil {
		return err
	}
	posted := wake.New()
	var session *dispatch.Session
	if err := t.locked(func(*fsm.State) (err error) {
		session, err = t.leader.Open(time.Now(), hello, posted.Raise)
		return err
	}); err != nil {
		return err
	}
	t.work.Raise()
	defer t.hangUp(session)
	go t.hear(stream, session)
	return t.command(stream, session, posted)
}

// hear ends with the stream, which ends when Connect returns.
func (t *term) hear(stream api.Trackers_ConnectServer, session *dispatch.Session) {
	defer t.hangUp(session)
	for {
		report, err := stream.Recv()
		if err != nil {
			return
		}
		_ = t.locked(func(*fsm.State) error {
			if session.Hear(time.Now(), report) {
				t.work.Raise()
			}
			return nil
		})
	}
}

func (t *term) hangUp(session *dispatch.Session) {
	_ = t.locked(func(*fsm.State) error {
		session.Hangup(time.Now())
		return nil
	})
}

// command sends orders as they come, and a heartbeat when there are none.
func (t *term) command(stream api.Trackers_ConnectServer, session *dispatch.Session, posted wake.Signal) error {
	interval := firstBeat
	beat := time.NewTimer(interval)
	defer beat.Stop()
	for {
		due := false
		select {
		case <-posted:
		case <-beat.C:
			due = true
		case <-t.ctx.Done():
			return errDeposed
		}
		var orders *api.Orders
		err := t.locked(func(*fsm.State) (err error) {
			interval = t.leader.Heartbeat()
			orders, err = session.Take(due)
			return err
		})
		if orders != nil {
			err = stream.Send(orders)
			beat.Reset(interval)
		}
		if err != nil {
			return err
		}
	}
}

// settled runs a read whose answer, if it has one, cannot be out of date. Only a refusal needs proof of leadership.
func (t *term) settled(ctx context.Context, read func(*fsm.State) error) error {
	if t.locked(read) == nil {
		return nil
	}
	if err := t.confirm(ctx); err != nil {
		return err
	}
	return t.locked(read)
}

func (trackerService) ListWinners(ctx context.Context, request *api.ListWinnersRequest) (page *api.Winners, err error) {
	err = callOf(ctx).settled(ctx, func(state *fsm.State) (err error) {
		page, err = dispatch.Winners(state, request)
		return err
	})
	return page, err
}

func (trackerService) GetChunk(ctx context.Context, request *api.GetChunkRequest) (*api.Chunk, error) {
	chunk := &api.Chunk{}
	return chunk, callOf(ctx).settled(ctx, func(state *fsm.State) error {
		var held bool
		if chunk.Data, held = state.Chunk(request.Hash); !held {
			return api.Refuse(api.Refusal_NOT_FOUND, "the servers no longer hold that file, since its job has ended")
		}
		return nil
	})
}
