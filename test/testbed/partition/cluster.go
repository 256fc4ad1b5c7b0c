package partition

import (
	"errors"
	"fmt"

	"github.com/jobtracker/jobtracker/test/testbed"
)

// Start is testbed.Start with every server and tracker on the network, each by its name.
func (n *Network) Start(options testbed.Options) (*testbed.Cluster, error) {
	options.Proxied = true
	cluster, err := testbed.New(options)
	if err != nil {
		return nil, err
	}
	for _, server := range cluster.Servers {
		err = errors.Join(err, n.Add(server.Name, pidOf(server), server.Address, server.Listen))
	}
	for _, tracker := range cluster.Trackers {
		err = errors.Join(err, n.addTracker(cluster, tracker))
	}
	if err == nil {
		err = cluster.Start()
	}
	if err != nil {
		defer cluster.Close()
		return nil, fmt.Errorf("%w\n%s", err, cluster.Logs())
	}
	return cluster, nil
}

func (n *Network) addTracker(cluster *testbed.Cluster, tracker *testbed.Node) error {
	front, err := cluster.Reserve()
	if err != nil {
		return err
	}
	tracker.Args = append(tracker.Args, "--advertise", front)
	return n.Add(tracker.Name, pidOf(tracker), front, tracker.Listen)
}

func pidOf(node *testbed.Node) func() int {
	return func() int {
		if process := node.Process(); process != nil {
			return process.PID()
		}
		return 0
	}
}
