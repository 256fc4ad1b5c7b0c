// Package locate keeps connections to a cluster's servers and finds the leader among them.
//
// Nothing here polls for an election: servers hold a FindLeader call until they know a new leader,
// so a caller learns of one as soon as any server does.
package locate

import (
	"context"
	"slices"
	"sync"

	"google.golang.org/grpc"

	"github.com/jobtracker/jobtracker/internal/auth"
)

// Config says whom a Locator may talk to.
type Config struct {
	Holder  *auth.Holder
	Servers []string
	// Relay lets calls go through a follower. That spares a short-lived client a second handshake,
	// and serves one that cannot reach the leader.
	Relay bool
	// Pinned keeps to Servers, whatever they say of other members. It implies Relay.
	Pinned      bool
	DialOptions []grpc.DialOption
}

// Server is where to send calls, for as long as Term lasts.
type Server struct {
	Address string // The leader's, unless Config.Relay allows a follower's.
	Term    uint64
	Conn    *grpc.ClientConn // The Locator's own: do not close it, nor keep it past a failure.
}

// Locator is safe for concurrent use.
type Locator struct {
	*Pool
	config    Config
	searching chan struct{} // Held by the one caller who searches for all.

	mu      sync.Mutex
	members []string         // As the servers last listed them.
	faults  map[string]error // How each server last answered: nil if it did.
	known   sighting
	stale   bool
	relayed int
}

// sighting is one server's word on who leads.
type sighting struct {
	witness, leader string
	term            uint64
}

// relayedCalls is how many calls go through a follower before a connection to the leader pays.
const relayedCalls = 4

// New makes a Locator. It connects only when it is first used.
func New(config Config) *Locator {
	return &Locator{
		config:    config,
		searching: make(chan struct{}, 1),
		Pool:      NewPool(config.Holder, auth.RoleServer, config.DialOptions...),
		faults:    map[string]error{},
		members:   config.Servers,
		stale:     true,
	}
}

// Leader returns the leader last seen, or waits for one. If ctx ends first, the error is an *Outage.
// It fails at once only if the credentials are rejected.
func (l *Locator) Leader(ctx context.Context) (Server, error) {
	if server, ok := l.cached(); ok {
		return server, nil
	}
	select {
	case l.searching <- struct{}{}:
		defer func() { <-l.searching }()
	case <-ctx.Done():
		return Server{}, l.Outage()
	}
	for {
		if server, ok := l.cached(); ok {
			return server, nil
		}
		found, err := l.search(ctx)
		if err != nil {
			return Server{}, err
		}
		l.remember(found)
	}
}

// Forget says that a call to server failed. The next Leader then gives an election a moment
// before it settles for the same answer, so a loop of Leader, call and Forget needs no pause.
func (l *Locator) Forget(server Server) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if server.Term == l.known.term {
		l.stale = true
	}
}

// Learn notes today's members. The configured addresses are still tried too.
func (l *Locator) Learn(members []string) {
	if len(members) > 0 {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.members = members
	}
}

func (l *Locator) remember(found sighting) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.known, l.stale, l.relayed = found, false, 0
}

func (l *Locator) cached() (Server, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.stale {
		return Server{}, false
	}
	address := l.known.leader
	if l.config.Pinned || l.config.Relay && !l.leaderIsConnected() {
		address = l.known.witness
	}
	conn, err := l.Conn(address)
	l.stale = err != nil
	return Server{Address: address, Term: l.known.term, Conn: conn}, err == nil
}

// leaderIsConnected also starts to connect, once enough calls have been relayed.
func (l *Locator) leaderIsConnected() bool {
	if l.relayed++; l.relayed == relayedCalls {
		if conn, err := l.Conn(l.known.leader); err == nil {
			conn.Connect()
		}
	}
	return l.ready(l.known.leader)
}

// Addresses lists the servers that may be asked, the last one that answered first.
func (l *Locator) Addresses() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.config.Pinned {
		return l.config.Servers
	}
	var addresses []string
	for _, address := range slices.Concat([]string{l.known.witness}, l.members, l.config.Servers) {
		if address != "" && !slices.Contains(addresses, address) {
			addresses = append(addresses, address)
		}
	}
	return addresses
}
