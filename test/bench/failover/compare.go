package main

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/jobtracker/jobtracker/test/bench/etcd"
	"github.com/jobtracker/jobtracker/test/testbed/partition"
)

var tunedTimers = []string{"--heartbeat-interval", "25", "--election-timeout", "250"}

// scenario is a row of the table.
type scenario struct {
	options
	fault  string
	loaded bool
}

// spread is a set of times.
type spread []time.Duration

func (s spread) median() time.Duration { return slices.Sorted(slices.Values(s))[len(s)/2] }

func (s spread) String() string {
	if len(s) == 0 {
		return ""
	}
	return fmt.Sprintf("%d / %d", s.median().Milliseconds(), slices.Max(s).Milliseconds())
}

func compare(ctx context.Context, o options) error {
	if !etcd.Installed() && o.peer > 0 {
		fmt.Fprintln(os.Stderr, "etcd is not installed, so it is left out")
		o.peer = 0
	}
	fmt.Print("Milliseconds from the fault, median / worst.\n\n" +
		"| Leader | Cluster | Trials | Next submission | Next task launch | etcd, 250 ms timers | etcd, default | Submission, launch |\n" +
		"|---|---|--:|--:|--:|--:|--:|---|\n")
	for fault := range strings.SplitSeq(o.faults, ",") {
		for load := range strings.SplitSeq(o.loads, ",") {
			if faults[fault] == nil || load != "idle" && load != "loaded" {
				return fmt.Errorf("unknown fault or load in %q, %q; -help lists them", fault, load)
			}
			row, err := scenario{o, fault, load == "loaded"}.row(ctx)
			if err != nil {
				return fmt.Errorf("%s, %s: %w", fault, load, err)
			}
			fmt.Printf("| %s | %s | %s |\n", fault, load, row)
		}
	}
	return nil
}

func (s scenario) row(ctx context.Context) (string, error) {
	trials := s.others
	if s.fault == "kill" {
		trials = s.kills
	}
	accepted, launched, err := s.measure(ctx, trials, func(n *partition.Network) (contender, error) { return startOurs(n, s.loaded) })
	if err != nil {
		return "", err
	}
	tuned, _, err := s.measure(ctx, s.peer, func(n *partition.Network) (contender, error) { return startPeer(n, tunedTimers...) })
	if err != nil {
		return "", err
	}
	plain, _, err := s.measure(ctx, s.peer, func(n *partition.Network) (contender, error) { return startPeer(n) })
	if err != nil {
		return "", err
	}
	verdict := against(accepted, launched, plain, "default", 3)
	if s.fault == "kill" {
		verdict = against(accepted, launched, tuned, "tuned", 4)
	}
	return fmt.Sprintf("%d | %s | %s | %s | %s | %s", trials, accepted, launched, tuned, plain, verdict), nil
}

func against(accepted, launched, peer spread, name string, target float64) string {
	if len(peer) == 0 || len(accepted) == 0 {
		return ""
	}
	ratio := func(ours spread) float64 { return peer.median().Seconds() / ours.median().Seconds() }
	verdict := "met"
	if min(ratio(accepted), ratio(launched)) < target {
		verdict = "**missed**"
	}
	return fmt.Sprintf("%.1fx, %.1fx %s etcd; target %gx: %s", ratio(accepted), ratio(launched), name, target, verdict)
}

func (s scenario) measure(ctx context.Context, trials int, start func(*partition.Network) (contender, error)) (accepted, launched spread, err error) {
	if trials == 0 {
		return nil, nil, nil
	}
	var network *partition.Network
	if s.fault == "cut" {
		network = partition.New()
		defer network.Close()
	}
	c, err := start(network)
	if err != nil {
		return nil, nil, err
	}
	defer c.close()
	if s.loaded {
		defer load(ctx, c, s.rate)()
	}
	for range trials {
		took, err := trial(ctx, c, faults[s.fault], network)
		if err != nil {
			return nil, nil, err
		}
		accepted, launched = append(accepted, took.accepted), append(launched, took.launched)
	}
	return accepted, launched, nil
}
