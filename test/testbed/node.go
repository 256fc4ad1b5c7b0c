package testbed

import (
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"github.com/jobtracker/jobtracker/internal/local"
)

const (
	logLines  = 40
	stopGrace = 30 * time.Second
)

// Node is a server or a tracker. It keeps its port and its data folder through restarts.
// Its methods are safe for concurrent use.
type Node struct {
	Name            string
	Address, Listen string // They differ only behind a proxy.
	Config, DataDir string
	Log             string
	Args            []string // After the binary's name. Start reads it, and Env, afresh.
	Env             []string

	cluster *Cluster
	mu      sync.Mutex
	process *local.Process
	ending  bool // It was told to end.
}

func (c *Cluster) newNode(name string, proxied bool) (node *Node, err error) {
	node = &Node{Name: name, DataDir: filepath.Join(c.Dir, name), Log: filepath.Join(c.Dir, name+".log"), cluster: c}
	node.Address, err = c.ports.Reserve()
	if node.Listen = node.Address; proxied && err == nil {
		node.Listen, err = c.ports.Reserve()
	}
	return node, err
}

// Start starts the process, and does not wait until it is ready: see Cluster.Ready.
func (n *Node) Start() error {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.process != nil && n.process.State() == nil {
		return fmt.Errorf("%s is already running", n.Name)
	}
	cmd := Command(n.cluster.Binary, n.Args...)
	cmd.Env = append(append(cmd.Env, n.cluster.Env...), n.Env...)
	process, err := local.Start(cmd, n.Log)
	if err == nil {
		n.process, n.ending = process, false
	}
	return err
}

// Process is the latest process, or nil before the first Start.
func (n *Node) Process() *local.Process {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.process
}

// Running is true of a frozen node too.
func (n *Node) Running() bool {
	process := n.Process()
	return process != nil && process.State() == nil
}

// Kill is kill -9. It returns when the process is gone.
func (n *Node) Kill() {
	if process := n.expectEnd(); process != nil {
		process.Kill()
	}
}

// Stop sends SIGTERM, and returns when the process is gone.
func (n *Node) Stop() {
	if process := n.expectEnd(); process != nil {
		process.Stop(stopGrace)
	}
}

// Wait is for a node that should end by itself.
func (n *Node) Wait() *os.ProcessState {
	process := n.expectEnd()
	<-process.Done()
	return process.State()
}

// Restart is Kill, then Start.
func (n *Node) Restart() error {
	n.Kill()
	return n.Start()
}

// Freeze sends SIGSTOP.
func (n *Node) Freeze() { n.Process().Signal(syscall.SIGSTOP) }

// Thaw sends SIGCONT.
func (n *Node) Thaw() { n.Process().Signal(syscall.SIGCONT) }

func (n *Node) expectEnd() *local.Process {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.ending = true
	return n.process
}

func (n *Node) crashed() *os.ProcessState {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.process == nil || n.ending {
		return nil
	}
	return n.process.State()
}
