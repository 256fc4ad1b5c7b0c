package consensus

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"net"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
	"google.golang.org/grpc/credentials"

	"github.com/jobtracker/jobtracker/internal/wake"
)

var errClosed = errors.New("the server is stopping")

// Node is one server's part in the cluster. It is safe for concurrent use.
type Node struct {
	config    Config
	log       hclog.Logger
	self      member
	folder    *folder
	raft      *raft.Raft
	transport *transport
	inbox     *inbox
	prober    *prober
	clients   *connQueue
	watch     leaderWatch

	life    context.Context // ends at Close, or with a fault
	fault   *fault
	started chan struct{} // closed once raft is set
	workers sync.WaitGroup
	close   func() error

	observed wake.Signal
	view     atomic.Pointer[view]
	reign    atomic.Pointer[reign]
	changing sync.Mutex  // one change of members at a time
	tend     wake.Signal // wakes the steward
}

// Open verifies the folder, restores the machine from the newest snapshot, and takes
// part in the cluster. Later entries are applied once there is a leader. It does not
// wait for other servers. A folder that fails its checks gives ErrDamaged.
func Open(config Config, machine Machine) (*Node, error) {
	n := &Node{
		config: config, log: config.Logger, clients: newConnQueue(config.Listener.Addr()), fault: new(fault),
		started: make(chan struct{}), observed: wake.New(), tend: wake.New(),
		watch: leaderWatch{hangUp: wake.New(), wake: wake.New()},
	}
	n.life, n.fault.cancel = context.WithCancelCause(context.Background())
	n.view.Store(&view{changed: make(chan struct{})})
	n.close = sync.OnceValue(n.shutDown)
	if err := n.start(machine); err != nil {
		n.fault.cancel(err)
		return nil, errors.Join(context.Cause(n.life), config.Listener.Close())
	}
	port := &port{listener: config.Listener, holder: config.Holder, log: n.log, clients: n.clients, servePeer: n.servePeer}
	for _, work := range []func(){
		func() { port.serve(n.life) },
		func() { n.inbox.run(n.transport.NetworkTransport.Consumer()) },
		n.publishViews, n.bootstrap, n.countSilence, n.checkHangUps, n.elect, n.explainOutages, n.takeSnapshots, n.stopLibrary,
		func() { n.eachTerm(n.steward) },
	} {
		n.workers.Go(work)
	}
	return n, nil
}

func (n *Node) start(machine Machine) (err error) {
	if n.folder, err = openFolder(n.config, n.fault); err != nil {
		return err
	}
	n.self = member{id: n.folder.ballot.get().ID, address: n.config.Address}
	n.prober, n.inbox = newProber(n.life, n.config), newInbox(n)
	n.transport = newTransport(n)
	n.folder.log.overlap = func() bool {
		<-n.started
		return n.raft.State() == raft.Leader && len(n.roster().voters().without(n.self.id)) > 0
	}
	n.raft, err = raft.NewRaft(n.config.raft(n.self.id), replica{machine, n.fault},
		n.folder.log, n.folder.ballot, n.folder.snapshots, n.transport)
	if err != nil {
		return errors.Join(err, n.transport.Close(), n.folder.close())
	}
	n.raft.RegisterObserver(raft.NewObserver(nil, false, func(*raft.Observation) bool {
		n.observed.Raise()
		return false
	}))
	n.fault.running.Store(true)
	close(n.started)
	return nil
}

func (n *Node) servePeer(protocol string, conn *tls.Conn) {
	if peer := newPeerConn(n.life, n.config.Holder, conn); protocol == protocolRaft {
		n.serveRaft(peer)
	} else {
		n.serveStatus(peer)
	}
}

func (n *Node) stopLibrary() {
	<-n.life.Done()
	_ = n.raft.Shutdown().Error() // It has no error to give.
}

// Listener yields the port's gRPC connections. Serve it with grpc.Creds(n.Credentials()).
func (n *Node) Listener() net.Listener { return n.clients }

// Credentials make auth.FromContext work for the connections of Listener.
func (n *Node) Credentials() credentials.TransportCredentials {
	return handshaken{n.config.Holder.ServerCredentials()}
}

// ClusterID is minted when a cluster starts, and again by Restore and Recover.
// It is set before the first entry is applied, and empty on a server that has yet to join.
func (n *Node) ClusterID() string { return n.folder.ballot.get().Cluster }

// Done is closed when the node stops: at Close, or by itself with a fault. Call Close then too.
func (n *Node) Done() <-chan struct{} { return n.life.Done() }

// Err is the fault that stopped the node, such as a full disk or damage, or nil.
func (n *Node) Err() error {
	if err := context.Cause(n.life); !errors.Is(err, errClosed) {
		return err
	}
	return nil
}

// Close hands leadership over, if another server can take it, and stops the node.
// When it returns, the duties given to Lead have returned and the Machine is called no more.
func (n *Node) Close() error { return n.close() }

func (n *Node) shutDown() error {
	if n.raft.State() == raft.Leader && len(n.roster().voters()) > 1 {
		ctx, cancel := context.WithTimeout(n.life, stallTimeouts*n.config.ElectionTimeout)
		defer cancel()
		if err := n.Transfer(ctx, ""); err != nil && n.life.Err() == nil {
			n.log.Warn("stopping with no successor", "error", err)
		}
	}
	n.fault.cancel(errClosed)
	n.workers.Wait()
	return cmp.Or(n.clients.Close(), n.folder.close())
}

func (n *Node) roster() roster { return rosterOf(n.raft.GetConfiguration().Configuration()) }

// await is future.Error with a way out: the library's futures can hang once it has shut down.
func await(ctx context.Context, future raft.Future) error {
	done := make(chan error, 1)
	go func() { done <- future.Error() }()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
