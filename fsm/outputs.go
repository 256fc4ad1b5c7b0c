package fsm

import (
	"fmt"
	"slices"

	"github.com/jobtracker/jobtracker/api"
)

func (s *State) loseOutput(command *api.LoseOutput) error {
	if !s.dropOutput(command.GetAttempt().Key(), command.GetReason(), false) {
		return conflict("the output of %s is not needed", command.GetAttempt().Key())
	}
	return nil
}

func (s *State) loseUnfetchable(reduce api.AttemptKey, maps []*api.AttemptID, tracker string) {
	for _, id := range maps {
		if key := id.Key(); key.Job == reduce.Job {
			s.dropOutput(key, fmt.Sprintf("%s on tracker %q could not fetch it", reduce, tracker), true)
		}
	}
}

// dropOutput makes a map pending again, if key is the attempt whose output reduces would read.
// A failed fetch is charged to the map, as it could go on for ever with no tracker lost.
func (s *State) dropOutput(key api.AttemptKey, reason string, charge bool) bool {
	job := s.edit(key.Job)
	if job == nil {
		return false
	}
	task := job.Task(key.Kind, key.Task)
	tracker := task.Detail.GetTracker()
	if _, needed := s.placed[tracker].outputs[key]; !needed {
		return false
	}
	delete(s.placed[tracker].outputs, key)
	task.editDetail().OutputLost = true
	if charge {
		task.Losses++
		task.avoid(tracker)
	}
	job.Status().Maps.Succeeded--
	s.record(job, &api.Event{Type: api.Event_MAP_OUTPUT_LOST, Attempt: key.ID(), Tracker: tracker, Reason: reason})
	if task.Losses < MaxLosses {
		job.requeue(key, task)
	} else {
		s.giveUp(job, key, job.blame(Attempt{Key: key, Tracker: tracker}, lost(reason), "was lost, or its output was, "+times(task.Losses)))
	}
	return true
}

// voidReduces starts every reduce again, since they may have read another version of the map.
func (s *State) voidReduces(job *Job, changedMap api.AttemptKey) {
	reason := job.Status().Id.TaskName(changedMap) + " ran again, and its output changed"
	for _, attempt := range slices.Collect(job.Attempts()) {
		if key := attempt.Key; key.Kind == api.TaskKind_REDUCE && key.TakesSlot() && attempt.Running() {
			s.close(job, attempt, killed(api.KillReason_KILL_MAP_CHANGED, reason))
			if len(job.Racing(key.Kind, key.Task)) == 0 {
				job.Status().Reduces.Running--
				job.requeue(key, job.Task(key.Kind, key.Task))
			}
		}
	}
	var winners []api.AttemptKey
	for index, task := range job.Winners(api.TaskKind_REDUCE, 0) {
		winners = append(winners, api.AttemptKey{Job: job.Seq(), Kind: api.TaskKind_REDUCE, Task: index, Number: task.Winner})
	}
	for _, key := range winners {
		task := job.Task(key.Kind, key.Task)
		job.dethrone(&task)
		job.Status().Reduces.Succeeded--
		job.requeue(key, task)
		s.record(job, &api.Event{Type: api.Event_REDUCE_VOIDED, Attempt: key.ID(), Reason: reason})
	}
}

// neededOutputs calls visit with each map output that the job's reduces may still read.
func (j *Job) neededOutputs(visit func(tracker string, key api.AttemptKey)) {
	if !j.shuffles() || j.Status().Phase != api.JobPhase_PHASE_TASKS {
		return
	}
	for index, task := range j.Winners(api.TaskKind_MAP, 0) {
		if task.holdsOutput() {
			visit(task.Detail.Tracker, api.AttemptKey{Job: j.Seq(), Task: index, Number: task.Winner})
		}
	}
}

func (s *State) releaseOutputs(job *Job) {
	job.neededOutputs(func(tracker string, key api.AttemptKey) { delete(s.placed[tracker].outputs, key) })
}
