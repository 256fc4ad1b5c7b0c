package sim

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/fsm"
)

func (w *world) startFaults() {
	faults := []func(){w.killLeader, w.killLeader, w.freezeLeader, w.restartServer, w.snapshot, w.snapshot, w.follow, w.breakStream}
	if w.weather == Everything {
		faults = append(faults, w.crashTracker, w.isolateTracker, w.damageOutput, w.fillDisk, w.killAttempt, w.drain)
	}
	// Each seed goes without some kinds, so that the others get to pile up.
	w.rand.Shuffle(len(faults), func(i, j int) { faults[i], faults[j] = faults[j], faults[i] })
	faults = faults[:2+w.rand.IntN(len(faults)-1)]
	gap := pick(w, []time.Duration{100, 250, 600}) * time.Millisecond
	var strike func()
	strike = func() {
		if w.stormy {
			pick(w, faults)()
			w.after(w.upTo(gap), strike)
		}
	}
	w.after(w.upTo(gap), strike)
}

func (w *world) calm() { w.stormy = false }

// outage is sometimes longer than the grace period, since time with no leader must count against nobody.
func (w *world) outage() time.Duration {
	if w.chance(0.05) {
		return grace + w.upTo(grace)
	}
	return w.upTo(150 * time.Millisecond)
}

// killLeader often waits for an entry to be in flight, which is the moment that matters.
func (w *world) killLeader() { w.killLeaderWithin(w.rand.IntN(100)) }

func (w *world) killLeaderWithin(tries int) {
	if w.leader != nil && w.leader.reign.proposed == nil && tries > 0 {
		w.after(time.Millisecond, func() { w.killLeaderWithin(tries - 1) })
		return
	}
	w.depose(0, w.outage())
}

func (w *world) freezeLeader() { w.depose(w.upTo(time.Second), w.outage()) }

func (w *world) restartServer() { pick(w, w.servers).restart(pick(w, w.servers).snapshot) }

func (w *world) snapshot() { pick(w, w.servers).takeSnapshot() }

func (w *world) follow() {
	if s := pick(w, w.servers); s != w.leader {
		s.catchUp(s.applied + w.rand.IntN(len(w.log)-s.applied+1))
	}
}

func (w *world) breakStream() {
	if p := pick(w, w.trackers).process; p != nil && p.stream != nil {
		p.stream.sever()
	}
}

func (w *world) crashTracker() {
	pick(w, w.trackers).crash(w.upTo(pick(w, []time.Duration{grace / 10, 2 * grace})))
}

func (w *world) isolateTracker() { pick(w, w.trackers).isolate(w.upTo(2 * grace)) }

func (w *world) damageOutput() {
	if p := pick(w, w.trackers).process; p != nil && len(p.outputs) > 0 {
		w.note("map output damaged")
		delete(p.outputs, pick(w, slices.SortedFunc(maps.Keys(p.outputs), api.AttemptKey.Compare)))
	}
}

func (w *world) fillDisk() {
	if p := pick(w, w.trackers).process; p != nil {
		p.ledger.SetUnfit("its disk is full")
		p.report(false)
		w.after(w.upTo(time.Second), func() {
			p.ledger.SetUnfit("")
			p.report(false)
		})
	}
}

func (w *world) killAttempt() {
	if p := pick(w, w.trackers).process; p != nil && len(p.running) > 0 {
		key := pick(w, slices.SortedFunc(maps.Keys(p.running), api.AttemptKey.Compare))
		w.request(fmt.Sprint("end-", w.planned), &api.Command{Op: &api.Command_KillAttempt{KillAttempt: &api.KillAttempt{
			Attempt: key.ID(), Reason: api.KillReason_KILL_BY_USER, Fail: w.chance(0.5),
		}}}, func(fsm.Answer) {})
	}
}

func (w *world) drain() {
	name := pick(w, w.trackers).name
	if w.leader == nil || w.leader.state.Tracker(name) == nil {
		return
	}
	set := func(draining bool, then func(fsm.Answer)) {
		w.request(fmt.Sprint("drain-", w.planned), &api.Command{Op: &api.Command_DrainTracker{
			DrainTracker: &api.DrainTracker{Name: name, Draining: draining},
		}}, then)
	}
	set(true, func(fsm.Answer) {
		w.after(w.upTo(time.Second), func() { set(false, func(fsm.Answer) {}) })
	})
}
