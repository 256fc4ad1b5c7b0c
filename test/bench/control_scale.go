package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/client"
)

// millionTasks has an output, so the servers must remember every winner. A second client writes all the while:
// first as the tasks saturate the cores, and then, with all winners held, as the leader takes snapshots.
func millionTasks(b *bench) error {
	const stallLimit, snapshots = 50 * time.Millisecond, 5
	tasks := int64(1_000_000 / b.shrink)
	return b.onPlane(0, fleetSize, func(p plane) error {
		spec := arrayOf(int(tasks))
		spec.Output = p.path("never-written")
		p.fleet.HoldCommits.Store(true)
		var tenths []time.Time // when each tenth of the tasks had run
		var busy, snapshotting []time.Duration
		peak, err := watch(p.cluster.Servers, func() (err error) {
			if busy, err = p.writesDuring(func() error {
				id, err := p.cluster.Client.Submit(p.ctx, client.Job{Spec: spec})
				for status := (&api.JobStatus{}); err == nil && status.Phase < api.JobPhase_PHASE_COMMIT; time.Sleep(10 * time.Millisecond) {
					status, err = p.cluster.Client.Status(p.ctx, id)
					for int64(len(tenths))*tasks <= 10*int64(status.GetMaps().GetSucceeded()) {
						tenths = append(tenths, time.Now())
					}
				}
				return err
			}); err != nil {
				return err
			}
			snapshotting, err = p.writesDuring(func() (err error) {
				for i := 0; i < snapshots && err == nil; i++ {
					err = p.cluster.Client.Backup(p.ctx, io.Discard)
				}
				return err
			})
			return err
		})
		if err != nil || len(tenths) <= 10 {
			return cmp.Or(err, errors.New("not all tasks succeeded"))
		}
		title := fmt.Sprintf("One job of %d tasks", tasks)
		memoryRow(title+": a server's peak", peak.resident, 500*1000*1000).print()
		first, last := tenths[1].Sub(tenths[0]), tenths[10].Sub(tenths[9])
		var each []string
		for i := range 10 {
			each = append(each, fmt.Sprintf("%.1f", tenths[i+1].Sub(tenths[i]).Seconds()))
		}
		row{
			work: title + ": the last tenth", ours: seconds(last), against: "each in turn, " + strings.Join(each, ", ") + " s",
			ratio: fmt.Sprintf("%.2f times the first", last.Seconds()/first.Seconds()),
		}.print()
		writesRow(title+": the slowest write while they run", busy, stallLimit).print()
		writesRow(fmt.Sprintf("%s: the slowest write during %d snapshots of it", title, snapshots), snapshotting, stallLimit).print()
		return nil
	})
}

// writesDuring times a write every few milliseconds until work returns.
func (p plane) writesDuring(work func() error) (writes []time.Duration, err error) {
	done := make(chan error, 1)
	go func() { done <- work() }()
	for {
		start := time.Now()
		if err := p.cluster.Client.SetQueue(p.ctx, &api.Queue{Name: "probe"}); err != nil {
			return nil, errors.Join(err, <-done)
		}
		writes = append(writes, time.Since(start))
		select {
		case err := <-done:
			return writes, err
		case <-time.After(5 * time.Millisecond):
		}
	}
}

func writesRow(work string, writes []time.Duration, limit time.Duration) row {
	slices.Sort(writes)
	worst := slices.Max(writes)
	return row{
		work: work, ours: seconds(worst), against: fmt.Sprintf("the median of %d, %s", len(writes), seconds(writes[len(writes)/2])),
		target: "at most " + seconds(limit), missed: worst > limit,
	}
}

func manyTrackers(b *bench) error {
	const hold, limit = 30 * time.Second, 10 * time.Second
	trackers := 5000 / b.shrink
	return b.onPlane(0, trackers, func(p plane) error {
		_, before := p.fleet.Connected()
		time.Sleep(hold)
		if err := p.run(arrayOf(trackers * fleetSlots)); err != nil {
			return err
		}
		_, streams := p.fleet.Connected()
		title := fmt.Sprintf("%d simulated trackers", trackers)
		row{
			work: fmt.Sprintf("%s, held for %.0f s and through a job", title, hold.Seconds()), ours: fmt.Sprintf("%d streams dropped", streams-before),
			target: "none", missed: streams > before,
		}.print()

		leader, err := p.cluster.Leader(p.ctx)
		if err != nil {
			return err
		}
		killed := time.Now()
		leader.Kill()
		if err := p.awaitFleet(trackers, streams+trackers); err != nil {
			return err
		}
		took := time.Since(killed)
		view, err := p.cluster.Client.Cluster(p.ctx)
		if err != nil {
			return err
		}
		// One that was lost and came back has joined anew.
		lost := len(slices.DeleteFunc(view.Trackers, func(t *api.TrackerStatus) bool { return t.SinceUs < killed.UnixMicro() }))
		row{
			work: title + ", all back after kill -9 of the leader", ours: fmt.Sprintf("%s, %d lost", seconds(took), lost),
			target: "10 s, none lost", missed: took > limit || lost > 0,
		}.print()
		return nil
	})
}
