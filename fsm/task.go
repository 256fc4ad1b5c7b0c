package fsm

import (
	"slices"

	"github.com/jobtracker/jobtracker/api"
)

// Limits on trying again.
const (
	defaultMaxAttempts = 4
	// MaxLosses bounds how often a task or its output may be lost, since a task can kill its tracker.
	MaxLosses       = 10
	maxCleanupTries = 4
	maxAvoided      = 8
)

// TaskState is stored in snapshots: never renumber it.
type TaskState uint8

// The states of a task that has a record.
const (
	TaskPending TaskState = iota
	TaskRunning
	TaskSucceeded
)

// Task is the record of a task that has been launched.
type Task struct {
	Detail   *api.TaskDetail // may be nil; replaced, never changed
	Manifest string          // what the winner staged; outside Detail, which a million winners cannot afford
	Attempts uint32
	Failures uint32
	Losses   uint32
	// Winner is the number of the first attempt to succeed. A map whose output is lost
	// keeps it until another succeeds, since reduces may have read that version.
	Winner    uint32
	HasWinner bool
	State     TaskState
}

// Avoids reports whether the task has failed or been lost on the tracker.
func (t Task) Avoids(tracker string) bool { return slices.Contains(t.Detail.GetAvoid(), tracker) }

// editDetail gives the task a copy of its detail that no snapshot shares.
func (t *Task) editDetail() *api.TaskDetail {
	old := t.Detail
	t.Detail = new(api.TaskDetail)
	copyDetail(t.Detail, old)
	return t.Detail
}

func copyDetail(to, old *api.TaskDetail) {
	*to = api.TaskDetail{
		Avoid: old.GetAvoid(), Tracker: old.GetTracker(), Digest: old.GetDigest(),
		Counters: old.GetCounters(), OutputLost: old.GetOutputLost(),
	}
}

func (t *Task) avoid(tracker string) {
	if !t.Avoids(tracker) {
		detail := t.editDetail()
		recent := detail.Avoid[max(0, len(detail.Avoid)-maxAvoided+1):]
		detail.Avoid = append(slices.Clip(recent), tracker)
	}
}

func (t Task) holdsOutput() bool { return t.Detail.GetTracker() != "" && !t.Detail.OutputLost }

// Attempt is an attempt that is running or unclean.
type Attempt struct {
	Key          api.AttemptKey
	Tracker      string
	LaunchedUs   int64
	State        api.AttemptState
	CleanupTries uint32
	Backup       bool
}

// Running is false for an attempt that has ended and is unclean.
func (a Attempt) Running() bool { return a.State == api.AttemptState_ATTEMPT_RUNNING }

// taskKey and attemptKey order a job's records by one integer:
//
//	kind (3 bits) | task (24) | number (29) | cleanup try (8)
type (
	taskKey    uint32
	attemptKey uint64
)

const (
	indexBits  = 24
	numberBits = 29
	tryBits    = 8
)

func packTask(kind api.TaskKind, index uint32) taskKey {
	return taskKey(uint32(kind)<<indexBits | min(index, 1<<indexBits-1))
}

// endOf is past each task of the kind, and before those of the next.
func endOf(kind api.TaskKind) taskKey { return packTask(kind, 1<<indexBits-1) }

func (k taskKey) kind() api.TaskKind { return api.TaskKind(k >> indexBits) }

func (k taskKey) index() uint32 { return uint32(k) & (1<<indexBits - 1) }

func taskOf(key api.AttemptKey) taskKey { return packTask(key.Kind, key.Task) }

func packAttempt(key api.AttemptKey) attemptKey {
	return attemptKey(taskOf(key))<<(numberBits+tryBits) | attemptKey(key.Number)<<tryBits | attemptKey(key.CleanupTry)
}
