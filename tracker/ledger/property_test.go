package ledger

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/jobtracker/jobtracker/api"
)

// machine stands for the tracker, and objects to actions that it could not carry out.
type machine struct {
	*Ledger
	running map[api.AttemptKey]Action
}

func (m *machine) act(t *rapid.T, actions []Action) {
	for _, action := range actions {
		key := action.Assignment.GetAttempt().Key()
		_, runs := m.running[key]
		switch {
		case action.Verb == Start && !runs:
			m.running[key] = action
		case action.Verb == Stop && runs:
		case action.Verb == Purge && !slices.ContainsFunc(sortedKeys(m.running), func(k api.AttemptKey) bool { return k.Job == action.Job.Id.Seq }):
		default:
			t.Fatalf("%+v while %v run", action, sortedKeys(m.running))
		}
	}
	var slots uint32
	var memory uint64
	var gpus []int
	for key, action := range m.running {
		if request := Request(action.Job.Spec, key.Kind); key.TakesSlot() {
			slots, memory, gpus = slots+slotsOf(request), memory+request.GetMemoryBytes(), append(gpus, action.Named["gpu"]...)
		}
	}
	slices.Sort(gpus)
	if slots > capacity.Slots || memory > capacity.MemoryBytes || len(slices.Compact(slices.Clone(gpus))) != len(gpus) {
		t.Fatalf("%d slots, %d bytes and the GPUs %v are in use", slots, memory, gpus)
	}
}

func (m *machine) finish(t *rapid.T, key api.AttemptKey) {
	delete(m.running, key)
	m.act(t, m.Finish(&api.Result{Attempt: key.ID(), Outcome: api.Outcome_OUTCOME_SUCCEEDED}))
}

func TestAnyOrdersKeepWithinCapacityAndDrain(t *testing.T) {
	grants := []*api.JobGrant{
		grant(0, nil), grant(1, &api.Resources{Slots: 2}), grant(2, &api.Resources{MemoryBytes: 60, Named: map[string]uint32{"gpu": 2}}),
	}
	seqs := rapid.Uint64Range(0, 2)
	someIDs := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) *api.AttemptID {
		small := rapid.Uint32Range(0, 2)
		return &api.AttemptID{Job: seqs.Draw(t, "job"), Task: small.Draw(t, "task"), CleanupTry: small.Draw(t, "try") / 2}
	}), 0, 4)
	rapid.Check(t, func(t *rapid.T) {
		m := &machine{New(&api.TrackerInfo{Capacity: capacity}), map[api.AttemptKey]Action{}}
		for range rapid.IntRange(1, 30).Draw(t, "steps") {
			orders := launch(someIDs.Draw(t, "launches")...)
			orders.Welcome, orders.Jobs = &api.Welcome{ClusterId: "a"}, grants
			orders.Recalls, orders.Kills, orders.Acks = someIDs.Draw(t, "recalls"), someIDs.Draw(t, "kills"), someIDs.Draw(t, "acks")
			orders.Purges = rapid.SliceOfN(seqs, 0, 1).Draw(t, "purges")
			actions, err := m.Obey(orders)
			if err != nil {
				t.Fatal(err)
			}
			if m.act(t, actions); len(m.running) > 0 && rapid.Bool().Draw(t, "finish") {
				m.finish(t, rapid.SampledFrom(sortedKeys(m.running)).Draw(t, "which"))
			}
		}
		for len(m.running) > 0 {
			m.finish(t, sortedKeys(m.running)[0])
		}
		if census := m.Census(); census.Queued+census.Running+census.UsedSlots > 0 || len(m.Open().Hello.Running) > 0 {
			t.Fatalf("nothing runs, yet the ledger has %+v", census)
		}
	})
}
