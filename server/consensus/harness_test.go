package consensus

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/internal/auth"
	"github.com/jobtracker/jobtracker/test/must"
)

const patience = time.Minute

// list is a Machine that keeps its entries.
type list struct {
	mu       sync.Mutex
	entries  []string
	restores int
}

func (l *list) Apply(_ uint64, entry []byte) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.entries = append(l.entries, strings.TrimRight(string(entry), " "))
}

func (l *list) read() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.entries)
}

func (l *list) Snapshot() (Snapshot, error) { return frozenList(l.read()), nil }

func (l *list) Restore(r io.Reader) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.entries = nil
	l.restores++
	return json.NewDecoder(r).Decode(&l.entries)
}

type frozenList []string

func (f frozenList) Persist(w io.Writer) error { return json.NewEncoder(w).Encode(f) }
func (frozenList) Release()                    {}

// server keeps its port while it is down, and hangs up on callers then, so that no other test can take it.
type server struct {
	*Node
	t       testing.TB
	config  Config
	machine *list
	door    atomic.Pointer[connQueue]
	term    atomic.Pointer[context.Context] // of its latest duties
}

type cluster struct {
	t         testing.TB
	authority *auth.Authority
	servers   []*server
	acked     []string
	serial    int
}

func eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func wantCode(t testing.TB, err error, code api.Refusal_Code, text string) {
	t.Helper()
	if api.CodeOf(err) != code || !strings.Contains(fmt.Sprint(err), text) {
		t.Fatalf("got %v (%v), want %v with %q", err, api.CodeOf(err), code, text)
	}
}

// newCluster prepares servers without starting them.
func newCluster(t testing.TB, size int, options ...func(*Config)) *cluster {
	c := &cluster{t: t, authority: must.Get(auth.NewAuthority())}
	var addresses []string
	for range size {
		addresses = append(addresses, c.newServer(options...).config.Address)
	}
	for _, s := range c.servers {
		s.config.Servers = addresses
	}
	return c
}

func startCluster(t testing.TB, size int, options ...func(*Config)) *cluster {
	c := newCluster(t, size, options...)
	c.start(c.servers...)
	c.write(3)
	c.converge()
	return c
}

func smallSnapshots(c *Config) { c.SnapshotBytes = 4 << 10 }

func (c *cluster) holder(role auth.Role) *auth.Holder {
	return must.Get(auth.NewHolder(must.Get(c.authority.Issue(role, "test", time.Hour))))
}

func (c *cluster) newServer(options ...func(*Config)) *server {
	socket := must.Get(net.Listen("tcp", "127.0.0.1:0"))
	s := &server{t: c.t, config: Config{
		Dir: c.t.TempDir(), Address: socket.Addr().String(), Holder: c.holder(auth.RoleServer),
		Logger: hclog.New(&hclog.LoggerOptions{
			Name: socket.Addr().String(), Output: c.t.Output(), Level: hclog.LevelFromString(os.Getenv("LOG_LEVEL")),
		}),
		ElectionTimeout: 300 * time.Millisecond, SnapshotBytes: 16 << 20,
	}}
	for _, option := range options {
		option(&s.config)
	}
	go func() {
		for conn, err := socket.Accept(); err == nil; conn, err = socket.Accept() {
			if door := s.door.Load(); door != nil {
				door.put(context.Background(), conn)
			} else {
				_ = conn.Close()
			}
		}
	}()
	c.t.Cleanup(func() {
		s.crash()
		_ = socket.Close()
	})
	c.servers = append(c.servers, s)
	return s
}

func (s *server) open() (err error) {
	door := newConnQueue(routeAddr(s.config.Address))
	s.door.Store(door)
	s.config.Listener, s.machine = door, new(list)
	if s.Node, err = Open(s.config, s.machine); err != nil {
		return err
	}
	var running atomic.Bool
	var last uint64
	s.Lead(func(ctx context.Context, term uint64) {
		if running.Swap(true) || term <= last {
			s.t.Errorf("the duties of term %d overlap or repeat those of term %d", term, last)
		}
		last = term
		s.term.Store(&ctx)
		<-ctx.Done()
		running.Store(false)
	})
	return nil
}

// crash stops the server with no handover.
func (s *server) crash() {
	if s.Node != nil {
		s.fault.cancel(errClosed)
		_ = s.Close()
		s.Node = nil
	}
}

func (s *server) wipe() {
	s.crash()
	must.OK(s.t, os.RemoveAll(s.config.Dir))
}

// duties is the context of the term that the server leads, or nil.
func (s *server) duties() context.Context {
	if ctx := s.term.Load(); ctx != nil && (*ctx).Err() == nil {
		return *ctx
	}
	return nil
}

func (c *cluster) start(servers ...*server) {
	c.t.Helper()
	for _, s := range servers {
		must.OK(c.t, s.open())
	}
}

func (c *cluster) crash() {
	for _, s := range c.running() {
		s.fault.cancel(errClosed)
	}
	for _, s := range c.servers {
		s.crash()
	}
}

func (c *cluster) running() []*server {
	return slices.DeleteFunc(slices.Clone(c.servers), func(s *server) bool { return s.Node == nil })
}

func (c *cluster) leader() (leader *server) {
	c.t.Helper()
	eventually(c.t, "there is a leader", func() bool {
		return slices.ContainsFunc(c.running(), func(s *server) bool {
			leader = s
			return s.duties() != nil
		})
	})
	return leader
}

// roles returns the leader, and the other servers that run.
func (c *cluster) roles() (*server, []*server) {
	c.t.Helper()
	leader := c.leader()
	return leader, slices.DeleteFunc(c.running(), func(s *server) bool { return s == leader })
}

// onLeader repeats a call as a client does, since a busy machine may cause an election at any time.
func (c *cluster) onLeader(call func(context.Context, *server) error) error {
	c.t.Helper()
	ctx, cancel := context.WithTimeout(c.t.Context(), patience)
	defer cancel()
	for {
		if err := call(ctx, c.leader()); api.CodeOf(err) != api.Refusal_NO_LEADER || ctx.Err() != nil {
			return err
		}
	}
}

func (c *cluster) write(count int) {
	c.t.Helper()
	for range count {
		must.OK(c.t, c.onLeader(func(ctx context.Context, s *server) error { return c.propose(ctx, s) }))
	}
}

func (c *cluster) propose(ctx context.Context, s *server) error {
	c.serial++
	name := fmt.Sprint("entry-", c.serial)
	err := s.Propose(ctx, fmt.Appendf(nil, "%-200s", name))
	if err == nil {
		c.acked = append(c.acked, name)
	}
	return err
}

// converge checks that the leader holds all that was acknowledged, in order, and waits until the others hold the same.
func (c *cluster) converge() {
	c.t.Helper()
	want := c.leader().machine.read()
	kept := slices.DeleteFunc(slices.Clone(want), func(name string) bool { return !slices.Contains(c.acked, name) })
	if !slices.Equal(kept, c.acked) {
		c.t.Fatalf("acknowledged %v, but the leader holds %v", c.acked, want)
	}
	for _, s := range c.running() {
		eventually(c.t, s.config.Address+" has caught up", func() bool { return slices.Equal(s.machine.read(), want) })
	}
}

// awaitVoters waits until the members are exactly the running servers, each with a vote.
func (c *cluster) awaitVoters() {
	c.t.Helper()
	eventually(c.t, "all servers have a vote", func() bool {
		members := c.leader().roster()
		return len(members) == len(c.running()) &&
			!slices.ContainsFunc(c.running(), func(s *server) bool { return !members.voters().has(s.self.id) })
	})
	c.write(1)
	c.converge()
}

// isolate cuts a server off from the others, by making each side distrust the other, until heal is called.
func (c *cluster) isolate(alone *server) (heal func()) {
	var others []string
	for _, s := range c.servers {
		if s != alone {
			s.config.Holder.SetRevoked([]string{alone.config.Holder.Identity().Serial})
			others = append(others, s.config.Holder.Identity().Serial)
		}
	}
	alone.config.Holder.SetRevoked(others)
	return func() {
		for _, s := range c.servers {
			s.config.Holder.SetRevoked(nil)
		}
	}
}
