package main

import (
	"cmp"
	"fmt"
	"slices"
	"sync"
)

func trialsFrom(first trial, count uint64) (trials []trial) {
	for i := range count {
		trials = append(trials, trial{first.seed + i, first.inputNoise})
	}
	return trials
}

// summary is one policy in one scenario, over all the seeds.
type summary struct {
	policy
	median, p95   float64
	wasted, total float64 // means
	backupShare   float64 // of tasks
	winShare      float64 // of backups
}

func summarise(sc scenario, p policy, trials []trial) summary {
	var times []float64
	var sum outcome
	for _, t := range trials {
		o := simulate(sc, p, t)
		times = append(times, o.jobSeconds)
		sum.wasted, sum.total = sum.wasted+o.wasted, sum.total+o.total
		sum.tasks, sum.backups, sum.won = sum.tasks+o.tasks, sum.backups+o.backups, sum.won+o.won
	}
	return summary{
		policy: p, median: quantile(times, 0.5), p95: quantile(times, 0.95),
		wasted: sum.wasted / float64(len(trials)), total: sum.total / float64(len(trials)),
		backupShare: float64(sum.backups) / float64(sum.tasks), winShare: float64(sum.won) / float64(max(sum.backups, 1)),
	}
}

// comparison is all the policies in one scenario.
type comparison struct {
	scenario
	ours, none, oracle summary
	peers              []summary
}

func compare(sc scenario, trials []trial) comparison {
	policies := append([]policy{ours, none, allKnown}, peers...)
	summaries := make([]summary, len(policies))
	var group sync.WaitGroup
	for i, p := range policies {
		group.Go(func() { summaries[i] = summarise(sc, p, trials) })
	}
	group.Wait()
	return comparison{sc, summaries[0], summaries[1], summaries[2], summaries[3:]}
}

func quickest(among []summary) summary {
	return slices.MinFunc(among, func(a, b summary) int {
		return cmp.Or(cmp.Compare(a.median, b.median), cmp.Compare(a.wasted, b.wasted))
	})
}

// best is the quicker variant of a peer.
func (c comparison) best(name string) summary {
	return quickest(those(c.peers, func(s summary) bool { return s.name == name }))
}

type target struct {
	met  bool
	text string
}

func (c comparison) targets() []target {
	better := those(c.peers, func(s summary) bool { return s.median < c.ours.median && s.wasted < c.ours.wasted })
	targets := []target{{len(better) == 0, fmt.Sprintf("no peer is better on both time and waste (%d of %d are)", len(better), len(c.peers))}}
	switch c.id {
	case "1":
		targets = append(targets, target{c.ours.backupShare < 0.005, fmt.Sprintf("backups for under 0.5%% of tasks (%.2f%%)", 100*c.ours.backupShare)})
	case "3":
		peer := c.best("Hadoop 1")
		targets = append(targets, target{
			c.ours.wasted <= peer.wasted/5 && c.ours.median <= peer.median,
			fmt.Sprintf("a fifth of Hadoop 1's waste, and no slower (%.0f against %.0f slot-s, %.1f against %.1f s)",
				c.ours.wasted, peer.wasted, c.ours.median, peer.median),
		})
	case "2", "4", "7", "8":
		peer := quickest(c.peers)
		delay, peerDelay := c.ours.median-c.oracle.median, peer.median-c.oracle.median
		targets = append(targets, target{
			delay <= peerDelay/2,
			fmt.Sprintf("half the best peer's delay over the oracle (%.1f s against %.1f s for %s)", delay, peerDelay, peer.name),
		})
	}
	return targets
}
