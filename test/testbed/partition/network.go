// Package partition cuts the network between processes on loopback, in one direction or both, with no privileges.
//
// Each process is reached through a proxy, which learns from /proc who has called. A cut holds bytes and
// hang-ups back until it heals, as lost packets do, so neither end is told of it.
package partition

import (
	"context"
	"net"
	"slices"
	"sync"
)

const (
	// Anyone stands for each name in a cut.
	Anyone = "*"
	// Outside is the name of each caller that was not added, such as a client.
	Outside = "outside"
)

type cut struct{ from, to string }

// Network is safe for concurrent use.
type Network struct {
	life  context.Context
	close context.CancelFunc

	mu     sync.Mutex
	pids   map[string]func() int
	cuts   []cut
	healed chan struct{}
}

// New returns a network with no cuts.
func New() *Network {
	n := &Network{pids: map[string]func() int{}, healed: make(chan struct{})}
	n.life, n.close = context.WithCancel(context.Background())
	return n
}

// Add names a process, and passes the connections that come to front on to back. Pid is asked afresh, since processes restart.
func (n *Network) Add(name string, pid func() int, front, back string) error {
	listener, err := net.Listen("tcp", front)
	if err != nil {
		return err
	}
	context.AfterFunc(n.life, func() { _ = listener.Close() })
	n.mu.Lock()
	defer n.mu.Unlock()
	n.pids[name] = pid
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go n.relay(conn, name, back)
		}
	}()
	return nil
}

// Cut holds back what from sends to to.
func (n *Network) Cut(from, to string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.cuts = append(n.cuts, cut{from, to})
}

// Sever cuts both directions.
func (n *Network) Sever(a, b string) {
	n.Cut(a, b)
	n.Cut(b, a)
}

// Heal ends all cuts, and delivers what they held back.
func (n *Network) Heal() {
	n.mu.Lock()
	defer n.mu.Unlock()
	close(n.healed)
	n.cuts, n.healed = nil, make(chan struct{})
}

// Close ends the proxies and their connections.
func (n *Network) Close() { n.close() }

// party gives a name, which for a caller is slow to find, and so is found only during a cut.
type party func() string

func (p party) is(name string) bool { return name == Anyone || name == p() }

func (n *Network) relay(caller net.Conn, name, back string) {
	defer caller.Close()
	from, to := party(sync.OnceValue(func() string { return n.owner(caller) })), party(func() string { return name })
	n.awaitWay(from, to)
	callee, err := net.Dial("tcp", back)
	if err != nil {
		n.awaitWay(to, from)
		return
	}
	defer callee.Close()
	ctx, hangUp := context.WithCancel(n.life)
	go n.pump(caller, callee, from, to, hangUp)
	go n.pump(callee, caller, to, from, hangUp)
	<-ctx.Done()
}

func (n *Network) pump(source, sink net.Conn, from, to party, hangUp func()) {
	defer hangUp()
	buffer := make([]byte, 32<<10)
	for {
		count, err := source.Read(buffer)
		if n.awaitWay(from, to); err != nil {
			return
		}
		if _, err := sink.Write(buffer[:count]); err != nil {
			n.awaitWay(to, from)
			return
		}
	}
}

func (n *Network) awaitWay(from, to party) {
	for n.life.Err() == nil {
		n.mu.Lock()
		cuts, healed := n.cuts, n.healed
		n.mu.Unlock()
		if !slices.ContainsFunc(cuts, func(c cut) bool { return from.is(c.from) && to.is(c.to) }) {
			return
		}
		select {
		case <-healed:
		case <-n.life.Done():
		}
	}
}
