package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"time"

	"github.com/jobtracker/jobtracker/test/bench/etcd"
	"github.com/jobtracker/jobtracker/test/testbed/partition"
)

// probeInterval is how often the probe begins another put. It never waits for the last, which etcd would hold for seconds.
const probeInterval = 5 * time.Millisecond

// peer is etcd as a contender.
type peer struct {
	*etcd.Cluster
	dir     string
	leading *etcd.Member
}

func startPeer(network *partition.Network, timers ...string) (_ *peer, err error) {
	p := new(peer)
	if p.dir, err = os.MkdirTemp("", "jobtracker-etcd-"); err != nil {
		return nil, err
	}
	if p.Cluster, err = etcd.StartOn(network, p.dir, timers...); err != nil {
		return nil, errors.Join(err, os.RemoveAll(p.dir))
	}
	return p, nil
}

func put(ctx context.Context, m *etcd.Member) error {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	return m.Put(ctx, "key", "value")
}

// leader puts through each member, which answers only once it has applied that put.
func (p *peer) leader(ctx context.Context) (_ member, err error) {
	for _, m := range p.Members {
		if m.State() != nil {
			if err := m.Start(); err != nil {
				return member{}, err
			}
		}
	}
	for _, m := range p.Members {
		for put(ctx, m) != nil && ctx.Err() == nil {
			time.Sleep(probeInterval)
		}
	}
	if p.leading, err = p.Leader(ctx); err != nil {
		return member{}, err
	}
	return member{p.leading.Name, p.leading.Process, p.leading.Kill}, nil
}

// probe favours etcd: it knows which members survive, is connected to them, and starts no process.
func (p *peer) probe(ctx context.Context, since time.Time) (timing, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	survivors := slices.DeleteFunc(slices.Clone(p.Members), func(m *etcd.Member) bool { return m == p.leading })
	accepted := make(chan time.Duration)
	for try, tick := 0, time.Tick(probeInterval); ; try++ {
		select {
		case took := <-accepted:
			return timing{accepted: took}, nil
		case <-ctx.Done():
			return timing{}, fmt.Errorf("etcd accepted no put: %w", ctx.Err())
		case <-tick:
		}
		go func(try int) {
			if put(ctx, survivors[try%len(survivors)]) == nil {
				select {
				case accepted <- time.Since(since):
				case <-ctx.Done():
				}
			}
		}(try)
	}
}

func (p *peer) write(ctx context.Context) error { return put(ctx, p.Members[rand.N(len(p.Members))]) }

func (p *peer) close() {
	p.Close()
	_ = os.RemoveAll(p.dir)
}
