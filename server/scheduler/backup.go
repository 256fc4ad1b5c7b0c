package scheduler

import (
	"fmt"
	"slices"
	"time"

	"github.com/jobtracker/jobtracker/api"
)

// While first attempts wait for slots, a backup must halve its task's time, and backups hold a tenth of the slots at most.
const (
	urgentGain  = 2
	urgentShare = 10
)

// backUp launches backups for the stragglers: before first attempts only urgent ones, and after them the rest.
func (p *plan) backUp(urgentOnly bool) {
	if urgentOnly && len(p.straggling) > 0 && slices.ContainsFunc(p.classes, (*class).owesAQueue) {
		return
	}
	p.straggling = slices.DeleteFunc(p.straggling, func(st *stage) bool {
		if st != st.job.current {
			st.race.stragglers = nil
		}
		for len(st.race.stragglers) > 0 && p.mayBackUp(st, urgentOnly) && p.backUpFirst(st, urgentOnly) {
			st.race.stragglers = st.race.stragglers[1:]
		}
		st.race.listed = len(st.race.stragglers) > 0
		return !st.race.listed
	})
}

func (c *class) owesAQueue() bool {
	return len(c.seats) > 0 && len(c.waiting) > 0 && c.waiting[0].rank.tier == tierOwed
}

func (p *plan) mayBackUp(st *stage, urgentOnly bool) bool {
	c := st.class
	return len(c.seats) > 0 && c.seats.first().fits() && !p.full() && st.pending == 0 && st.headroom() > 0 &&
		!st.job.queue.capped(c) && (!urgentOnly || p.backups < max(p.slots/urgentShare, 1))
}

// backUpFirst reports false if the stage's first straggler has to wait, and with it the rest.
func (p *plan) backUpFirst(st *stage, urgentOnly bool) bool {
	r := st.race.stragglers[0]
	// Slow inputs look like stragglers, and with no rate to compare only the end can tell. So start with one.
	probe := !r.measured && r.vouchedFor()
	if p.runs[r.key] != r || r.backedUp || probe && st.race.probes > 2*st.race.won {
		return true
	}
	record := p.state.Job(st.job.seq)
	seat := r.seatForBackup(record.Task(st.kind, r.key.Task).Avoids)
	if seat == nil {
		return false
	}
	fresh := r.expected * seat.tracker.speed.slowness()
	if !r.worthBackup(fresh) || urgentOnly && r.left < urgentGain*fresh {
		return false
	}
	reason := fmt.Sprintf("the attempt on %s has run for %s and has about %s left; a fresh one should take %s",
		r.tracker.info.Name, roughly(r.elapsed()), roughly(r.left), roughly(fresh))
	backup := p.launch(st.job, record.NextAttempt(st.kind, r.key.Task), seat.tracker, reason)
	p.pair(backup, r)
	if backup.probe = probe; probe {
		st.race.probes++
	}
	return true
}

// seatForBackup returns a seat with room on another tracker, if possible on another host, or nil.
func (r *run) seatForBackup(avoids func(tracker string) bool) *seat {
	const maxLooks = 32
	c, looks := r.stage.class, 0
	suitable := func(t *tracker) bool {
		return t != r.tracker && !avoids(t.info.Name) && !r.stage.job.rift.shunned[t] && !slices.ContainsFunc(t.runs, (*run).suspect)
	}
	elsewhere := func(t *tracker) bool {
		looks++ // All trackers may be on one host.
		return suitable(t) && (t.info.Host != r.tracker.info.Host || looks > maxLooks)
	}
	for _, acceptable := range []func(*tracker) bool{elsewhere, suitable} {
		if seat := c.bestSeat(acceptable); seat != nil && seat.fits() {
			return seat
		}
	}
	return nil
}

// suspect reports whether the attempt casts doubt on its tracker.
func (r *run) suspect() bool {
	return (r.suspectAt > 0 || r.rival != nil && !r.backup) && !r.vouchedFor()
}

func roughly(seconds float64) time.Duration {
	const century = 100 * 365 * 24 * 3600
	d := time.Duration(min(seconds, century) * float64(time.Second))
	if d < 10*time.Second {
		return d.Round(100 * time.Millisecond)
	}
	return d.Round(time.Second)
}

// pair makes an attempt the backup of another, which may be nil if that has ended.
func (s *Scheduler) pair(backup, original *run) {
	backup.backup = true
	s.backups += backup.stage.class.slots()
	if original != nil {
		backup.rival, backup.size = original, original.size
		original.rival, original.backedUp, original.suspectAt = backup, true, 0
	}
}

// unpair follows the end of any attempt.
func (s *Scheduler) unpair(r *run) {
	if r.backup {
		s.backups -= r.stage.class.slots()
	}
	if r.probe {
		r.stage.race.probes--
	}
	if r.rival != nil {
		r.rival.rival = nil
		if r.planned {
			r.rival.backedUp = false
		}
	}
}

// referee kills the loser of a race that is decided. A forecast decides against the original only if its tracker
// is known to be slower: otherwise a backup that is quick so far may yet reach the part of the input that is slow.
func (p *plan) referee(original, backup *run) {
	if !original.tracker.up || !backup.tracker.up || original.reports < 2 || backup.reports < 2 {
		return
	}
	measured := original.measured && backup.measured
	overtaken := measured && backup.report.DoneBytes >= original.report.DoneBytes
	slowness := original.tracker.speed.slowness() / backup.tracker.speed.slowness()
	switch {
	case measured && slowness >= leastOverdue && backup.left*(1+leastSavingShare) < original.left:
		p.kill(original, api.KillReason_KILL_RIVAL_WON, "its backup is on a faster tracker, and will finish well before it")
	case overtaken && backup.left < original.left:
		p.kill(original, api.KillReason_KILL_RIVAL_WON, "its backup has overtaken it")
	case measured && !overtaken && backup.left > original.left:
		original.hardInput = true
		p.kill(backup, api.KillReason_KILL_RIVAL_WON, "the backup would not finish first")
	case !original.measured && !backup.measured && backup.late && original.vouchedFor():
		original.hardInput = true
		p.kill(backup, api.KillReason_KILL_RIVAL_WON, "the backup is as slow, so the input is the cause")
	}
}
