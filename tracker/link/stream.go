package link

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/internal/locate"
)

// suspectBeats is the silence, in heartbeats, after which the other servers are asked about an election.
const suspectBeats = 2

var (
	errReplaced = errors.New("the leader fell silent, and another was elected")
	errSilent   = errors.New("the leader has been silent for a whole grace period")
)

// conversation is one stream.
type conversation struct {
	*Link
	server locate.Server
	stream api.Trackers_ConnectClient
	end    context.CancelCauseFunc
	beat   *time.Ticker
	heard  atomic.Uint64 // Messages received.
}

// converse returns why the stream ended, once nothing more can come of it.
func (l *Link) converse(ctx context.Context, server locate.Server) error {
	ctx, end := context.WithCancelCause(ctx)
	c := &conversation{Link: l, server: server, end: end, beat: time.NewTicker(time.Duration(l.heartbeat.Load()))}
	var helpers sync.WaitGroup
	defer func() {
		end(nil)
		helpers.Wait()
		c.beat.Stop()
		l.connected.Store(false)
	}()
	helpers.Go(func() { c.watch(ctx) })
	var err error
	if c.stream, err = api.NewTrackersClient(server.Conn).Connect(ctx); err == nil {
		hello := l.handler.Open()
		helpers.Go(func() { c.speak(ctx, hello) })
		err = c.listen()
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return api.FromRPC(err)
}

func (c *conversation) listen() error {
	for {
		orders, err := c.stream.Recv()
		if err != nil {
			return err
		}
		c.heard.Add(1)
		if err := c.handler.Obey(orders); err != nil {
			return err
		}
		if beat := time.Duration(orders.HeartbeatMs) * time.Millisecond; beat > 0 && c.heartbeat.Swap(int64(beat)) != int64(beat) {
			c.beat.Reset(beat)
		}
		if welcome := orders.Welcome; welcome != nil {
			if welcome.GraceMs > 0 {
				c.grace.Store(welcome.GraceMs * int64(time.Millisecond))
			}
			c.locator.Learn(welcome.Servers)
			c.welcomes.Add(1)
			c.connected.Store(true)
			c.log.Info("connected to the leader", "leader", c.server.Address, "term", orders.Term)
			c.Wake()
		}
	}
}

// speak stops at a failure to send, whose cause comes to listen.
func (c *conversation) speak(ctx context.Context, report *api.Report) {
	for report == nil || c.stream.Send(report) == nil {
		if report.GetGoodbye() {
			_ = c.stream.CloseSend() // It never fails.
			return
		}
		beat := false
		select {
		case <-ctx.Done():
			return
		case <-c.wake:
		case <-c.beat.C:
			beat = true
		}
		leaving := c.leaving.Load()
		if report = c.handler.Report(beat); report == nil && (beat || leaving) {
			report = &api.Report{}
		}
		if leaving {
			report.Goodbye = true
		}
	}
}

// watch never drops a stream for a short silence, which a busy leader would pay for with a flood
// of handshakes. It waits beside the stream for a successor, and so moves as soon as there is one.
func (c *conversation) watch(ctx context.Context) {
	var quietBeats int
	var heard uint64
	stopSuspecting := func() {}
	defer func() { stopSuspecting() }()
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(c.watchInterval()):
		}
		if now := c.heard.Load(); now != heard {
			heard, quietBeats = now, 0
			stopSuspecting()
		} else if quietBeats++; quietBeats == suspectBeats {
			stopSuspecting = c.suspect(ctx)
		}
	}
}

// watchInterval is short at first, since the welcome may shorten the heartbeat.
func (c *conversation) watchInterval() time.Duration {
	if !c.Connected() && c.Welcomes() == 0 {
		return firstHeartbeat / 4
	}
	return time.Duration(c.heartbeat.Load())
}

func (c *conversation) suspect(ctx context.Context) (stop func()) {
	ctx, stop = context.WithTimeoutCause(ctx, time.Duration(c.grace.Load()), errSilent)
	go func() {
		if _, err := c.locator.Successor(ctx, c.server); err == nil {
			c.end(errReplaced)
		} else if errors.Is(context.Cause(ctx), errSilent) {
			c.end(errSilent)
		}
	}()
	return stop
}
