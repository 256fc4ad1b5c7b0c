package consensus

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"
	"google.golang.org/grpc/credentials"

	"github.com/jobtracker/jobtracker/internal/auth"
)

// The protocols that share the port, as TLS negotiates them.
const (
	protocolRaft   = "jobtracker-raft/1"
	protocolStatus = "jobtracker-status/1"
	protocolGRPC   = "h2"

	handshakeTimeout = 30 * time.Second
)

// port accepts a server's connections and sorts them by protocol.
type port struct {
	listener  net.Listener
	holder    *auth.Holder
	log       hclog.Logger
	clients   *connQueue
	servePeer func(protocol string, conn *tls.Conn)
}

func (p *port) serve(ctx context.Context) {
	defer context.AfterFunc(ctx, func() { _ = p.listener.Close() })()
	peers, clients := p.holder.ListenTLS(auth.RoleServer), p.holder.ListenTLS()
	peers.NextProtos, clients.NextProtos = []string{protocolRaft, protocolStatus}, []string{protocolGRPC}
	turns := make(chan struct{}, runtime.GOMAXPROCS(0))
	sorter := &tls.Config{MinVersion: tls.VersionTLS13, GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		if slices.Contains(hello.SupportedProtos, protocolRaft) || slices.Contains(hello.SupportedProtos, protocolStatus) {
			return peers, nil
		}
		hello.Conn.(*pacedConn).pace(turns)
		return clients, nil
	}}
	var handshakes sync.WaitGroup
	defer handshakes.Wait()
	for {
		raw, err := p.listener.Accept()
		if err == nil {
			handshakes.Go(func() { p.admit(ctx, &pacedConn{Conn: raw}, sorter) })
			continue
		}
		if ctx.Err() != nil || errors.Is(err, net.ErrClosed) {
			return
		}
		p.log.Warn("cannot accept a connection", "error", err)
		pause(ctx, 100*time.Millisecond, nil)
	}
}

func (p *port) admit(ctx context.Context, raw *pacedConn, sorter *tls.Config) {
	conn := tls.Server(raw, sorter)
	limited, cancel := context.WithTimeout(ctx, handshakeTimeout)
	err := conn.HandshakeContext(limited)
	cancel()
	raw.endPacing()
	if err != nil {
		p.log.Debug("handshake failed", "from", raw.RemoteAddr(), "error", err)
		_ = conn.Close()
		return
	}
	if protocol := conn.ConnectionState().NegotiatedProtocol; protocol == protocolRaft || protocol == protocolStatus {
		p.servePeer(protocol, conn)
	} else {
		p.clients.put(ctx, conn)
	}
}

// pacedConn lets only a few handshakes compute at once. Thousands of trackers
// reconnecting would otherwise fill the run queue, and starve the heartbeats.
// A handshake gives its turn back while it waits for the network.
type pacedConn struct {
	net.Conn
	turns chan struct{} // set while this handshake takes turns
}

func (c *pacedConn) pace(turns chan struct{}) {
	c.turns = turns
	turns <- struct{}{}
}

func (c *pacedConn) endPacing() {
	if c.turns != nil {
		<-c.turns
		c.turns = nil
	}
}

func (c *pacedConn) Read(p []byte) (int, error) {
	if turns := c.turns; turns != nil {
		c.endPacing()
		defer c.pace(turns)
	}
	return c.Conn.Read(p)
}

// connQueue is a listener of connections that were accepted elsewhere.
type connQueue struct {
	address net.Addr
	conns   chan net.Conn
	closed  context.Context
	close   context.CancelFunc
}

func newConnQueue(address net.Addr) *connQueue {
	q := &connQueue{address: address, conns: make(chan net.Conn)}
	q.closed, q.close = context.WithCancel(context.Background())
	return q
}

func (q *connQueue) put(ctx context.Context, conn net.Conn) {
	select {
	case q.conns <- conn:
		return
	case <-q.closed.Done():
	case <-ctx.Done():
	}
	_ = conn.Close()
}

func (q *connQueue) Accept() (net.Conn, error) {
	select {
	case conn := <-q.conns:
		return conn, nil
	case <-q.closed.Done():
		return nil, net.ErrClosed
	}
}

func (q *connQueue) Addr() net.Addr { return q.address }

func (q *connQueue) Close() error {
	q.close()
	return nil
}

// handshaken tells gRPC of a handshake that the port has already made.
type handshaken struct {
	credentials.TransportCredentials
}

func (h handshaken) Clone() credentials.TransportCredentials { return h }

func (handshaken) ServerHandshake(conn net.Conn) (net.Conn, credentials.AuthInfo, error) {
	secure, ok := conn.(*tls.Conn)
	if !ok {
		return nil, nil, errors.New("the connection is not from the node's listener")
	}
	return conn, credentials.TLSInfo{
		State:          secure.ConnectionState(),
		CommonAuthInfo: credentials.CommonAuthInfo{SecurityLevel: credentials.PrivacyAndIntegrity},
	}, nil
}
