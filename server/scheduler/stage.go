package scheduler

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/fsm"
)

// maxSortedSplits bounds the pause for a sort. With more maps than this, their order hardly matters.
const maxSortedSplits = 20_000

// stage is a job's maps, or its reduces.
type stage struct {
	job    *job
	kind   api.TaskKind
	policy *api.TaskPolicy
	class  *class

	pending int64 // as the state has it, less what the plan in flight would launch
	holds   int64 // tasks for which room is held, during one plan

	// next is a stack of tasks to launch before any other. The latest failure is on top, so a doomed job fails early.
	// Some may no longer be pending.
	next   []waitingTask
	cursor uint32   // into order, or else a task's index: the tasks before it have been in next
	order  []uint32 // maps, largest split first; nil leaves them by index

	runs   []*run
	brief  brevity
	pace   pace
	race   race
	review place[*stage]
}

type waitingTask struct {
	index uint32
	since time.Time
}

func (s *Scheduler) newStage(j *job, record *fsm.Job, kind api.TaskKind) *stage {
	policy := record.Policy(kind)
	st := &stage{job: j, kind: kind, policy: policy, class: s.joinClass(requestOf(policy.GetResources(), record.Spec().Labels))}
	st.review.owner = st
	st.pace.inherit(record.Counts(kind))
	return st
}

func (st *stage) setPending(pending int64) {
	q := st.job.queue
	q.pendingTasks += pending - st.pending
	q.pendingSlots += (pending - st.pending) * st.class.slots()
	st.pending = pending
}

// launchable counts the pending tasks that the job's own limit allows, less those that have room held.
func (st *stage) launchable() int64 { return min(st.pending, st.headroom()) - st.holds }

// headroom is how many more attempts the job's own limit allows. Backups count against it.
func (st *stage) headroom() int64 {
	if limit := st.policy.GetMaxParallel(); limit > 0 {
		return int64(limit) - int64(len(st.runs))
	}
	return math.MaxInt64
}

func (st *stage) pushNext(now time.Time, task uint32) {
	st.next = append(st.next, waitingTask{task, now})
}

// draw puts the first pending task past the cursor at the bottom of next, and reports whether there was one.
func (st *stage) draw(now time.Time, record *fsm.Job) bool {
	task, found := st.advance(record)
	if found {
		st.next = slices.Insert(st.next, 0, waitingTask{task, now})
	}
	return found
}

func (st *stage) advance(record *fsm.Job) (task uint32, found bool) {
	if st.cursor == 0 && st.kind == api.TaskKind_MAP {
		st.order = largestFirst(record)
	}
	if st.order == nil {
		for task := range record.Pending(st.kind, st.cursor) {
			st.cursor = task + 1
			return task, true
		}
		return 0, false
	}
	for !found && int(st.cursor) < len(st.order) {
		task = st.order[st.cursor]
		found = record.IsPending(st.kind, task)
		st.cursor++
	}
	return task, found
}

// largestFirst keeps a long map from being the last to start.
func largestFirst(record *fsm.Job) []uint32 {
	status := record.Status()
	if status.Array || status.Maps.Total > maxSortedSplits {
		return nil
	}
	order := make([]uint32, status.Maps.Total)
	for i := range order {
		order[i] = uint32(i)
	}
	slices.SortFunc(order, func(a, b uint32) int {
		return cmp.Or(cmp.Compare(record.Split(b).GetLength(), record.Split(a).GetLength()), cmp.Compare(a, b))
	})
	return order
}
