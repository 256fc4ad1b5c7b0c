package fsm

import (
	"iter"

	"github.com/tidwall/btree"
	"google.golang.org/protobuf/proto"

	"github.com/jobtracker/jobtracker/api"
)

// Job is a job that has not ended. Setup, commit and abort are each task 0 of their kind.
type Job struct {
	record *api.JobRecord
	spec   *api.JobSpec
	splits []*api.Split // only ever appended to, or replaced

	pending rangeSet
	// tasks holds a task from its first launch until nothing needs it, so a huge array stays small.
	tasks    taskTable
	attempts btree.Map[attemptKey, Attempt]

	manifestBytes int // of the winners
	generation    uint64
}

func (j *Job) clone(generation uint64) *Job {
	return &Job{
		record:        proto.CloneOf(j.record),
		spec:          j.spec,
		splits:        j.splits,
		pending:       rangeSet{*j.pending.ends.Copy()},
		tasks:         j.tasks.copy(),
		attempts:      *j.attempts.Copy(),
		manifestBytes: j.manifestBytes,
		generation:    generation,
	}
}

// Seq is the job's number in its cluster.
func (j *Job) Seq() uint64 { return j.record.Status.Id.Seq }

// Status is where the job stands. Its progress and waiting fields are left to the leader.
func (j *Job) Status() *api.JobStatus { return j.record.Status }

// Spec is what was submitted. It never changes, and may be kept.
func (j *Job) Spec() *api.JobSpec { return j.spec }

// Policy governs the job's maps or reduces. It may be nil, whose getters give the defaults.
func (j *Job) Policy(kind api.TaskKind) *api.TaskPolicy {
	switch kind {
	case api.TaskKind_MAP:
		return j.spec.Map
	case api.TaskKind_REDUCE:
		return j.spec.Reduce
	default:
		return nil
	}
}

// Counts tallies the job's maps or reduces. It is nil for other kinds.
func (j *Job) Counts(kind api.TaskKind) *api.TaskCounts {
	switch kind {
	case api.TaskKind_MAP:
		return j.Status().Maps
	case api.TaskKind_REDUCE:
		return j.Status().Reduces
	default:
		return nil
	}
}

// Kind is the one kind of task that may be launched now. It goes back to MAP when a map's output is lost.
func (j *Job) Kind() api.TaskKind {
	switch status := j.Status(); {
	case status.Phase == api.JobPhase_PHASE_SETUP:
		return api.TaskKind_SETUP
	case status.Phase == api.JobPhase_PHASE_COMMIT:
		return api.TaskKind_COMMIT
	case status.Phase == api.JobPhase_PHASE_ABORT:
		return api.TaskKind_ABORT
	case j.shuffles() && settled(status.Maps):
		return api.TaskKind_REDUCE
	default:
		return api.TaskKind_MAP
	}
}

func settled(counts *api.TaskCounts) bool { return counts.Pending == 0 && counts.Running == 0 }

func (j *Job) shuffles() bool { return j.spec.GetMapReduce().GetReduces() > 0 }

func (j *Job) hasOutput() bool { return j.spec.Output != "" }

// Split is what a map reads. It is nil in an array.
func (j *Job) Split(task uint32) *api.Split {
	if int(task) >= len(j.splits) {
		return nil
	}
	return j.splits[task]
}

// Pending yields, in order from the given index, the tasks of a kind that wait for an attempt.
func (j *Job) Pending(kind api.TaskKind, from uint32) iter.Seq[uint32] {
	return func(yield func(uint32) bool) {
		for start, end := range j.pending.within(packTask(kind, from), endOf(kind)) {
			for key := start; key < end; key++ {
				if !yield(key.index()) {
					return
				}
			}
		}
	}
}

// IsPending reports whether the task waits for an attempt.
func (j *Job) IsPending(kind api.TaskKind, task uint32) bool {
	return j.pending.has(packTask(kind, task))
}

// Task returns what is known of a task. It is the zero Task before its first launch, and may be after its end.
func (j *Job) Task(kind api.TaskKind, task uint32) Task {
	return j.tasks.get(packTask(kind, task))
}

// NextAttempt is the id that a Launch of the task must carry.
func (j *Job) NextAttempt(kind api.TaskKind, task uint32) api.AttemptKey {
	return api.AttemptKey{Job: j.Seq(), Kind: kind, Task: task, Number: j.record.FirstNumber + j.Task(kind, task).Attempts}
}

// NextCleanup is the id that a Launch must carry to clean up after run.
// It reports false unless run is unclean, with no cleanup attempt running.
func (j *Job) NextCleanup(run api.AttemptKey) (api.AttemptKey, bool) {
	attempt, ok := j.Attempt(run)
	if !ok || attempt.Running() {
		return run, false
	}
	if run.CleanupTry = attempt.CleanupTries; run.IsCleanup() {
		if _, running := j.Attempt(run); running {
			return run, false
		}
	}
	run.CleanupTry++
	return run, true
}

// Attempt returns an attempt that is running or unclean.
func (j *Job) Attempt(key api.AttemptKey) (Attempt, bool) {
	attempt, ok := j.attempts.Get(packAttempt(key))
	return attempt, ok && attempt.Key == key // Packing drops the high bits of a made-up id.
}

// Attempts yields the running and unclean attempts, cleanup attempts too, in order.
func (j *Job) Attempts() iter.Seq[Attempt] { return values(&j.attempts) }

// Racing returns the attempts that are running a task: one, or two with a backup.
func (j *Job) Racing(kind api.TaskKind, task uint32) []Attempt {
	var racing []Attempt
	j.attempts.Ascend(packAttempt(api.AttemptKey{Kind: kind, Task: task}), func(_ attemptKey, attempt Attempt) bool {
		if attempt.Key.Kind != kind || attempt.Key.Task != task {
			return false
		}
		if attempt.Running() && !attempt.Key.IsCleanup() {
			racing = append(racing, attempt)
		}
		return true
	})
	return racing
}

// Winners yields, in order from the given index, the tasks whose winner holds a map output or staged something.
func (j *Job) Winners(kind api.TaskKind, from uint32) iter.Seq2[uint32, Task] {
	return func(yield func(uint32, Task) bool) {
		for index, task := range j.tasks.from(packTask(kind, from)) {
			if task.HasWinner && !yield(index, task) {
				return
			}
		}
	}
}

// Grant is what a tracker must know of the job before it runs an attempt.
func (j *Job) Grant() *api.JobGrant {
	status := j.Status()
	return &api.JobGrant{Id: status.Id, Uid: status.Uid, User: status.User, Admin: j.record.Admin, Spec: j.spec}
}

// Assignment is what a tracker must know to run one attempt.
func (j *Job) Assignment(key api.AttemptKey) *api.Assignment {
	assignment := &api.Assignment{Attempt: key.ID(), Staging: j.record.Staging, Maps: j.Status().Maps.Total}
	switch key.Kind {
	case api.TaskKind_MAP:
		assignment.Split = j.Split(key.Task)
	case api.TaskKind_COMMIT, api.TaskKind_ABORT:
		assignment.Setups = j.record.Setups
		assignment.Partial = j.partial()
	}
	return assignment
}

// partial reports whether an array has kept going past failed items.
func (j *Job) partial() bool {
	return j.spec.GetArray().GetKeepGoing() && j.Status().Maps.Failed > 0
}
