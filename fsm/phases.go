package fsm

import (
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/jobtracker/jobtracker/api"
)

// A job moves forward only:
//
//	SETUP -> TASKS -> COMMIT -> ENDED
//	  |        |        |         ^
//	  +--------+--------+-> ABORT-+
//
// An array with no output has TASKS alone.

func (s *State) enter(job *Job, phase api.JobPhase) {
	job.Status().Phase = phase
	s.record(job, &api.Event{Type: api.Event_JOB_PHASE_CHANGED, Phase: phase})
}

func (j *Job) addPending(kind api.TaskKind, start, end uint32) {
	j.pending.add(packTask(kind, start), packTask(kind, end))
	if counts := j.Counts(kind); counts != nil {
		counts.Pending += end - start
	}
}

func (s *State) beginTasks(job *Job) {
	status := job.Status()
	if status.Array {
		for _, items := range itemRanges(job.spec.GetArray()) {
			job.addPending(api.TaskKind_MAP, items.Start, items.End)
		}
	} else {
		status.Maps.Total = uint32(len(job.splits))
		job.addPending(api.TaskKind_MAP, 0, status.Maps.Total)
		job.addPending(api.TaskKind_REDUCE, 0, status.Reduces.Total)
	}
	if job.hasOutput() {
		status.State = api.JobState_RUNNING
	}
	s.enter(job, api.JobPhase_PHASE_TASKS)
	s.commitIfDone(job)
}

// commitIfDone does not wait for maps that are running again, once no reduce needs them.
func (s *State) commitIfDone(job *Job) {
	last := job.Status().Maps
	if job.shuffles() {
		last = job.Status().Reduces
	}
	if !settled(last) {
		return
	}
	s.stopTasks(job)
	maps := job.Status().Maps
	maps.Succeeded = maps.Total - maps.Failed // Also those whose output was lost after the last reduce had read it.
	job.record.Verdict = job.verdictIfPublished()
	if !job.hasOutput() {
		s.end(job)
		return
	}
	job.addPending(api.TaskKind_COMMIT, 0, 1)
	s.enter(job, api.JobPhase_PHASE_COMMIT)
}

func (j *Job) verdictIfPublished() api.JobState {
	if j.partial() {
		return api.JobState_FAILED
	}
	return api.JobState_SUCCEEDED
}

func (s *State) killJob(command *api.KillJob) error {
	job := s.edit(command.GetJob())
	if job == nil {
		return notLive(command.GetJob())
	}
	switch job.Status().Phase {
	case api.JobPhase_PHASE_COMMIT:
		return conflict("%s is publishing its output, so it is too late to kill it", job.Status().Id.Name())
	case api.JobPhase_PHASE_ABORT:
		return nil
	default:
		s.abort(job, api.JobState_KILLED, &api.JobFailure{Reason: command.Reason})
		return nil
	}
}

func (s *State) abort(job *Job, verdict api.JobState, failure *api.JobFailure) {
	s.stopTasks(job)
	job.record.Verdict = verdict
	job.Status().Failure = failure
	if len(job.record.Setups) == 0 {
		s.end(job)
		return
	}
	job.addPending(api.TaskKind_ABORT, 0, 1)
	s.enter(job, api.JobPhase_PHASE_ABORT)
}

// stopTasks ends every attempt. Commit and abort remove the whole staging root, so none needs cleaning.
func (s *State) stopTasks(job *Job) {
	for _, attempt := range slices.Backward(slices.Collect(job.Attempts())) { // A cleanup goes before its attempt.
		if attempt.Running() {
			s.close(job, attempt, killed(api.KillReason_KILL_JOB_OVER, "").cleanly())
		} else {
			s.markClean(job, attempt, "left to the job's commit or abort")
		}
	}
	s.releaseOutputs(job)
	job.pending = rangeSet{}
	status := job.Status()
	status.Maps.Pending, status.Maps.Running = 0, 0
	status.Reduces.Pending, status.Reduces.Running = 0, 0
}

func (s *State) publish(job *Job) {
	job.record.Verdict = job.verdictIfPublished()
	job.Status().Published = true
	if !job.partial() {
		job.Status().Failure = nil
	}
	s.end(job)
}

// end hands the job over to the history.
func (s *State) end(job *Job) {
	status := job.Status()
	status.State, status.Phase, status.EndedUs = job.record.Verdict, api.JobPhase_PHASE_ENDED, s.now()
	for _, tasks := range []*api.TaskCounts{status.Maps, status.Reduces} {
		tasks.Progress = float32(tasks.Succeeded+tasks.Failed) / float32(max(tasks.Total, 1))
	}
	s.jobs.Delete(job.Seq())
	delete(s.writers, job.spec.Output)
	s.specBytes -= proto.Size(job.spec)
	s.splitBytes -= job.splitBytes()
	keep := chunkKeepUs
	if status.Array && status.State != api.JobState_SUCCEEDED {
		keep = retryKeepUs
	}
	s.chunks.release(job.spec, s.now()+keep)
	if url := job.spec.NotificationUrl; url != "" {
		s.notifications.Set(job.Seq(), &api.Notification{Job: status.Id, Url: url, State: status.State, EndedUs: s.now()})
	}
	s.record(job, &api.Event{Type: api.Event_JOB_ENDED, Status: status})
}
