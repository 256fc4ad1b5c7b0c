package shuffle

import (
	"sync"
	"time"

	"google.golang.org/grpc"

	"github.com/jobtracker/jobtracker/api"
)

const (
	maxIdlePeers = 32
	peerIdle     = time.Minute
	windowBytes  = 2 << 20
)

// peerPool shares one connection to each tracker among the reduces here.
type peerPool struct {
	dial func(address string, options ...grpc.DialOption) (*grpc.ClientConn, error)

	mu    sync.Mutex
	peers map[string]*peer
}

type peer struct {
	conn  *grpc.ClientConn
	users int
}

// use forgets a connection on which call fails, so that the next call does not wait out its back-off.
func (p *peerPool) use(address string, call func(api.ShuffleClient) error) error {
	held, err := p.acquire(address)
	if err != nil {
		return err
	}
	err = call(api.NewShuffleClient(held.conn))

	p.mu.Lock()
	defer p.mu.Unlock()
	held.users--
	if p.peers[address] == held && (err != nil || held.users == 0 && len(p.peers) > maxIdlePeers) {
		delete(p.peers, address)
	}
	if p.peers[address] != held && held.users == 0 {
		_ = held.conn.Close()
	}
	return err
}

func (p *peerPool) acquire(address string) (*peer, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.peers[address] == nil {
		conn, err := p.dial(address,
			grpc.WithStaticStreamWindowSize(windowBytes),
			grpc.WithStaticConnWindowSize(4*windowBytes),
			grpc.WithIdleTimeout(peerIdle))
		if err != nil {
			return nil, err
		}
		p.peers[address] = &peer{conn: conn}
	}
	p.peers[address].users++
	return p.peers[address], nil
}

func (p *peerPool) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, held := range p.peers {
		_ = held.conn.Close()
	}
	clear(p.peers)
}
