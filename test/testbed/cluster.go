// Package testbed runs a cluster of real processes on loopback, for tests, the demo, chaos runs and benchmarks.
//
//	cluster := testbed.ForTest(t, testbed.Options{})
//	leader, err := cluster.Leader(ctx)
//	leader.Kill()
//	result := cluster.Run("run", "--array", "1-10", "--", "true")
package testbed

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/client"
	"github.com/jobtracker/jobtracker/internal/config"
	"github.com/jobtracker/jobtracker/internal/local"
)

// None asks for no trackers, since zero asks for the default.
const None = -1

// Options shape a cluster. Each zero value has a default.
type Options struct {
	Binary   string // Default: see Binary.
	Dir      string // Default: a temporary folder, which Close removes.
	Parent   string // Of that temporary folder. Default: the system's.
	Servers  int    // Default 3.
	Trackers int    // Default 2.
	Slots    int    // Of each tracker. Default 2.
	// ServerSettings and TrackerSettings are YAML lines for the nodes' files, such as "tracker_grace: 2s".
	ServerSettings, TrackerSettings string
	ServerArgs, TrackerArgs         []string // More arguments.
	Env                             []string // More environment, for nodes and commands.
	// Proxied makes each server listen at Node.Listen, while all others know it as Node.Address.
	// Between New and Start, the caller puts a proxy there.
	Proxied bool
}

// Cluster is a set of nodes, and an admin's client.
type Cluster struct {
	Options
	Servers, Trackers []*Node
	Client            *client.Client
	ClientConfig      string // The path of client.yaml. The other files of `init` lie beside it.

	others    []*Node
	ports     local.Ports
	temporary bool
}

const (
	startTimeout = time.Minute
	pollInterval = 10 * time.Millisecond
)

// Start returns a running cluster, with a leader and all its trackers.
func Start(options Options) (*Cluster, error) {
	c, err := New(options)
	if err != nil {
		return nil, err
	}
	if err := c.Start(); err != nil {
		defer c.Close()
		return nil, fmt.Errorf("%w\n%s", err, c.Logs())
	}
	return c, nil
}

// New writes a cluster's files and reserves its ports, but starts nothing.
func New(options Options) (*Cluster, error) {
	c := &Cluster{Options: options, temporary: options.Dir == ""}
	if err := c.prepare(); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

func (c *Cluster) prepare() (err error) {
	if c.Binary == "" {
		if c.Binary, err = Binary(); err != nil {
			return err
		}
	}
	if c.temporary {
		if c.Dir, err = local.TempDir(c.Parent, "jobtracker-testbed-"); err != nil {
			return err
		}
	}
	var addresses []string
	for i := range cmp.Or(c.Options.Servers, 3) {
		server, err := c.newNode(fmt.Sprint("server-", i+1), c.Proxied)
		if err != nil {
			return err
		}
		server.Config = filepath.Join(c.Dir, config.ServerFile(i+1))
		server.Args = append([]string{"server", "--config", server.Config, "--data-dir", server.DataDir}, c.ServerArgs...)
		c.Servers, addresses = append(c.Servers, server), append(addresses, server.Address)
	}
	if err := c.writeFiles(addresses); err != nil {
		return err
	}
	for i := range cmp.Or(c.Options.Trackers, 2) {
		if _, err := c.NewTracker(fmt.Sprint("tracker-", i+1), cmp.Or(c.Slots, 2)); err != nil {
			return err
		}
	}
	c.ClientConfig = filepath.Join(c.Dir, config.ClientFile)
	c.Client, err = c.Connect("")
	return err
}

func (c *Cluster) writeFiles(addresses []string) error {
	if _, err := config.Init(c.Dir, addresses); err != nil {
		return err
	}
	for _, server := range c.Servers {
		if err := appendLines(server.Config, "listen: "+server.Listen+"\n"+c.ServerSettings); err != nil {
			return err
		}
	}
	return appendLines(filepath.Join(c.Dir, config.TrackerFile), c.TrackerSettings)
}

func appendLines(path, lines string) error {
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	return os.WriteFile(path, append(text, lines+"\n"...), 0o600)
}

// Connect makes another admin's client. With an address, it talks to that server only.
func (c *Cluster) Connect(address string) (*client.Client, error) {
	settings, err := config.LoadClient(c.ClientConfig)
	if err != nil {
		return nil, err
	}
	return client.New(client.Config{Settings: &settings, Server: address, Patience: startTimeout})
}

// NewTracker adds a tracker, and leaves it to the caller to start.
func (c *Cluster) NewTracker(name string, slots int) (*Node, error) {
	tracker, err := c.newNode(name, false)
	if err != nil {
		return nil, err
	}
	tracker.Config = filepath.Join(c.Dir, config.TrackerFile)
	tracker.Args = append([]string{"tracker", "--config", tracker.Config, "--data-dir", tracker.DataDir,
		"--name", name, "--slots", strconv.Itoa(slots), "--listen", tracker.Listen}, c.TrackerArgs...)
	c.Trackers = append(c.Trackers, tracker)
	return tracker, nil
}

// NewNode reserves a port, a data folder and a log for one more process, which Close ends too.
// The caller sets its Config and Args, and starts it.
func (c *Cluster) NewNode(name string) (*Node, error) {
	node, err := c.newNode(name, false)
	if err == nil {
		c.others = append(c.others, node)
	}
	return node, err
}

// Reserve returns a HOST:PORT that is the caller's until Close.
func (c *Cluster) Reserve() (string, error) { return c.ports.Reserve() }

// Start starts each server and tracker that is not running, and waits until they are ready.
func (c *Cluster) Start() error {
	for _, node := range slices.Concat(c.Servers, c.Trackers) {
		if !node.Running() {
			if err := node.Start(); err != nil {
				return err
			}
		}
	}
	ctx, cancel := context.WithTimeout(context.Background(), startTimeout)
	defer cancel()
	return c.Ready(ctx)
}

// Ready waits until there is a leader, and every running server and tracker has joined it.
func (c *Cluster) Ready(ctx context.Context) error {
	_, err := c.Await(ctx, func(view *api.Cluster) bool {
		joined := map[string]bool{}
		for _, server := range view.Servers {
			joined[server.Address] = server.Voter && server.Role != api.ServerStatus_UNREACHABLE
		}
		for _, tracker := range view.Trackers {
			joined[tracker.Info.GetName()] = tracker.Health != api.TrackerStatus_SILENT && tracker.Health != api.TrackerStatus_LOST
		}
		return view.Leader != "" && !slices.ContainsFunc(slices.Concat(c.Servers, c.Trackers), func(node *Node) bool {
			return node.Running() && !joined[node.Address] && !joined[node.Name]
		})
	})
	return err
}

// Await polls the cluster's status until it meets the condition. It fails if a node has ended by itself.
func (c *Cluster) Await(ctx context.Context, condition func(*api.Cluster) bool) (*api.Cluster, error) {
	for {
		view, err := c.Client.Cluster(ctx)
		if err == nil && condition(view) {
			return view, nil
		}
		if err := c.Crashed(); err != nil {
			return nil, err
		}
		select {
		case <-time.After(pollInterval):
		case <-ctx.Done():
			return nil, fmt.Errorf("await the cluster: %w; last seen: %v", cmp.Or(err, ctx.Err()), view)
		}
	}
}

// Leader waits for a running server to lead.
func (c *Cluster) Leader(ctx context.Context) (leader *Node, err error) {
	_, err = c.Await(ctx, func(view *api.Cluster) bool {
		leader = c.Node(view.Leader)
		return leader != nil && leader.Running()
	})
	return leader, err
}

// Follower returns a running server other than the leader, or nil.
func (c *Cluster) Follower(leader *Node) *Node {
	for _, server := range c.Servers {
		if server != leader && server.Running() {
			return server
		}
	}
	return nil
}

// Node finds a node by its name or address, or returns nil.
func (c *Cluster) Node(nameOrAddress string) *Node {
	for _, node := range c.nodes() {
		if node.Name == nameOrAddress || node.Address == nameOrAddress {
			return node
		}
	}
	return nil
}

func (c *Cluster) nodes() []*Node { return slices.Concat(c.Trackers, c.Servers, c.others) }

// Crashed reports a server or tracker that has ended without being told to.
func (c *Cluster) Crashed() error {
	for _, node := range slices.Concat(c.Servers, c.Trackers) {
		if state := node.crashed(); state != nil {
			return fmt.Errorf("%s ended by itself, with %s:\n%s", node.Name, state, local.Tail(node.Log, logLines))
		}
	}
	return nil
}

// Logs returns the end of each node's log.
func (c *Cluster) Logs() string {
	var text strings.Builder
	for _, node := range c.nodes() {
		fmt.Fprintf(&text, "--- %s (%s)\n%s\n", node.Name, node.Address, local.Tail(node.Log, logLines))
	}
	return text.String()
}

// Close kills every node.
func (c *Cluster) Close() {
	if c.Client != nil {
		c.Client.Close()
	}
	for _, node := range c.nodes() {
		node.Kill()
	}
	c.ports.Release()
	if c.temporary {
		_ = os.RemoveAll(c.Dir)
	}
}
