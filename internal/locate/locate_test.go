package locate_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/internal/auth"
	"github.com/jobtracker/jobtracker/internal/config"
	"github.com/jobtracker/jobtracker/internal/locate"
	"github.com/jobtracker/jobtracker/test/must"
)

func TestOneServerLeadsToTheOthers(t *testing.T) {
	c := newCluster(t)
	c.elect(2)
	l := c.locator(locate.Config{Servers: c.addresses[:1]})
	old := c.expect(l, 2, 1)
	c.servers[0].Stop()
	c.elect(1)
	l.Forget(old)
	c.expect(l, 1, 2)
	l.Forget(old) // A late failure of the old leader.
	c.elect(2)
	c.expect(l, 1, 2)
}

func TestADeadServerIsPassedOver(t *testing.T) {
	c := newCluster(t)
	c.elect(1)
	c.servers[0].Stop()
	c.expect(c.locator(locate.Config{Servers: c.addresses}), 1, 1)
}

func TestCallsAreRelayedUntilTheLeaderIsConnected(t *testing.T) {
	c := newCluster(t)
	c.elect(2)
	l := c.locator(locate.Config{Servers: c.addresses[:1], Relay: true})
	for server := c.expect(l, 0, 1); server.Address != c.addresses[2]; time.Sleep(time.Millisecond) {
		var err error
		server, err = l.Leader(t.Context())
		must.OK(t, err)
	}
}

func TestAPinnedLocatorKeepsToItsServer(t *testing.T) {
	c := newCluster(t)
	c.elect(2)
	l := c.locator(locate.Config{Servers: c.addresses[:1], Pinned: true})
	for range 20 {
		c.expect(l, 0, 1)
	}
	if got := l.Addresses(); !slices.Equal(got, c.addresses[:1]) {
		t.Errorf("it would ask %v", got)
	}
}

func TestAnOutageSaysWhoAnsweredAndEndsWithAnElection(t *testing.T) {
	c := newCluster(t)
	c.servers[0].Stop()
	c.servers[1].Stop()
	l := c.locator(locate.Config{Servers: c.addresses})
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		defer cancel()
		for ctx.Err() == nil && (l.Outage().Reached == 0 || strings.Count(l.Outage().Error(), "connection refused") < 2) {
			time.Sleep(time.Millisecond)
		}
	}()
	_, err := l.Leader(ctx)
	want := "no leader: reached 1 of 3 servers, and a majority is 2 (" + c.addresses[0] + ": connection refused; " + c.addresses[1] + ": connection refused)"
	if api.CodeOf(err) != api.Refusal_NO_LEADER || err.Error() != want {
		t.Errorf("got %v, want %s", err, want)
	}
	go c.elect(2)
	c.expect(l, 2, 1)
}

func TestAnotherClustersCredentialsFailWithNoWait(t *testing.T) {
	c := newCluster(t)
	c.elect(0)
	other, err := config.NewCluster(c.addresses)
	must.OK(t, err)
	c.client = other.Client.Credentials
	if _, err := c.locator(locate.Config{Servers: c.addresses}).Leader(t.Context()); !auth.Rejected(err) {
		t.Errorf("got %v, want a rejection", err)
	}
}

func TestCallRepeatsOnlyTransientFailures(t *testing.T) {
	c := newCluster(t)
	c.elect(0)
	var called []string
	err := c.locator(locate.Config{Servers: c.addresses}).Call(t.Context(), func(_ context.Context, server locate.Server) error {
		if called = append(called, server.Address); len(called) > 1 {
			return api.Refuse(api.Refusal_CONFLICT, "the job has ended")
		}
		c.elect(1)
		return api.Refuse(api.Refusal_NOT_LEADER, "deposed")
	})
	if api.CodeOf(err) != api.Refusal_CONFLICT || !slices.Equal(called, c.addresses[:2]) {
		t.Errorf("called %v, and got %v", called, err)
	}
}

func TestACallThatHangsMovesToTheNextLeader(t *testing.T) {
	c := newCluster(t)
	c.elect(0)
	must.OK(t, c.locator(locate.Config{Servers: c.addresses}).Call(t.Context(), func(ctx context.Context, server locate.Server) error {
		if server.Address == c.addresses[1] {
			return nil
		}
		c.elect(1)
		<-ctx.Done()
		return ctx.Err()
	}))
}

func TestTheCallersOwnEndIsNoFailover(t *testing.T) {
	c := newCluster(t)
	c.elect(0)
	l, enough := c.locator(locate.Config{Servers: c.addresses}), errors.New("enough")
	ctx, cancel := context.WithCancelCause(t.Context())
	err := l.Call(ctx, func(ctx context.Context, _ locate.Server) error {
		cancel(enough)
		return ctx.Err()
	})
	if !errors.Is(err, enough) {
		t.Errorf("got %v", err)
	}
	for _, server := range c.servers {
		server.Stop()
	}
	c.expect(l, 0, 1) // It need not ask again.
}

func TestSuccessorWaitsForALaterTerm(t *testing.T) {
	c := newCluster(t)
	c.elect(0)
	l := c.locator(locate.Config{Servers: c.addresses})
	old := c.expect(l, 0, 1)
	time.AfterFunc(200*time.Millisecond, func() { c.elect(2) }) // Servers name the old leader first.
	if next, err := l.Successor(t.Context(), old); err != nil || next.Address != c.addresses[2] {
		t.Errorf("got %q, %v", next.Address, err)
	}
}

func TestAClosedLocatorFails(t *testing.T) {
	c := newCluster(t)
	c.elect(0)
	l := c.locator(locate.Config{Servers: c.addresses})
	c.expect(l, 0, 1)
	l.Close()
	if _, err := l.Leader(t.Context()); !errors.Is(err, locate.ErrClosed) {
		t.Errorf("got %v", err)
	}
}
