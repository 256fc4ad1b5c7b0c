package main

import (
	"context"
	"math/rand/v2"
	"sync"
	"syscall"
	"time"

	"github.com/jobtracker/jobtracker/internal/local"
	"github.com/jobtracker/jobtracker/test/testbed/partition"
)

// contender is a running cluster of three.
type contender interface {
	// leader starts the members that are down, waits until all have caught up, and says who leads.
	leader(context.Context) (member, error)
	// probe returns when a write that it begins has been accepted.
	probe(ctx context.Context, since time.Time) (timing, error)
	// write is one unit of load.
	write(context.Context) error
	close()
}

type member struct {
	name    string
	process *local.Process
	kill    func()
}

// timing counts from the fault. Launched is zero for etcd, which runs no tasks.
type timing struct{ accepted, launched time.Duration }

// A fault returns at once, and gives the way to undo it.
type fault func(member, *partition.Network) (undo func())

var faults = map[string]fault{
	"kill": func(m member, _ *partition.Network) func() {
		m.process.Signal(syscall.SIGKILL)
		return m.kill
	},
	"freeze": func(m member, _ *partition.Network) func() {
		m.process.Signal(syscall.SIGSTOP)
		return func() { m.process.Signal(syscall.SIGCONT) }
	},
	"cut": func(m member, network *partition.Network) func() {
		network.Sever(m.name, partition.Anyone)
		return network.Heal
	},
}

const (
	trialTimeout = time.Minute
	// The pause before a fault is random, so that faults fall anywhere between heartbeats.
	leastPause, pauseSpread = 300 * time.Millisecond, 200 * time.Millisecond
	writers                 = 16
	writeTimeout            = time.Second
)

func trial(ctx context.Context, c contender, strike fault, network *partition.Network) (timing, error) {
	ctx, cancel := context.WithTimeout(ctx, trialTimeout)
	defer cancel()
	if _, err := c.leader(ctx); err != nil {
		return timing{}, err
	}
	time.Sleep(leastPause + rand.N(pauseSpread))
	leader, err := c.leader(ctx)
	if err != nil {
		return timing{}, err
	}
	began := time.Now()
	defer strike(leader, network)()
	return c.probe(ctx, began)
}

// load offers writes at a steady rate. Stop returns the rate at which they were accepted.
func load(ctx context.Context, c contender, rate int) (stop func() float64) {
	ctx, cancel := context.WithCancel(ctx)
	began, accepted := time.Now(), make([]int, writers)
	var all sync.WaitGroup
	for i := range writers {
		all.Go(func() {
			interval := writers * time.Second / time.Duration(rate)
			time.Sleep(rand.N(interval))
			for tick := time.Tick(interval); ctx.Err() == nil; <-tick {
				limited, cancel := context.WithTimeout(ctx, writeTimeout)
				if c.write(limited) == nil {
					accepted[i]++
				}
				cancel()
			}
		})
	}
	return func() (perSecond float64) {
		cancel()
		all.Wait()
		for _, count := range accepted {
			perSecond += float64(count) / time.Since(began).Seconds()
		}
		return perSecond
	}
}
