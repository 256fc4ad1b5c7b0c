// Package link keeps one stream open between a tracker and whichever server leads.
// It knows nothing of attempts, so simulated trackers use it too.
package link

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/internal/auth"
	"github.com/jobtracker/jobtracker/internal/locate"
	"github.com/jobtracker/jobtracker/internal/wake"
)

const (
	// Until a leader says otherwise:
	firstHeartbeat = time.Second
	firstGrace     = 10 * time.Second
	// smallHeartbeat is that of a cluster whose trackers can all return at once.
	smallHeartbeat = 100 * time.Millisecond
	outageWarning  = 5 * time.Second
	refusedPause   = 250 * time.Millisecond
)

// Handler is a tracker's side of the conversation: see the methods of ledger.Ledger.
// Obey and Report may be called at the same time. No call for an old stream follows Open.
type Handler interface {
	// Open returns the full report that begins a stream.
	Open() *api.Report
	// Obey takes orders. An error closes their stream.
	Obey(*api.Orders) error
	// Report returns what is new, or nil. With beat, a heartbeat is due, which is the time to add progress.
	Report(beat bool) *api.Report
}

// Link connects a Handler to the leader.
type Link struct {
	locator *locate.Locator
	handler Handler
	log     hclog.Logger

	wake             wake.Signal
	leaving          atomic.Bool
	connected        atomic.Bool
	heartbeat, grace atomic.Int64 // As durations.
	welcomes         atomic.Uint64
}

// New makes a Link, which does nothing until Run. The locator stays the caller's to close.
func New(locator *locate.Locator, handler Handler, log hclog.Logger) *Link {
	l := &Link{locator: locator, handler: handler, log: log, wake: wake.New()}
	l.heartbeat.Store(int64(firstHeartbeat))
	l.grace.Store(int64(firstGrace))
	return l
}

// Wake has Report called soon. Calls that come while a report is being sent share the next one.
func (l *Link) Wake() { l.wake.Raise() }

// Leave sends a goodbye, if there is a stream, after which Run returns.
func (l *Link) Leave() {
	l.leaving.Store(true)
	l.Wake()
}

// Connected reports whether a leader has welcomed the tracker on a stream that is still open.
func (l *Link) Connected() bool { return l.connected.Load() }

// Welcomes counts the streams that a leader has accepted.
func (l *Link) Welcomes() uint64 { return l.welcomes.Load() }

// Run returns nil when ctx ends or after Leave. It outlasts any outage, and fails
// only if the cluster will never have this tracker: its name is taken, or its credentials are refused.
func (l *Link) Run(ctx context.Context) error {
	var refusedSince time.Time
	var lastFault string
	for {
		welcomes := l.Welcomes()
		err := l.connect(ctx)
		if ctx.Err() != nil || l.leaving.Load() {
			return nil
		}
		if l.Welcomes() > welcomes {
			refusedSince, lastFault = time.Time{}, ""
		}
		if fault := status.Convert(err).Message(); fault != lastFault {
			lastFault = fault
			l.log.Warn("not connected to a leader; attempts keep running", "cause", fault)
		}
		pause := l.spread()
		switch {
		case api.CodeOf(err) == api.Refusal_NAME_TAKEN:
			return err
		case auth.Rejected(err) && l.Welcomes() == 0:
			return fmt.Errorf("join the cluster: %w", err)
		case refused(err):
			// Renewed credentials may be on their way.
			if refusedSince.IsZero() {
				refusedSince = time.Now()
			}
			if l.Welcomes() == 0 || time.Since(refusedSince) > time.Duration(l.grace.Load()) {
				return fmt.Errorf("join the cluster: %s", status.Convert(err).Message())
			}
			pause += refusedPause
		case auth.Rejected(err): // A fault in the servers' credentials is an outage like any other.
			pause += refusedPause
		}
		select {
		case <-ctx.Done():
		case <-time.After(pause):
		}
	}
}

func (l *Link) connect(ctx context.Context) error {
	search, cancel := context.WithTimeout(ctx, outageWarning)
	defer cancel()
	server, err := l.locator.Leader(search)
	if err != nil {
		return err
	}
	err = l.converse(ctx, server)
	if !errors.Is(err, errReplaced) {
		l.locator.Forget(server)
	}
	return err
}

// spread keeps a large cluster's handshakes from starving the election that they all wait for.
// The leader stretches the heartbeat with the number of trackers, so a small cluster waits for nothing.
func (l *Link) spread() time.Duration {
	if l.Welcomes() == 0 {
		return 0
	}
	return rand.N(max(time.Duration(l.heartbeat.Load())-smallHeartbeat, 1))
}

// refused reports whether it is the servers that will not have the tracker's credentials.
func refused(err error) bool {
	if auth.Rejected(err) {
		return errors.Is(err, auth.ErrRefused)
	}
	return status.Code(err) == codes.Unauthenticated || status.Code(err) == codes.PermissionDenied
}
