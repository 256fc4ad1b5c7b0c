package fsm

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/jobtracker/jobtracker/api"
)

// retry decides the fate of a task whose attempt did not succeed.
func (s *State) retry(job *Job, attempt Attempt, end ending) {
	key := attempt.Key
	task := job.Task(key.Kind, key.Task)
	switch {
	case end.failed():
		task.Failures++
		task.avoid(attempt.Tracker)
	case end.isLoss():
		task.Losses++
		task.avoid(attempt.Tracker)
	case end.result.Outcome == api.Outcome_OUTCOME_FETCH_FAILED:
		task.avoid(attempt.Tracker) // The fault may be at this end.
	}
	job.tasks.set(taskOf(key), task)

	switch {
	case end.result.Outcome == api.Outcome_OUTCOME_FATAL:
		if key.Kind == api.TaskKind_SETUP { // It made no root, so it leaves nothing to abort.
			job.record.Setups = slices.DeleteFunc(slices.Clone(job.record.Setups), func(n uint32) bool { return n == key.Number })
		}
		s.failJob(job, job.blame(attempt, end, "failed, and no retry could help"))
	case len(job.Racing(key.Kind, key.Task)) > 0: // Its rival may yet succeed.
	default:
		if counts := job.Counts(key.Kind); counts != nil {
			counts.Running--
		}
		if why := job.whyNotAgain(key.Kind, task, end); why != "" {
			s.giveUp(job, key, job.blame(attempt, end, why))
		} else {
			job.requeue(key, task)
		}
	}
	s.loseUnfetchable(key, end.result.Unfetchable, attempt.Tracker)
}

func (j *Job) requeue(key api.AttemptKey, task Task) {
	task.State = TaskPending
	j.tasks.set(taskOf(key), task)
	j.addPending(key.Kind, key.Task, key.Task+1)
}

func (j *Job) whyNotAgain(kind api.TaskKind, task Task, end ending) string {
	switch {
	case task.Failures >= j.maxAttempts(kind):
		return "failed " + times(task.Failures)
	case j.Policy(kind).GetAtMostOnce() && !end.neverBegan():
		return "did not succeed, and may run only once"
	case task.Losses >= MaxLosses:
		return "was lost, or found its tracker unfit, " + times(task.Losses)
	default:
		return ""
	}
}

func (j *Job) maxAttempts(kind api.TaskKind) uint32 {
	if j.Status().Array && kind == api.TaskKind_MAP {
		return max(j.Policy(kind).GetMaxAttempts(), 1)
	}
	return cmp.Or(j.Policy(kind).GetMaxAttempts(), defaultMaxAttempts)
}

var kindNames = map[api.TaskKind]string{
	api.TaskKind_SETUP: "setup", api.TaskKind_COMMIT: "commit", api.TaskKind_ABORT: "abort",
}

func (j *Job) blame(attempt Attempt, end ending, why string) *api.JobFailure {
	failure := end.result.Failure
	if failure == nil && end.reason != "" {
		failure = &api.Failure{Message: end.reason}
	}
	subject := cmp.Or(kindNames[attempt.Key.Kind], j.Status().Id.TaskName(attempt.Key))
	return &api.JobFailure{Reason: subject + " " + why, Attempt: attempt.Key.ID(), Tracker: attempt.Tracker, Failure: failure}
}

// giveUp fails a task that is neither pending nor counted as running, and its job unless that tolerates it.
func (s *State) giveUp(job *Job, key api.AttemptKey, failure *api.JobFailure) {
	if !key.Kind.IsWork() {
		s.failJob(job, failure)
		return
	}
	task := job.Task(key.Kind, key.Task)
	wasRead := task.HasWinner
	job.dethrone(&task)
	job.tasks.delete(taskOf(key))
	counts := job.Counts(key.Kind)
	counts.Failed++
	s.record(job, &api.Event{Type: api.Event_TASK_FAILED, Attempt: failure.Attempt, Tracker: failure.Tracker, Reason: failure.Reason})

	switch {
	case job.partial():
		job.Status().Failure = cmp.Or(job.Status().Failure, failure)
	case uint64(counts.Failed)*100 > uint64(job.Policy(key.Kind).GetToleratedFailuresPercent())*uint64(counts.Total):
		s.failJob(job, failure)
		return
	case wasRead:
		s.voidReduces(job, key)
	}
	s.commitIfDone(job)
}

func (s *State) failJob(job *Job, failure *api.JobFailure) {
	status := job.Status()
	if status.Phase != api.JobPhase_PHASE_ABORT {
		s.abort(job, api.JobState_FAILED, failure)
		return
	}
	status.Failure.Reason += fmt.Sprintf("; then %s, so files may be left at or beside %s", failure.Reason, status.Output)
	s.end(job)
}
