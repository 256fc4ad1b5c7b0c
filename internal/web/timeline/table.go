// Package timeline folds a job's history into a compact table of its attempts, and lays that out as a
// chart by tracker. A chart's size is bounded however many attempts it stands for.
package timeline

import (
	"iter"
	"slices"
	"time"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/internal/report"
)

// Outcome is how an attempt stands. It is also a class in the style sheet.
type Outcome string

// The outcomes.
const (
	Running   Outcome = "running"
	Succeeded Outcome = "succeeded"
	Failed    Outcome = "failed"
	Killed    Outcome = "killed"
	Lost      Outcome = "lost"
	Recalled  Outcome = "recalled" // Taken back from its tracker before it began. Charts leave it out.
)

// maxNotes bounds the distinct explanations kept. Past it, an attempt's own page still has its cause.
const maxNotes = 50_000

// record is an attempt without pointers, so that a million cost little memory and no collector's time.
type record struct {
	startUs, endUs int64 // The end is 0 while it runs.
	task, number   uint32
	event          uint32 // The index of its end, or else of its launch.
	tracker, note  uint32
	input          float32 // See Attempt.Input.
	kind, outcome  uint8   // api.TaskKind and api.Outcome
	cleanupTry     uint8
	backup         bool
}

func (r *record) key(job uint64) api.AttemptKey {
	return api.AttemptKey{Job: job, Kind: api.TaskKind(r.kind), Task: r.task, Number: r.number, CleanupTry: uint32(r.cleanupTry)}
}

func (r *record) endOr(nowUs int64) int64 {
	if r.endUs == 0 {
		return max(nowUs, r.startUs)
	}
	return r.endUs
}

// mayBeQueued is true of a fresh attempt. Trackers hold short tasks beyond their slots, and only an end tells the wait from the run.
func (r *record) mayBeQueued(nowUs int64) bool {
	const longestWait = 2 * time.Second
	return r.endUs == 0 && nowUs-r.startUs < longestWait.Microseconds()
}

func (r *record) state() Outcome {
	if r.endUs == 0 {
		return Running
	}
	switch api.Outcome(r.outcome) {
	case api.Outcome_OUTCOME_SUCCEEDED:
		return Succeeded
	case api.Outcome_OUTCOME_KILLED:
		return Killed
	case api.Outcome_OUTCOME_RECALLED:
		return Recalled
	case api.Outcome_OUTCOME_LOST, api.Outcome_OUTCOME_UNFIT, api.Outcome_OUTCOME_FETCH_FAILED:
		return Lost
	default:
		return Failed
	}
}

// names gives each distinct string a number. The empty string is 0.
type names struct {
	list    []string
	numbers map[string]uint32
}

func newNames() names { return names{[]string{""}, map[string]uint32{"": 0}} }

func (n *names) number(name string) uint32 {
	number, known := n.numbers[name]
	if !known {
		number = uint32(len(n.list))
		n.list, n.numbers[name] = append(n.list, name), number
	}
	return number
}

// Table holds a job's attempts in the order of their launch. It is not safe for concurrent use.
type Table struct {
	job             *api.JobID
	records         []record
	running         map[api.AttemptKey]int
	trackers, notes names
}

// NewTable starts before the job's first event.
func NewTable(job *api.JobID) *Table {
	return &Table{job: job, running: map[api.AttemptKey]int{}, trackers: newNames(), notes: newNames()}
}

// Len is the number of attempts.
func (t *Table) Len() int { return len(t.records) }

// Add takes the job's next event.
func (t *Table) Add(event *api.Event) {
	key := event.Attempt.Key()
	if event.Type == api.Event_ATTEMPT_LAUNCHED {
		t.running[key] = len(t.records)
		t.records = append(t.records, record{
			startUs: event.TimeUs, task: key.Task, number: key.Number, kind: uint8(key.Kind), cleanupTry: uint8(key.CleanupTry),
			event: uint32(event.Index), tracker: t.trackers.number(event.Tracker), backup: event.Backup,
		})
		t.annotate(&t.records[len(t.records)-1], event.Reason)
	} else if place, ok := t.running[key]; ok && event.Type == api.Event_ATTEMPT_ENDED {
		delete(t.running, key)
		t.end(&t.records[place], event)
	}
}

func (t *Table) end(r *record, event *api.Event) {
	result := event.Result
	r.endUs, r.event = max(event.TimeUs, r.startUs), uint32(event.Index)
	r.outcome, r.input = uint8(result.GetOutcome()), float32(result.GetInputBytes())
	if api.TaskKind(r.kind) == api.TaskKind_REDUCE {
		r.input = float32(result.GetCounters().Get(api.Counter_REDUCE_INPUT_RECORDS))
	}
	// An attempt may wait on its tracker for a slot, and its clock starts when it runs.
	if runUs := result.GetRunUs(); runUs > 0 || result.GetOutcome() == api.Outcome_OUTCOME_RECALLED {
		r.startUs = r.endUs - runUs
	}
	if failure := result.GetFailure(); failure != nil {
		t.annotate(r, report.Brief(failure))
	} else {
		t.annotate(r, event.Reason)
	}
}

func (t *Table) annotate(r *record, note string) {
	if note == "" || len(t.notes.list) > maxNotes {
		return
	}
	if earlier := t.notes.list[r.note]; earlier != "" && earlier != note {
		note += " (launched because: " + earlier + ")"
	}
	r.note = t.notes.number(note)
}

// Attempt is one attempt, for display.
type Attempt struct {
	Key     api.AttemptKey
	ID      string
	Tracker string
	Outcome Outcome
	Backup  bool
	StartUs int64
	Time    time.Duration
	Input   uint64 // A map's bytes, or a reduce's records: the shuffle packs repeated keys, so its bytes would hide a hot one.
	Note    string // Why it was launched as a backup, and why it did not succeed.
	Event   uint64 // The index of its end, or else of its launch.
}

// Kind is map, reduce, setup, commit, abort or cleanup.
func (a Attempt) Kind() string { return kindOf(a.Key) }

func kindOf(key api.AttemptKey) string {
	if key.IsCleanup() {
		return "cleanup"
	}
	return [...]string{"map", "reduce", "setup", "commit", "abort", "other"}[min(uint32(key.Kind), 5)]
}

func (t *Table) attempt(r *record, nowUs int64) Attempt {
	key := r.key(t.job.Seq)
	return Attempt{
		Key: key, ID: t.job.AttemptName(key), Tracker: t.trackers.list[r.tracker], Outcome: r.state(), Backup: r.backup,
		StartUs: r.startUs, Time: time.Duration(r.endOr(nowUs)-r.startUs) * time.Microsecond,
		Input: uint64(r.input), Note: t.notes.list[r.note], Event: uint64(r.event),
	}
}

// Filter picks attempts. Each empty field takes all.
type Filter struct {
	Outcome Outcome
	Kind    string // As Attempt.Kind gives it, or "backup".
	Tracker string
	Task    *api.AttemptKey // Any attempt of the task.
}

func (t *Table) matching(f Filter) iter.Seq[*record] {
	return func(yield func(*record) bool) {
		for i := range t.records {
			r := &t.records[i]
			matches := (f.Outcome == "" || f.Outcome == r.state()) &&
				(f.Kind == "" || f.Kind == kindOf(r.key(0)) || (f.Kind == "backup" && r.backup)) &&
				(f.Tracker == "" || f.Tracker == t.trackers.list[r.tracker]) &&
				(f.Task == nil || (f.Task.Task == r.task && f.Task.Kind == api.TaskKind(r.kind)))
			if matches && !yield(r) {
				return
			}
		}
	}
}

// List returns a page of the attempts that match, and how many match in all.
func (t *Table) List(filter Filter, skip, limit int, nowUs int64) (page []Attempt, total int) {
	for r := range t.matching(filter) {
		if total >= skip && len(page) < limit {
			page = append(page, t.attempt(r, nowUs))
		}
		total++
	}
	return page, total
}

// Trackers names, in order, the trackers that the job has used.
func (t *Table) Trackers() []string { return slices.Sorted(slices.Values(t.trackers.list[1:])) }
