package ledger

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/jobtracker/jobtracker/api"
)

// ErrStale refuses orders that change nothing. The caller closes their stream.
var ErrStale = errors.New("stale orders")

// Obey takes one message from the leader.
func (l *Ledger) Obey(orders *api.Orders) ([]Action, error) {
	if err := l.admit(orders); err != nil {
		return nil, err
	}
	for _, grant := range orders.Jobs {
		if seq := grant.GetId().GetSeq(); l.jobs[seq] == nil {
			l.jobs[seq] = &job{grant: grant}
		}
	}
	for _, assignment := range orders.Launches {
		l.launch(assignment)
	}
	for _, id := range orders.Recalls {
		l.recall(id.Key())
	}
	for _, id := range orders.Kills {
		l.kill(id.Key())
	}
	for _, id := range orders.Acks {
		delete(l.results, id.Key())
	}
	for _, seq := range orders.Purges {
		if j := l.jobs[seq]; j != nil {
			j.over = true
		}
	}
	l.purge(orders.Purges)
	return l.advance(), nil
}

// admit checks who gives the orders. Terms compare only within a cluster.
func (l *Ledger) admit(orders *api.Orders) error {
	welcome := orders.Welcome
	replaced := welcome != nil && welcome.ClusterId != l.cluster
	switch {
	case replaced && slices.Contains(l.former, welcome.ClusterId):
		return fmt.Errorf("%w: cluster %s was replaced by %s; stop its servers, or restart this tracker to go back to it",
			ErrStale, welcome.ClusterId, l.cluster)
	case welcome == nil && !l.welcomed:
		if len(orders.Jobs)+len(orders.Launches)+len(orders.Recalls)+len(orders.Kills)+len(orders.Acks)+len(orders.Purges) > 0 {
			return fmt.Errorf("%w: they came before the welcome", ErrStale)
		}
		return nil
	case !replaced && orders.Term < l.term:
		return fmt.Errorf("%w: they are of term %d, and term %d has begun", ErrStale, orders.Term, l.term)
	}
	if replaced {
		l.former, l.cluster = append(l.former, l.cluster), welcome.ClusterId
		l.purge(slices.Sorted(maps.Keys(l.jobs)))
		clear(l.results)
		l.unsent = nil
	}
	l.term, l.welcomed = orders.Term, true
	return nil
}

func (l *Ledger) launch(assignment *api.Assignment) {
	key := assignment.GetAttempt().Key()
	if l.live[key] != nil || l.results[key] != nil {
		return
	}
	a := &attempt{key: key, assignment: assignment, job: l.jobs[key.Job]}
	switch {
	case a.job == nil:
		l.decline(key, "this tracker was never told of the attempt's job")
	case !key.TakesSlot():
		l.live[key], l.chores = a, append(l.chores, a)
	case l.unfit != "":
		l.handBack(key)
	case !covers(l.info.GetCapacity(), a.request()):
		l.decline(key, "the attempt asks for more slots, memory or named resources than this tracker has")
	default:
		l.live[key], l.queue = a, append(l.queue, a)
	}
}

func (l *Ledger) decline(key api.AttemptKey, why string) {
	l.hold(&api.Result{Attempt: key.ID(), Outcome: api.Outcome_OUTCOME_UNFIT, Clean: true, Failure: &api.Failure{Message: why}})
}

func (l *Ledger) handBack(key api.AttemptKey) {
	l.hold(&api.Result{Attempt: key.ID(), Outcome: api.Outcome_OUTCOME_RECALLED, Clean: true})
}

func (l *Ledger) recall(key api.AttemptKey) {
	if a := l.live[key]; a != nil && l.started[key] != a {
		l.dequeue(a)
		l.handBack(key)
	}
}

// kill leaves a started attempt its room until it has finished.
func (l *Ledger) kill(key api.AttemptKey) {
	delete(l.results, key)
	a := l.live[key]
	if a == nil {
		return
	}
	delete(l.live, key)
	if l.started[key] == a {
		l.actions = append(l.actions, Action{Verb: Stop, Job: a.job.grant, Assignment: a.assignment})
	} else {
		l.dequeue(a)
	}
}

func (l *Ledger) dequeue(a *attempt) {
	waiting := &l.chores
	if a.key.TakesSlot() {
		waiting = &l.queue
	}
	*waiting = slices.DeleteFunc(*waiting, func(other *attempt) bool { return other == a })
}

func (l *Ledger) purge(seqs []uint64) {
	if len(seqs) == 0 {
		return
	}
	seqs = slices.Sorted(slices.Values(seqs))
	over := func(key api.AttemptKey) bool {
		_, found := slices.BinarySearch(seqs, key.Job)
		return found
	}
	maps.DeleteFunc(l.results, func(key api.AttemptKey, _ *api.Result) bool { return over(key) })
	var doomed []api.AttemptKey
	for key := range l.live {
		if over(key) {
			doomed = append(doomed, key)
		}
	}
	slices.SortFunc(doomed, api.AttemptKey.Compare)
	for _, key := range doomed {
		l.kill(key)
	}
	for _, seq := range seqs {
		j := l.jobs[seq]
		delete(l.jobs, seq)
		switch {
		case j == nil:
		case j.started > 0:
			l.purging[seq] = j
		case l.purging[seq] == nil: // Otherwise it has started nothing, and has no files.
			l.actions = append(l.actions, j.purge())
		}
	}
}
