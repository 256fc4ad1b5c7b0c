package locate

import (
	"errors"
	"sync"

	"google.golang.org/grpc"
	"google.golang.org/grpc/connectivity"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/internal/auth"
)

// ErrClosed is what a closed Pool or Locator fails with.
var ErrClosed = errors.New("the connection to the cluster was closed")

// Pool keeps one connection to each node of a role. It is safe for concurrent use.
type Pool struct {
	holder  *auth.Holder
	role    auth.Role
	options []grpc.DialOption

	mu     sync.Mutex
	closed bool
	conns  map[string]*grpc.ClientConn
}

// NewPool connects to nothing yet.
func NewPool(holder *auth.Holder, role auth.Role, options ...grpc.DialOption) *Pool {
	return &Pool{holder: holder, role: role, conns: map[string]*grpc.ClientConn{}, options: append([]grpc.DialOption{
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(api.MaxMessageBytes)),
		grpc.WithDisableServiceConfig(),
	}, options...)}
}

// Conn returns the connection to one node. It replaces a failed one, which would refuse calls until gRPC's back-off ends.
func (p *Pool) Conn(address string) (*grpc.ClientConn, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return nil, ErrClosed
	}
	if conn := p.conns[address]; conn != nil {
		if state := conn.GetState(); state != connectivity.TransientFailure && state != connectivity.Shutdown {
			return conn, nil
		}
		_ = conn.Close()
	}
	conn, err := p.holder.Dial(address, p.role, p.options...)
	if err == nil {
		p.conns[address] = conn
	}
	return conn, err
}

func (p *Pool) ready(address string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	conn := p.conns[address]
	return conn != nil && conn.GetState() == connectivity.Ready
}

// Close ends all connections.
func (p *Pool) Close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closed = true
	for _, conn := range p.conns {
		_ = conn.Close()
	}
}
