package main

import (
	"context"
	"os"
	"slices"
	"time"

	"github.com/jobtracker/jobtracker/test/testbed"
	"github.com/jobtracker/jobtracker/test/testbed/partition"
)

// scene is who a fault may befall. Afterwards the network is healed, and whatever is down is started.
type scene struct {
	*arena
	ctx                       context.Context
	leader, follower, tracker *testbed.Node
	lasting                   time.Duration
}

type fault struct {
	name      string
	costsWork bool // it may part a tracker from a working leader, or end it
	strike    func(scene) error
}

var faults = []fault{
	{"kill-leader", false, func(s scene) error { return s.replace(s.leader.Kill) }},
	{"stop-leader", false, func(s scene) error { return s.replace(s.leader.Stop) }},
	{"kill-follower", false, func(s scene) error { return s.kill(s.follower) }},
	{"kill-majority", false, func(s scene) error { return s.kill(s.leader, s.follower) }},
	{"kill-servers", false, func(s scene) error { return s.kill(s.Servers...) }},
	{"wipe-leader", false, func(s scene) error { return s.wipe(s.leader) }},
	{"freeze-leader", false, func(s scene) error { return s.freeze(s.leader) }},
	{"freeze-follower", false, func(s scene) error { return s.freeze(s.follower) }},
	{"isolate-leader", false, func(s scene) error { return s.cut(s.network.Sever, s.leader.Name, partition.Anyone) }},
	{"mute-leader", false, func(s scene) error { return s.cut(s.network.Cut, s.leader.Name, partition.Anyone) }},
	{"deafen-leader", false, func(s scene) error { return s.cut(s.network.Cut, partition.Anyone, s.leader.Name) }},
	{"split-servers", false, func(s scene) error { return s.split(s.leader, s.Servers) }},
	{"cut-link", false, func(s scene) error { return s.cut(s.network.Sever, s.leader.Name, s.follower.Name) }},

	{"kill-tracker", true, func(s scene) error { return s.kill(s.tracker) }},
	{"stop-tracker", true, func(s scene) error { return s.replace(s.tracker.Stop) }},
	{"wipe-tracker", true, func(s scene) error { return s.wipe(s.tracker) }},
	{"freeze-tracker", true, func(s scene) error { return s.freeze(s.tracker) }},
	{"isolate-tracker", true, func(s scene) error { return s.cut(s.network.Sever, s.tracker.Name, partition.Anyone) }},
	{"mute-tracker", true, func(s scene) error { return s.cut(s.network.Cut, s.tracker.Name, partition.Anyone) }},
	{"deafen-tracker", true, func(s scene) error { return s.cut(s.network.Cut, partition.Anyone, s.tracker.Name) }},
	{"split-trackers", true, func(s scene) error { return s.split(s.tracker, s.Trackers) }},
	{"kill-leader-and-tracker", true, func(s scene) error { return s.kill(s.leader, s.tracker) }},
	{"kill-everything", true, func(s scene) error { return s.kill(slices.Concat(s.Servers, s.Trackers)...) }},
}

func faultNames() (names []string) {
	for _, f := range faults {
		names = append(names, f.name)
	}
	return names
}

func (s scene) wait() error {
	select {
	case <-time.After(s.lasting):
		return nil
	case <-s.ctx.Done():
		return s.ctx.Err()
	}
}

// replace ends a node, and brings it back as soon as the others have a leader.
func (s scene) replace(end func()) error {
	end()
	_, err := s.Leader(s.ctx)
	return err
}

// kill freezes all first, so that none sees another die.
func (s scene) kill(nodes ...*testbed.Node) error {
	for _, node := range nodes {
		node.Freeze()
	}
	for _, node := range nodes {
		node.Kill()
	}
	return s.wait()
}

func (s scene) wipe(node *testbed.Node) error {
	node.Kill()
	return os.Rename(node.DataDir, node.DataDir+time.Now().Format("-wiped-150405.000"))
}

func (s scene) freeze(node *testbed.Node) error {
	node.Freeze()
	defer node.Thaw()
	return s.wait()
}

func (s scene) cut(cut func(from, to string), from, to string) error {
	cut(from, to)
	return s.wait()
}

// split parts a node from its kind alone. A leader stays in reach of clients, to whom it could give stale answers.
func (s scene) split(node *testbed.Node, fellows []*testbed.Node) error {
	for _, fellow := range fellows {
		s.network.Sever(node.Name, fellow.Name)
	}
	return s.wait()
}
