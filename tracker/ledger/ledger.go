// Package ledger is a tracker's bookkeeping: orders go in, and actions and reports come out.
// It has no I/O, clock or goroutines, so a simulation can drive the real thing.
//
// The caller keeps calls from overlapping, and must:
//   - send Open's report first on each stream, and Obey only the newest stream;
//   - carry out actions in their order, and call Finish once for each Start, stopped or not;
//   - send what Report returns after each other call.
package ledger

import (
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/jobtracker/jobtracker/api"
)

// Verb says what an Action asks for.
type Verb int

// The verbs.
const (
	Start Verb = iota // Run the attempt.
	Stop              // Make the attempt end soon.
	Purge             // Drop the job's files. None of its attempts is running.
)

// Action is something for the tracker to do.
type Action struct {
	Verb       Verb
	Job        *api.JobGrant
	Assignment *api.Assignment  // Start and Stop.
	Named      map[string][]int // Start: which units of each named resource it holds, counted from 0.
	Over       bool             // Purge: the job has ended. Otherwise its cluster was replaced, and it may go on in the new one.
}

// Ledger is what one incarnation of a tracker knows.
type Ledger struct {
	info    *api.TrackerInfo
	cluster string
	former  []string // Clusters that this one replaced.
	term    uint64
	stream  uint64
	unfit   string

	jobs    map[uint64]*job
	live    map[api.AttemptKey]*attempt    // Queued or running, and wanted.
	started map[api.AttemptKey]*attempt    // Running, wanted or not.
	results map[api.AttemptKey]*api.Result // Not yet acknowledged.
	purging map[uint64]*job                // Purged, but with attempts still stopping.
	queue   []*attempt                     // Those that wait for slots, in order.
	chores  []*attempt                     // Those that take no slot, and wait.
	room    room

	welcomed      bool // On this stream.
	unsent        []*api.Result
	fitnessUnsent bool
	actions       []Action // Of the call in progress.
}

type job struct {
	grant   *api.JobGrant
	outputs []api.AttemptKey // Of maps.
	started int
	over    bool
}

type attempt struct {
	key        api.AttemptKey
	assignment *api.Assignment
	job        *job
	named      map[string][]int
}

// New makes the ledger of a tracker that has just started, and offers info.Capacity.
func New(info *api.TrackerInfo) *Ledger {
	return &Ledger{
		info:    info,
		jobs:    map[uint64]*job{},
		live:    map[api.AttemptKey]*attempt{},
		started: map[api.AttemptKey]*attempt{},
		results: map[api.AttemptKey]*api.Result{},
		purging: map[uint64]*job{},
		room:    newRoom(info.GetCapacity()),
	}
}

// Open begins a new stream, and returns the full report with which it opens.
func (l *Ledger) Open() *api.Report {
	l.stream++
	l.welcomed, l.unsent, l.fitnessUnsent = false, nil, false
	hello := &api.Hello{Info: l.info, Stream: l.stream, ClusterId: l.cluster, Term: l.term}
	for _, key := range sortedKeys(l.live) {
		hello.Running = append(hello.Running, key.ID())
	}
	for _, seq := range slices.Sorted(maps.Keys(l.jobs)) {
		held := &api.HeldJob{Job: seq}
		for _, output := range l.jobs[seq].outputs {
			held.MapTasks, held.MapNumbers = append(held.MapTasks, output.Task), append(held.MapNumbers, output.Number)
		}
		hello.Jobs = append(hello.Jobs, held)
	}
	for _, key := range sortedKeys(l.results) {
		l.unsent = append(l.unsent, l.results[key])
	}
	report := &api.Report{Hello: hello, Fitness: &api.Fitness{Unfit: l.unfit}, Results: l.takeUnsent()}
	for _, later := range l.unsent {
		hello.Running = append(hello.Running, later.Attempt)
	}
	return report
}

// takeUnsent leaves for later reports what would make this one too large.
func (l *Ledger) takeUnsent() (results []*api.Result) {
	count := 0
	for bytes := 0; count < len(l.unsent) && bytes < api.MaxMessageBytes/4; count++ {
		bytes += proto.Size(l.unsent[count])
	}
	results, l.unsent = l.unsent[:count:count], slices.Clone(l.unsent[count:])
	return results
}

// Report returns what this stream has not yet carried, or nil. Nothing follows the
// Hello until the Welcome, since the leader may turn out to be another cluster's.
func (l *Ledger) Report() *api.Report {
	if !l.welcomed || (len(l.unsent) == 0 && !l.fitnessUnsent) {
		return nil
	}
	report := &api.Report{Results: l.takeUnsent()}
	if l.fitnessUnsent {
		report.Fitness = &api.Fitness{Unfit: l.unfit}
	}
	l.fitnessUnsent = false
	return report
}

// Finish records the end of a started attempt, and holds its result if that is still wanted.
func (l *Ledger) Finish(result *api.Result) []Action {
	a := l.started[result.GetAttempt().Key()]
	if a == nil {
		panic("ledger: " + result.GetAttempt().Key().String() + " finished, but was not started")
	}
	delete(l.started, a.key)
	l.room.give(a)
	if l.live[a.key] == a {
		if result.Outcome == api.Outcome_OUTCOME_SUCCEEDED && a.leavesOutput() {
			a.job.outputs = append(a.job.outputs, a.key)
		}
		l.hold(result)
	}
	if a.job.started--; a.job.started == 0 && l.purging[a.key.Job] == a.job {
		delete(l.purging, a.key.Job)
		l.actions = append(l.actions, a.job.purge())
	}
	return l.advance()
}

// SetUnfit says why the tracker takes no work, or with "" that it does.
// While it is unfit, attempts that wait for slots are handed back as RECALLED.
func (l *Ledger) SetUnfit(reason string) {
	if reason == l.unfit {
		return
	}
	l.unfit, l.fitnessUnsent = reason, true
	for reason != "" && len(l.queue) > 0 {
		l.recall(l.queue[0].key)
	}
}

// Census counts what a ledger holds.
type Census struct {
	Jobs, Queued, Running, HeldResults, Unsent, UsedSlots int
}

// Census takes constant time. Running includes attempts that are being stopped.
func (l *Ledger) Census() Census {
	return Census{
		Jobs: len(l.jobs), Queued: len(l.queue) + len(l.chores), Running: len(l.started),
		HeldResults: len(l.results), Unsent: len(l.unsent), UsedSlots: int(l.info.GetCapacity().GetSlots() - l.room.slots),
	}
}

// Wanted reports whether the attempt is queued or running, and has been neither killed nor purged.
func (l *Ledger) Wanted(key api.AttemptKey) bool { return l.live[key] != nil }

// Unfit is what SetUnfit last said.
func (l *Ledger) Unfit() string { return l.unfit }

// Welcomed reports whether a leader has accepted the newest stream.
func (l *Ledger) Welcomed() bool { return l.welcomed }

func (l *Ledger) hold(result *api.Result) {
	key := result.Attempt.Key()
	delete(l.live, key)
	l.results[key] = result
	l.unsent = append(l.unsent, result)
}

func (j *job) purge() Action { return Action{Verb: Purge, Job: j.grant, Over: j.over} }

func (a *attempt) leavesOutput() bool {
	return a.key.Kind == api.TaskKind_MAP && !a.key.IsCleanup() && a.job.grant.GetSpec().GetMapReduce().GetReduces() > 0
}

func sortedKeys[V any](m map[api.AttemptKey]V) []api.AttemptKey {
	return slices.SortedFunc(maps.Keys(m), api.AttemptKey.Compare)
}
