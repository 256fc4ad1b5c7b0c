package main

import (
	"cmp"
	"math"
	"slices"

	"github.com/jobtracker/jobtracker/api"
)

// policy is a way to choose backups.
type policy struct {
	name, variant string
	builtIn       bool
	choose        chooser
}

// chooser returns the next backup for a phase that has no task pending, or nils.
// It is given the attempts that have had none, and the machines with a free slot in random order.
type chooser func(w *world, p *phase, lone []*attempt, free []*machine) (*attempt, *machine)

var (
	ours     = policy{name: "jobtracker", builtIn: true}
	none     = policy{name: "No backups"}
	allKnown = policy{name: "Oracle", choose: oracle}
	// peers are re-implementations. Those with fixed waits run as published, and with the waits cut to a tenth.
	peers = []policy{
		{name: "Hadoop 1", variant: "60 s", choose: hadoop1(60)},
		{name: "Hadoop 1", variant: "6 s", choose: hadoop1(6)},
		{name: "LATE", variant: "60 s", choose: late(60)},
		{name: "LATE", variant: "6 s", choose: late(6)},
		{name: "Hadoop 2", variant: "15 s", choose: hadoop2(15)},
		{name: "Hadoop 2", variant: "1.5 s", choose: hadoop2(1.5)},
		{name: "Spark", variant: "4", choose: spark(0.9, 3)},
		{name: "Spark", variant: "3", choose: spark(0.75, 1.5)},
	}
)

func (w *world) consultPeer() {
	if w.policy.choose == nil || !slices.ContainsFunc(w.machines, (*machine).hasRoom) {
		return
	}
	for _, p := range w.phases {
		for w.backUpOne(p) {
		}
	}
}

func (m *machine) hasRoom() bool { return m.used < slotsEach }

func (w *world) backUpOne(p *phase) bool {
	job := w.state.Job(p.seq)
	if job == nil || job.Kind() != p.kind || job.Counts(p.kind).Pending > 0 {
		return false
	}
	lone := those(w.attempts, func(a *attempt) bool { return a.phase == p && !p.backedUp[a.key.Task] })
	free := those(w.machines, (*machine).hasRoom)
	w.random.Shuffle(len(free), func(i, j int) { free[i], free[j] = free[j], free[i] })
	a, m := w.policy.choose(w, p, lone, free)
	if a == nil || m == nil {
		return false
	}
	w.apply([]*api.Command{{Op: &api.Command_Launch{
		Launch: &api.Launch{Attempt: job.NextAttempt(p.kind, a.key.Task).ID(), Tracker: m.name, BackupReason: w.policy.name},
	}}})
	return true
}

// hadoop1 backs up a task that is old enough, and 0.2 behind the mean progress of its kind.
func hadoop1(minAge float64) chooser {
	return func(w *world, p *phase, lone []*attempt, free []*machine) (*attempt, *machine) {
		best := map[uint32]float64{}
		sum := float64(len(p.finished))
		for _, a := range w.attempts {
			if gain := a.score() - best[a.key.Task]; a.phase == p && gain > 0 {
				best[a.key.Task] += gain
				sum += gain
			}
		}
		behind := those(lone, func(a *attempt) bool { return w.now-a.began >= minAge && sum/float64(len(p.tasks))-a.score() >= 0.2 })
		return firstElsewhere(behind, free)
	}
}

// late backs up, of the tasks whose rates are in the bottom quarter, the one with the longest time left.
// It uses no node in the slowest quarter, and a tenth of the slots at most.
func late(minAge float64) chooser {
	return func(w *world, p *phase, lone []*attempt, free []*machine) (*attempt, *machine) {
		if w.runningBackups() >= trackerCount*slotsEach/10 {
			return nil, nil
		}
		rate := func(a *attempt) float64 { return a.score() / max(w.now-a.began, heartbeat) }
		var rates, totals []float64
		for _, took := range p.finished {
			rates = append(rates, 1/took)
		}
		progress := map[*machine]float64{}
		for _, a := range w.attempts {
			if progress[a.machine] += a.score(); a.phase == p {
				rates = append(rates, rate(a))
			}
		}
		total := func(m *machine) float64 { return progress[m] + float64(m.completed) }
		for _, m := range w.machines {
			totals = append(totals, total(m))
		}
		slowRate, slowTotal := quantile(rates, 0.25), quantile(totals, 0.25)
		slow := those(lone, func(a *attempt) bool { return w.now-a.began >= minAge && rate(a) <= slowRate && a.score() < 1 })
		largestFirst(slow, func(a *attempt) float64 { return (1 - a.score()) / rate(a) })
		return firstElsewhere(slow, those(free, func(m *machine) bool { return total(m) >= slowTotal }))
	}
}

// hadoop2 backs up the task whose estimated end is furthest past that of a fresh attempt, and then rests.
func hadoop2(rest float64) chooser {
	return func(w *world, p *phase, lone []*attempt, free []*machine) (*attempt, *machine) {
		if w.now < p.notBefore || 20*len(p.finished) < len(p.tasks) || w.runningBackups() >= max(10, len(p.tasks)/100, len(lone)/10) {
			return nil, nil
		}
		replacement := w.now + mean(p.finished)
		end := func(a *attempt) float64 { return a.began + (w.now-a.began)/max(a.score(), 0.0001) }
		worse := those(lone, func(a *attempt) bool { return w.now-a.began >= heartbeat && end(a) > replacement })
		largestFirst(worse, end)
		a, m := firstElsewhere(worse, free)
		if m != nil {
			p.notBefore = w.now + rest
		}
		return a, m
	}
}

// spark backs up each task that has run some multiple of the median, once enough have finished.
func spark(finishedShare, multiple float64) chooser {
	return func(w *world, p *phase, lone []*attempt, free []*machine) (*attempt, *machine) {
		if len(p.finished) < max(1, int(finishedShare*float64(len(p.tasks)))) {
			return nil, nil
		}
		bar := multiple * quantile(p.finished, 0.5)
		return firstElsewhere(those(lone, func(a *attempt) bool { return w.now-a.began > bar }), free)
	}
}

// oracle knows what each attempt has left, and what a fresh one would take on each machine.
// It backs up whatever would otherwise end the phase, on the machine where that is quickest.
func oracle(w *world, p *phase, lone []*attempt, free []*machine) (*attempt, *machine) {
	if len(free) == 0 {
		return nil, nil
	}
	fresh := func(a *attempt, m *machine) float64 {
		second := a.key
		second.Number++
		return max(0, m.pausedUntil-w.now) + w.workOf(p, second)*m.slowness
	}
	quickest := func(a *attempt, among []*machine) *machine {
		return slices.MinFunc(among, func(m, n *machine) int {
			return cmp.Compare(max(m.pausedUntil-w.now, 0)+m.slowness*a.work, max(n.pausedUntil-w.now, 0)+n.slowness*a.work)
		})
	}
	horizon := 0.0
	for _, a := range lone {
		horizon = max(horizon, min(a.left(w.now), fresh(a, quickest(a, w.machines))))
	}
	largestFirst(lone, func(a *attempt) float64 { return a.left(w.now) })
	for _, a := range lone {
		// It lets a slow machine pass while a fast one will be free in time to do better.
		m := quickest(a, free)
		if took := fresh(a, m); a.left(w.now) > max(horizon, took) && !slices.ContainsFunc(w.attempts, func(other *attempt) bool {
			return other.machine.slowness < m.slowness && other.left(w.now)+fresh(a, other.machine) < took
		}) {
			return a, m
		}
	}
	return nil, nil
}

func (w *world) runningBackups() int {
	return len(those(w.attempts, func(a *attempt) bool { return a.backup }))
}

func firstElsewhere(candidates []*attempt, free []*machine) (*attempt, *machine) {
	for _, a := range candidates {
		for _, m := range free {
			if m != a.machine {
				return a, m
			}
		}
	}
	return nil, nil
}

func those[T any](all []T, wanted func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(all), func(x T) bool { return !wanted(x) })
}

func largestFirst(attempts []*attempt, by func(*attempt) float64) {
	slices.SortStableFunc(attempts, func(a, b *attempt) int { return cmp.Compare(by(b), by(a)) })
}

func quantile(values []float64, q float64) float64 {
	return slices.Sorted(slices.Values(values))[int(math.Round(q*float64(len(values)-1)))]
}

func mean(values []float64) (sum float64) {
	for _, value := range values {
		sum += value
	}
	return sum / float64(len(values))
}
