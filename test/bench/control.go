package main

import (
	"context"
	"fmt"
	"path/filepath"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/client"
	"github.com/jobtracker/jobtracker/internal/config"
	"github.com/jobtracker/jobtracker/test/bench/etcd"
	"github.com/jobtracker/jobtracker/test/bench/fleet"
	"github.com/jobtracker/jobtracker/test/testbed"
)

const (
	fleetSize, fleetSlots = 100, 8
	callers               = 256
	taskTarget            = 25_000
	// eventsPerTask are its launch and its end.
	eventsPerTask = 2
)

func control() []workload {
	return []workload{
		{"control", "task-rate", taskRate}, {"control", "submissions", submissions}, {"control", "queues", manyQueues},
		{"control", "million", millionTasks}, {"control", "5000-trackers", manyTrackers},
	}
}

// plane is three servers with simulated trackers.
type plane struct {
	*bench
	fleet *fleet.Fleet
}

// onPlane puts a cluster with no real trackers in the place of the usual one.
func (b *bench) onPlane(fsyncDelay time.Duration, trackers int, work func(plane) error) error {
	b.cluster.Close()
	cluster, err := testbed.Start(testbed.Options{
		Parent: b.dir, Trackers: testbed.None, ServerArgs: []string{"--fsync-delay", fsyncDelay.String()},
	})
	if err != nil {
		return err
	}
	defer cluster.Close()
	own := *b
	own.cluster = cluster
	p := plane{bench: &own}
	if p.fleet, err = fleet.New(filepath.Join(cluster.Dir, config.TrackerFile)); err != nil {
		return err
	}
	defer p.fleet.Close()
	// Machines do not all start in one instant.
	for joined := 0; joined < trackers; {
		batch := min(trackers-joined, fleetSize)
		p.fleet.Add(batch, fleetSlots)
		joined += batch
		if err := p.awaitFleet(joined, joined); err != nil {
			return err
		}
	}
	return work(p)
}

func (p plane) awaitFleet(trackers, streams int) error {
	ctx, cancel := context.WithTimeout(p.ctx, 2*time.Minute)
	defer cancel()
	for ; ; time.Sleep(10 * time.Millisecond) {
		connected, welcomes := p.fleet.Connected()
		if connected == trackers && welcomes >= streams {
			return nil
		} else if ctx.Err() != nil {
			return fmt.Errorf("%d of %d trackers are connected: %w", connected, trackers, ctx.Err())
		}
	}
}

func arrayOf(count int) *api.JobSpec {
	return &api.JobSpec{Work: &api.JobSpec_Array{Array: &api.Array{
		Command: []string{"true"}, Count: uint32(count), Ranges: []*api.NumberRange{{Step: 1, Count: uint32(count)}},
	}}}
}

func (p plane) await(id *api.JobID) error {
	status, err := p.cluster.Client.Wait(p.ctx, id)
	if err == nil && (status.State != api.JobState_SUCCEEDED || status.Maps.Succeeded != status.Maps.Total) {
		return fmt.Errorf("a job ended as %v", status)
	}
	return err
}

func (p plane) run(spec *api.JobSpec) error {
	id, err := p.cluster.Client.Submit(p.ctx, client.Job{Spec: spec})
	if err != nil {
		return err
	}
	return p.await(id)
}

// perSecond has some callers make count calls in all.
func (b *bench) perSecond(callers, count int, call func(i int) error) (float64, error) {
	group, ctx := errgroup.WithContext(b.ctx)
	var next atomic.Int64
	start := time.Now()
	for range callers {
		group.Go(func() (err error) {
			for i := int(next.Add(1)); i <= count && err == nil && ctx.Err() == nil; i = int(next.Add(1)) {
				err = call(i - 1)
			}
			return err
		})
	}
	err := group.Wait()
	return float64(count) / time.Since(start).Seconds(), err
}

func rateRow(work string, rate, target float64) row {
	r := row{work: work, ours: fmt.Sprintf("%.0f a second", rate), missed: rate < target}
	if target > 0 {
		r.target = fmt.Sprint(target)
	}
	return r
}

// onBothDisks sets a target only for the disk as it is.
func (b *bench) onBothDisks(work string, target float64, measure func(plane) (float64, error)) (plain float64, err error) {
	for _, delay := range []time.Duration{0, 2 * time.Millisecond} {
		if err := b.onPlane(delay, fleetSize, func(p plane) error {
			rate, err := measure(p)
			if err == nil && delay == 0 {
				plain = rate
				rateRow(work, rate, target).print()
			} else if err == nil {
				rateRow(work+", with 2 ms added to each fsync", rate, 0).print()
			}
			return err
		}); err != nil {
			return 0, err
		}
	}
	return plain, nil
}

func taskRate(b *bench) error {
	tasks := 400_000 / b.shrink
	rate, err := b.onBothDisks("Tasks on 100 simulated trackers", taskTarget, func(p plane) (float64, error) {
		jobs, err := p.perSecond(1, 1, func(int) error { return p.run(arrayOf(tasks)) })
		return jobs * float64(tasks), err
	})
	if err != nil || !etcd.Installed() {
		return err
	}
	puts, err := b.etcdPuts()
	if err == nil {
		events := rate * eventsPerTask
		row{
			work: "Durable events", ours: fmt.Sprintf("%.0f a second", events),
			against: fmt.Sprintf("etcd, %.0f puts", puts), ratio: fmt.Sprintf("%.2fx", events/puts),
		}.atLeast(events/puts, 4).print()
	}
	return err
}

func (b *bench) etcdPuts() (float64, error) {
	peer, err := etcd.Start(b.path("cluster"))
	if err != nil {
		return 0, err
	}
	defer peer.Close()
	ctx, cancel := context.WithTimeout(b.ctx, 5*time.Minute)
	defer cancel()
	leader, err := peer.Leader(ctx)
	if err != nil {
		return 0, err
	}
	return b.perSecond(callers, 60_000/b.shrink, func(i int) error { return leader.Put(ctx, fmt.Sprint("task/", i), "succeeded on simulated-0001") })
}

// submissions are timed while the trackers run the jobs, so the rate is one that can go on.
func submissions(b *bench) error {
	_, err := b.onBothDisks("Submissions, each job also run", 5000, func(p plane) (float64, error) {
		return p.perSecond(callers, 50_000/b.shrink, func(int) error {
			_, err := p.cluster.Client.Submit(p.ctx, client.Job{Spec: arrayOf(1)})
			return err
		})
	})
	return err
}

// manyQueues holds the trackers back until all jobs are live.
func manyQueues(b *bench) error {
	const queues, jobs = 100, 1000
	tasks := max(400/b.shrink, 1)
	return b.onPlane(0, 0, func(p plane) error {
		ids := make([]*api.JobID, jobs)
		if _, err := p.perSecond(callers, jobs, func(i int) (err error) {
			spec := arrayOf(tasks)
			spec.Queue = fmt.Sprint("queue-", i%queues)
			if err := p.cluster.Client.SetQueue(p.ctx, &api.Queue{Name: spec.Queue, Weight: uint32(i % queues % 3)}); err != nil {
				return err
			}
			ids[i], err = p.cluster.Client.Submit(p.ctx, client.Job{Spec: spec})
			return err
		}); err != nil {
			return err
		}
		p.fleet.Add(fleetSize, fleetSlots)
		rate, err := p.perSecond(4, jobs, func(i int) error { return p.await(ids[i]) })
		if err == nil {
			rateRow("Tasks of 1,000 live jobs in 100 queues", rate*float64(tasks), taskTarget).print()
		}
		return err
	})
}
