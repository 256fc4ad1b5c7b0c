package locate_test

import (
	"context"
	"net"
	"sync"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/internal/auth"
	"github.com/jobtracker/jobtracker/internal/config"
	"github.com/jobtracker/jobtracker/internal/local"
	"github.com/jobtracker/jobtracker/internal/locate"
	"github.com/jobtracker/jobtracker/test/must"
)

// cluster is three servers on real TLS sockets, who answer FindLeader alone, with the leader that a test elects.
type cluster struct {
	*testing.T
	addresses []string
	servers   []*grpc.Server
	client    auth.Credentials

	mu      sync.Mutex
	leader  string
	term    uint64
	elected chan struct{} // Closed and replaced at each election.
}

type finder struct {
	api.UnimplementedJobTrackerServer
	*cluster
}

func newCluster(t *testing.T) *cluster {
	t.Parallel()
	c := &cluster{T: t, elected: make(chan struct{})}
	ports := new(local.Ports) // A stopped server's port must not pass to another test.
	t.Cleanup(ports.Release)
	for range 3 {
		address, err := ports.Reserve()
		must.OK(t, err)
		c.addresses = append(c.addresses, address)
	}
	files, err := config.NewCluster(c.addresses)
	must.OK(t, err)
	c.client = files.Client.Credentials
	for i, address := range c.addresses {
		holder, err := auth.NewHolder(files.Servers[i].Credentials)
		must.OK(t, err)
		listener, err := net.Listen("tcp", address)
		must.OK(t, err)
		server := grpc.NewServer(grpc.Creds(credentials.NewTLS(holder.ListenTLS(auth.RoleAdmin))))
		api.RegisterJobTrackerServer(server, finder{cluster: c})
		go func() { _ = server.Serve(listener) }()
		t.Cleanup(server.Stop)
		c.servers = append(c.servers, server)
	}
	return c
}

func (c *cluster) elect(server int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.leader = c.addresses[server]
	c.term++
	close(c.elected)
	c.elected = make(chan struct{})
}

func (c *cluster) view() (*api.Leader, <-chan struct{}) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return &api.Leader{Address: c.leader, Term: c.term, Servers: c.addresses}, c.elected
}

func (f finder) FindLeader(ctx context.Context, request *api.FindLeaderRequest) (*api.Leader, error) {
	if leader, elected := f.view(); leader.Term <= request.AfterTerm {
		select {
		case <-elected:
		case <-time.After(time.Duration(request.WaitMs) * time.Millisecond):
		case <-ctx.Done():
		}
	}
	leader, _ := f.view()
	return leader, nil
}

func (c *cluster) locator(config locate.Config) *locate.Locator {
	var err error
	config.Holder, err = auth.NewHolder(c.client)
	must.OK(c, err)
	l := locate.New(config)
	c.Cleanup(l.Close)
	return l
}

// expect wants calls to go to this server, in this term.
func (c *cluster) expect(l *locate.Locator, server int, term uint64) locate.Server {
	c.Helper()
	got, err := l.Leader(c.Context())
	if err != nil || got.Address != c.addresses[server] || got.Term != term {
		c.Fatalf("calls go to %q in term %d (%v), want %s in term %d", got.Address, got.Term, err, c.addresses[server], term)
	}
	return got
}
