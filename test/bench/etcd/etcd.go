// Package etcd runs a three-member etcd on loopback, as a peer for benchmarks. It has no TLS, which favours it.
package etcd

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/jobtracker/jobtracker/internal/local"
	"github.com/jobtracker/jobtracker/test/testbed/partition"
)

// Installed reports whether there is an etcd to run.
func Installed() bool {
	_, err := exec.LookPath("etcd")
	return err == nil
}

// Cluster is three members.
type Cluster struct {
	Members []*Member
	ports   local.Ports
	network *partition.Network
}

// Member is one process, and a connection to it.
type Member struct {
	*local.Process
	Name    string
	Address string // for clients

	args []string
	log  string
	conn *grpc.ClientConn
	pid  atomic.Int64
}

// Start keeps the members' data and logs in dir, and gives each the flags.
func Start(dir string, flags ...string) (*Cluster, error) { return StartOn(nil, dir, flags...) }

// StartOn is Start with the members reaching each other over a network that can be cut, unless that is nil.
func StartOn(network *partition.Network, dir string, flags ...string) (*Cluster, error) {
	c := &Cluster{network: network}
	if err := c.start(dir, flags); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

func (c *Cluster) start(dir string, flags []string) error {
	var peers []string
	for i := range 3 {
		peer, peerErr := c.ports.Reserve()
		address, err := c.ports.Reserve()
		if err := errors.Join(peerErr, err); err != nil {
			return err
		}
		name := fmt.Sprint("etcd-", i+1)
		m := &Member{Name: name, Address: address, log: filepath.Join(dir, name+".log"), args: append([]string{
			"--name", name, "--data-dir", filepath.Join(dir, name),
			"--initial-advertise-peer-urls", "http://" + peer,
			"--listen-client-urls", "http://" + address, "--advertise-client-urls", "http://" + address,
		}, flags...)}
		if err := c.listen(m, peer); err != nil {
			return err
		}
		m.conn, err = grpc.NewClient("passthrough:///"+address, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy(),
			grpc.WithConnectParams(grpc.ConnectParams{Backoff: backoff.Config{BaseDelay: 10 * time.Millisecond, MaxDelay: 10 * time.Millisecond}, MinConnectTimeout: time.Second}))
		if err != nil {
			return err
		}
		c.Members, peers = append(c.Members, m), append(peers, name+"=http://"+peer)
	}
	for _, m := range c.Members {
		m.args = append(m.args, "--initial-cluster", strings.Join(peers, ","))
		if err := m.Start(); err != nil {
			return err
		}
	}
	return nil
}

// listen makes a member answer the others at peer.
func (c *Cluster) listen(m *Member, peer string) (err error) {
	back := peer
	if c.network != nil {
		if back, err = c.ports.Reserve(); err == nil {
			err = c.network.Add(m.Name, func() int { return int(m.pid.Load()) }, peer, back)
		}
	}
	m.args = append(m.args, "--listen-peer-urls", "http://"+back)
	return err
}

// Start runs a member that is not running.
func (m *Member) Start() (err error) {
	if m.Process, err = local.Start(exec.Command("etcd", m.args...), m.log); err == nil {
		m.pid.Store(int64(m.PID()))
	}
	return err
}

// Close kills the members.
func (c *Cluster) Close() {
	for _, m := range c.Members {
		if _ = m.conn.Close(); m.Process != nil {
			m.Kill()
		}
	}
	c.ports.Release()
}

// Leader waits for a member that says that it leads.
func (c *Cluster) Leader(ctx context.Context) (*Member, error) {
	for ctx.Err() == nil {
		for _, m := range c.Members {
			if m.leads(ctx) {
				return m, nil
			}
		}
		time.Sleep(10 * time.Millisecond)
	}
	return nil, fmt.Errorf("etcd has no leader: %w\n%s", ctx.Err(), local.Tail(c.Members[0].log, 10))
}

// Two calls do not justify etcd's client module, so their fields are numbered here, as in its rpc.proto.
const (
	putKey, putValue           = 1, 2
	statusHeader, statusLeader = 1, 4
	headerMember               = 2
)

// Put returns once the write is durable.
func (m *Member) Put(ctx context.Context, key, value string) error {
	request := &emptypb.Empty{}
	fields := protowire.AppendString(protowire.AppendTag(nil, putKey, protowire.BytesType), key)
	request.ProtoReflect().SetUnknown(protowire.AppendString(protowire.AppendTag(fields, putValue, protowire.BytesType), value))
	return m.conn.Invoke(ctx, "/etcdserverpb.KV/Put", request, &emptypb.Empty{})
}

func (m *Member) leads(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, 200*time.Millisecond)
	defer cancel()
	reply := &emptypb.Empty{}
	if m.conn.Invoke(ctx, "/etcdserverpb.Maintenance/Status", &emptypb.Empty{}, reply) != nil {
		return false
	}
	status := reply.ProtoReflect().GetUnknown()
	header, _ := protowire.ConsumeBytes(field(status, statusHeader))
	self, _ := protowire.ConsumeVarint(field(header, headerMember))
	leader, _ := protowire.ConsumeVarint(field(status, statusLeader))
	return leader != 0 && leader == self
}

// field returns the message from the value of that field on, or nil.
func field(message []byte, want protowire.Number) []byte {
	for {
		number, _, size := protowire.ConsumeField(message)
		if size < 0 {
			return nil
		}
		if number == want {
			return message[protowire.SizeTag(number):]
		}
		message = message[size:]
	}
}
