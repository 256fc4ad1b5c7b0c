package consensus

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/raft"
)

const (
	// maxPooled is one connection for heartbeats and one for entries.
	maxPooled = 2
	// stallTimeouts is how many election time-outs a message, or a write to the leader's disk, may take.
	stallTimeouts = 20
)

// errStranger means that another server answers at a member's address.
var errStranger = errors.New("another server answers there")

// greeting opens a Raft connection. The reply is the other end's own.
type greeting struct {
	Cluster string        `json:"cluster"`
	ID      raft.ServerID `json:"id"` // of the server that was dialled
}

// streams gives the library its connections.
type streams struct {
	*connQueue
	node *Node
}

// routeAddr lets a route pass for a network address.
type routeAddr raft.ServerAddress

func (routeAddr) Network() string  { return "tcp" }
func (a routeAddr) String() string { return string(a) }

func (s streams) Dial(route raft.ServerAddress, _ time.Duration) (net.Conn, error) {
	n, peer := s.node, memberAt(route, false)
	ctx, cancel := context.WithTimeout(n.life, n.prober.timeout)
	defer cancel()
	conn, err := dialPeer(ctx, n.life, n.config.Holder, peer.address, protocolRaft)
	if err != nil {
		return nil, err
	}
	deadline, _ := ctx.Deadline()
	want, got := greeting{n.ClusterID(), peer.id}, greeting{}
	if err = cmp.Or(conn.SetDeadline(deadline), writeFrame(conn, want)); err == nil {
		err = readFrame(conn, &got)
	}
	if err == nil && got != want {
		err = fmt.Errorf("%w: %s of cluster %q, not %s of %q", errStranger, got.ID, got.Cluster, want.ID, want.Cluster)
	}
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return conn, nil
}

// serveRaft hands the library only connections that are meant for this very server.
func (n *Node) serveRaft(conn *peerConn) {
	var want greeting
	err := readFrame(conn, &want)
	if err == nil && want.ID == n.self.id {
		err = n.folder.ballot.update(func(b *ballot) {
			if n.folder.empty() {
				b.Cluster = want.Cluster
			}
		})
	}
	own := greeting{n.ClusterID(), n.self.id}
	if err != nil || writeFrame(conn, own) != nil || own != want {
		_ = conn.Close()
		return
	}
	conn.onClose = n.watch.hangUp.Raise
	n.transport.accepted.put(n.life, conn)
}

// transport is the library's own, with retries on the way out and an inbox on the way in.
type transport struct {
	*raft.NetworkTransport
	node        *Node
	accepted    *connQueue
	unreachable sync.Map // of routes, so that an outage is logged once
}

func newTransport(n *Node) *transport {
	accepted := newConnQueue(routeAddr(n.self.route()))
	return &transport{node: n, accepted: accepted, NetworkTransport: raft.NewNetworkTransportWithConfig(&raft.NetworkTransportConfig{
		Stream:  streams{accepted, n},
		Logger:  libraryLogger(n.log),
		MaxPool: maxPooled,
		Timeout: stallTimeouts * n.config.ElectionTimeout,
		// A pipeline sticks for good after a follower's write fails.
		MaxRPCsInFlight:         1,
		MsgpackUseNewTimeFormat: true,
	})}
}

func (t *transport) Consumer() <-chan raft.RPC { return t.node.inbox.out }

// SetHeartbeatHandler ignores the library's handler, which changes the term beside the main loop and races with it.
func (t *transport) SetHeartbeatHandler(func(raft.RPC)) {
	t.NetworkTransport.SetHeartbeatHandler(t.node.inbox.heartbeat)
}

// AppendEntries keeps trying for as long as it makes sense. After an error the
// library backs off for seconds, and a returning follower would wait that long.
func (t *transport) AppendEntries(id raft.ServerID, route raft.ServerAddress, request *raft.AppendEntriesRequest, response *raft.AppendEntriesResponse) error {
	n, timeout := t.node, t.node.config.ElectionTimeout
	<-n.started
	for wait := time.Millisecond; ; wait = min(2*wait, timeout/4) {
		err := errors.New("this server's disk does not answer")
		// A leader that cannot write falls silent, so that another takes over.
		if n.folder.log.stalledFor() < stallTimeouts*timeout {
			err = redial(func() error { return t.NetworkTransport.AppendEntries(id, route, request, response) })
		}
		if err == nil {
			break
		}
		if !t.stillWanted(route, request.Term) {
			return err
		}
		if _, known := t.unreachable.LoadOrStore(route, true); !known {
			n.log.Warn("cannot reach a server", "address", memberAt(route, false).address, "error", err)
		}
		if errors.Is(err, errStranger) {
			wait = 4 * timeout
		}
		pause(n.life, wait, nil)
	}
	if _, known := t.unreachable.LoadAndDelete(route); known {
		n.log.Info("reached a server again", "address", memberAt(route, false).address)
	}
	if len(request.Entries) == 0 {
		return nil
	}
	return n.folder.log.awaitDurable(request.Entries[len(request.Entries)-1].Index)
}

func (t *transport) stillWanted(route raft.ServerAddress, term uint64) bool {
	n := t.node
	return n.life.Err() == nil && n.leads(term) && slices.ContainsFunc(n.roster(), func(m member) bool { return m.route() == route })
}

func (t *transport) RequestVote(id raft.ServerID, route raft.ServerAddress, request *raft.RequestVoteRequest, response *raft.RequestVoteResponse) error {
	return redial(func() error { return t.NetworkTransport.RequestVote(id, route, request, response) })
}

func (t *transport) RequestPreVote(id raft.ServerID, route raft.ServerAddress, request *raft.RequestPreVoteRequest, response *raft.RequestPreVoteResponse) error {
	return redial(func() error { return t.NetworkTransport.RequestPreVote(id, route, request, response) })
}

// redial gets past pooled connections to a server that has since restarted.
func redial(call func() error) (err error) {
	for range maxPooled + 1 {
		err = call()
		if failed, ok := errors.AsType[*net.OpError](err); err == nil || timedOut(err) || errors.Is(err, errStranger) || ok && failed.Op == "dial" {
			break
		}
	}
	return err
}
