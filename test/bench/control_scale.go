package main

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/jobtracker/jobtracker/api"
)

// millionTasks has an output, so the servers must remember every winner. A second client writes all the while.
func millionTasks(b *bench) error {
	const stallLimit = 50 * time.Millisecond
	tasks := 1_000_000 / b.shrink
	return b.onPlane(0, fleetSize, func(p plane) error {
		spec := arrayOf(tasks)
		spec.Output = p.path("never-written")
		var probe writeProbe
		peak, err := watch(p.cluster.Servers, func() error {
			done := make(chan error, 1)
			go func() { done <- p.run(spec) }()
			return probe.run(p, int64(tasks), done)
		})
		if err != nil {
			return err
		}
		title := fmt.Sprintf("One job of %d tasks", tasks)
		memoryRow(title+": a server's peak", peak.resident, 500*1000*1000).print()
		first, last := probe.tenths[1].Sub(probe.tenths[0]), probe.tenths[10].Sub(probe.tenths[9])
		row{
			work: title + ": the last tenth", ours: seconds(last), against: "the first, " + seconds(first),
			ratio: fmt.Sprintf("%.2f times as long", last.Seconds()/first.Seconds()),
		}.print()
		slices.Sort(probe.writes)
		worst := slices.Max(probe.writes)
		row{
			work:    fmt.Sprintf("%s: the slowest of %d writes, across %d snapshots", title, len(probe.writes), len(probe.snapshots)),
			ours:    seconds(worst),
			against: "the median, " + seconds(probe.writes[len(probe.writes)/2]), target: "at most " + seconds(stallLimit), missed: worst > stallLimit,
		}.print()
		return nil
	})
}

type writeProbe struct {
	writes    []time.Duration
	tenths    []time.Time // when each tenth of the tasks had run
	snapshots map[string]bool
}

func (w *writeProbe) run(p plane, tasks int64, done <-chan error) error {
	w.snapshots = map[string]bool{}
	for {
		start := time.Now()
		if err := p.cluster.Client.SetQueue(p.ctx, &api.Queue{Name: "probe"}); err != nil {
			return errors.Join(err, <-done)
		}
		w.writes = append(w.writes, time.Since(start))
		files, _ := filepath.Glob(filepath.Join(p.cluster.Servers[0].DataDir, "raft", "*.snapshot"))
		for _, file := range files {
			w.snapshots[file] = true
		}
		var err error
		ended := false
		select {
		case err = <-done:
			ended = true
		case <-time.After(5 * time.Millisecond):
		}
		for len(w.tenths) <= 10 && p.fleet.Ran.Load()*10 >= tasks*int64(len(w.tenths)) {
			w.tenths = append(w.tenths, time.Now())
		}
		if ended {
			return err
		}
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
