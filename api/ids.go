package api

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
)

// AttemptKey is an AttemptID as a comparable value.
type AttemptKey struct {
	Job        uint64
	Kind       TaskKind
	Task       uint32
	Number     uint32
	CleanupTry uint32
}

// Key returns the id as a comparable value.
func (x *AttemptID) Key() AttemptKey {
	return AttemptKey{x.GetJob(), x.GetKind(), x.GetTask(), x.GetNumber(), x.GetCleanupTry()}
}

// ID returns the key in its wire form.
func (k AttemptKey) ID() *AttemptID {
	return &AttemptID{Job: k.Job, Kind: k.Kind, Task: k.Task, Number: k.Number, CleanupTry: k.CleanupTry}
}

// IsCleanup reports whether the attempt cleans up after another.
func (k AttemptKey) IsCleanup() bool { return k.CleanupTry > 0 }

// Run returns the attempt that a cleanup attempt cleans up after.
func (k AttemptKey) Run() AttemptKey {
	k.CleanupTry = 0
	return k
}

// TakesSlot reports whether the attempt runs the user's code. Setup, commit, abort and cleanup do not.
func (k AttemptKey) TakesSlot() bool { return k.Kind.IsWork() && !k.IsCleanup() }

// IsWork reports whether the kind is map or reduce.
func (x TaskKind) IsWork() bool { return x == TaskKind_MAP || x == TaskKind_REDUCE }

// Compare orders keys by job, kind, task, number and try.
func (k AttemptKey) Compare(o AttemptKey) int {
	switch {
	case k.Job != o.Job:
		return cmp.Compare(k.Job, o.Job)
	case k.Kind != o.Kind:
		return cmp.Compare(k.Kind, o.Kind)
	case k.Task != o.Task:
		return cmp.Compare(k.Task, o.Task)
	case k.Number != o.Number:
		return cmp.Compare(k.Number, o.Number)
	}
	return cmp.Compare(k.CleanupTry, o.CleanupTry)
}

// kindLetters is indexed by TaskKind.
const kindLetters = "mrsca"

const cleanupSuffix = "cleanup"

// String gives the part of an attempt's name that follows the job's: m_000039_0, or m_000039_0_cleanup1.
func (k AttemptKey) String() string {
	name := k.taskPart() + "_" + strconv.FormatUint(uint64(k.Number), 10)
	if k.IsCleanup() {
		name += "_" + cleanupSuffix + strconv.FormatUint(uint64(k.CleanupTry), 10)
	}
	return name
}

func (k AttemptKey) taskPart() string {
	letter := byte('?')
	if k.Kind >= 0 && int(k.Kind) < len(kindLetters) {
		letter = kindLetters[k.Kind]
	}
	return fmt.Sprintf("%c_%06d", letter, k.Task)
}

func (x *JobID) digits() string { return fmt.Sprintf("%d_%04d", x.GetStamp(), x.GetSeq()) }

// Name gives job_202701021530_0001.
func (x *JobID) Name() string { return "job_" + x.digits() }

// TaskName gives task_202701021530_0001_m_000039.
func (x *JobID) TaskName(k AttemptKey) string { return "task_" + x.digits() + "_" + k.taskPart() }

// AttemptName gives attempt_202701021530_0001_m_000039_0.
func (x *JobID) AttemptName(k AttemptKey) string { return "attempt_" + x.digits() + "_" + k.String() }

// ParseJobID reads what Name writes, in any letter case and with space around it.
func ParseJobID(name string) (*JobID, error) {
	if fields := idFields(name); len(fields) == 3 && fields[0] == "job" {
		if id := parseJobDigits(fields[1], fields[2]); id != nil {
			return id, nil
		}
	}
	return nil, Refuse(Refusal_INVALID, "%q is not a job id, such as job_202701021530_0001; `jobtracker job list` shows them", name)
}

// ParseAttemptID reads what AttemptName writes, in any letter case and with space around it.
func ParseAttemptID(name string) (*JobID, AttemptKey, error) {
	if fields := idFields(name); (len(fields) == 6 || len(fields) == 7) && fields[0] == "attempt" {
		job := parseJobDigits(fields[1], fields[2])
		if key, ok := parseAttemptPart(fields[3:]); ok && job != nil {
			key.Job = job.Seq
			return job, key, nil
		}
	}
	return nil, AttemptKey{}, Refuse(Refusal_INVALID,
		"%q is not an attempt id, such as attempt_202701021530_0001_m_000039_0; `jobtracker job history` shows them", name)
}

func idFields(name string) []string {
	return strings.Split(strings.ToLower(strings.TrimSpace(name)), "_")
}

func parseJobDigits(stampText, seqText string) *JobID {
	stamp, stampErr := strconv.ParseUint(stampText, 10, 64)
	seq, seqErr := strconv.ParseUint(seqText, 10, 64)
	if stampErr != nil || seqErr != nil {
		return nil
	}
	return &JobID{Stamp: stamp, Seq: seq}
}

func parseAttemptPart(fields []string) (AttemptKey, bool) {
	kind := strings.Index(kindLetters, fields[0])
	task, taskErr := strconv.ParseUint(fields[1], 10, 32)
	number, numberErr := strconv.ParseUint(fields[2], 10, 32)
	key := AttemptKey{Kind: TaskKind(kind), Task: uint32(task), Number: uint32(number)}
	ok := len(fields[0]) == 1 && kind >= 0 && taskErr == nil && numberErr == nil
	if len(fields) == 4 {
		digits, found := strings.CutPrefix(fields[3], cleanupSuffix)
		try, err := strconv.ParseUint(digits, 10, 32)
		key.CleanupTry = uint32(try)
		ok = ok && found && err == nil && try > 0
	}
	return key, ok
}

// Ended reports whether a job in this state will never change again.
func (x JobState) Ended() bool { return x >= JobState_SUCCEEDED }
