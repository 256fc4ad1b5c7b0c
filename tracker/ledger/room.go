package ledger

import (
	"slices"

	"github.com/jobtracker/jobtracker/api"
)

// maxChores bounds the setup, cleanup, commit and abort attempts that run at once.
const maxChores = 64

// advance starts what can start, and returns the call's actions.
// The queue is strictly in order, so small attempts cannot starve a large one.
func (l *Ledger) advance() []Action {
	for len(l.queue) > 0 && !l.blocked(l.queue[0]) && l.room.fits(l.queue[0].request()) {
		l.start(l.queue[0])
		l.queue[0], l.queue = nil, l.queue[1:]
	}
	l.chores = slices.DeleteFunc(l.chores, func(a *attempt) bool {
		ready := l.room.chores > 0 && !l.blocked(a)
		if ready {
			l.start(a)
		}
		return ready
	})
	actions := l.actions
	l.actions = nil
	return actions
}

// blocked holds an attempt back while another that is stopping could still touch its files:
// the one that it cleans up after, or any of a purged job of the same number.
func (l *Ledger) blocked(a *attempt) bool {
	return l.started[a.key] != nil || l.started[a.key.Run()] != nil || l.purging[a.key.Job] != nil
}

func (l *Ledger) start(a *attempt) {
	l.room.take(a)
	l.started[a.key] = a
	a.job.started++
	l.actions = append(l.actions, Action{Verb: Start, Job: a.job.grant, Assignment: a.assignment, Named: a.named})
}

// Request returns what each of the job's maps or reduces asks for. It may be nil.
func Request(spec *api.JobSpec, kind api.TaskKind) *api.Resources {
	if kind == api.TaskKind_REDUCE {
		return spec.GetReduce().GetResources()
	}
	return spec.GetMap().GetResources()
}

func (a *attempt) request() *api.Resources { return Request(a.job.grant.GetSpec(), a.key.Kind) }

func slotsOf(request *api.Resources) uint32 { return max(request.GetSlots(), 1) }

func covers(capacity, request *api.Resources) bool {
	for name, count := range request.GetNamed() {
		if count > capacity.GetNamed()[name] {
			return false
		}
	}
	return slotsOf(request) <= capacity.GetSlots() && request.GetMemoryBytes() <= capacity.GetMemoryBytes()
}

// room is what no started attempt holds.
type room struct {
	slots  uint32
	memory uint64
	named  map[string][]int // Ascending.
	chores int
}

func newRoom(capacity *api.Resources) room {
	r := room{slots: capacity.GetSlots(), memory: capacity.GetMemoryBytes(), named: map[string][]int{}, chores: maxChores}
	for name := range capacity.GetNamed() {
		for unit := range int(capacity.Named[name]) {
			r.named[name] = append(r.named[name], unit)
		}
	}
	return r
}

func (r *room) fits(request *api.Resources) bool {
	for name, count := range request.GetNamed() {
		if int(count) > len(r.named[name]) {
			return false
		}
	}
	return slotsOf(request) <= r.slots && request.GetMemoryBytes() <= r.memory
}

func (r *room) take(a *attempt) {
	if !a.key.TakesSlot() {
		r.chores--
		return
	}
	request := a.request()
	r.slots -= slotsOf(request)
	r.memory -= request.GetMemoryBytes()
	for name, count := range request.GetNamed() {
		if a.named == nil {
			a.named = map[string][]int{}
		}
		a.named[name], r.named[name] = slices.Clone(r.named[name][:count]), r.named[name][count:]
	}
}

func (r *room) give(a *attempt) {
	if !a.key.TakesSlot() {
		r.chores++
		return
	}
	request := a.request()
	r.slots += slotsOf(request)
	r.memory += request.GetMemoryBytes()
	for name, units := range a.named {
		r.named[name] = slices.Sorted(slices.Values(slices.Concat(r.named[name], units)))
	}
}
