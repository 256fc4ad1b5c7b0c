package fsm

import (
	"fmt"

	"google.golang.org/protobuf/proto"

	"github.com/jobtracker/jobtracker/api"
)

// win takes the first success of a task.
func (s *State) win(job *Job, attempt Attempt, result *api.Result) {
	switch attempt.Key.Kind {
	case api.TaskKind_SETUP:
		s.winSetup(job, attempt, result)
	case api.TaskKind_COMMIT:
		s.publish(job)
	case api.TaskKind_ABORT:
		if result.Published {
			s.publish(job)
		} else {
			s.end(job)
		}
	default:
		s.winTask(job, attempt, result)
	}
}

// addSplits is safe to repeat, as a new leader logs the same pages again.
func (s *State) addSplits(page *api.AddSplits) error {
	job, attempt, err := s.running(page.GetAttempt())
	if err != nil {
		return err
	}
	logged := job.splitsOf(attempt.Key)
	if attempt.Key.Kind != api.TaskKind_SETUP || int(page.Offset) > len(logged) {
		return conflict("%s has no splits that these follow", attempt.Key)
	}
	repeated := min(len(logged)-int(page.Offset), len(page.Splits))
	job.splits, job.record.SplitsFrom = append(logged, page.Splits[repeated:]...), page.Attempt
	return nil
}

func (j *Job) splitsOf(setup api.AttemptKey) []*api.Split {
	if j.record.SplitsFrom.Key() != setup {
		return nil
	}
	return j.splits
}

func (s *State) winSetup(job *Job, attempt Attempt, result *api.Result) {
	job.splits = append(job.splitsOf(attempt.Key), result.Splits...)
	job.record.SplitsFrom, job.record.Staging = nil, attempt.Key.Number
	job.tasks.delete(taskOf(attempt.Key))
	if why := s.admitSplits(job); why != "" {
		job.splits = nil
		s.abort(job, api.JobState_FAILED, &api.JobFailure{Reason: why})
		return
	}
	s.beginTasks(job)
}

func (s *State) admitSplits(job *Job) (refusal string) {
	bytes := job.splitBytes()
	switch count := len(job.splits); {
	case count > api.MaxSplits:
		return fmt.Sprintf("the input has %d splits, and the limit is %d; raise the split size, or join small files", count, api.MaxSplits)
	case s.splitBytes+bytes > api.MaxLiveSplitBytes:
		return fmt.Sprintf("the splits of the live jobs would take over %d MiB, which is the limit; submit it again once some have ended",
			api.MaxLiveSplitBytes>>20)
	}
	s.splitBytes += bytes
	return ""
}

// splitBytes is about the memory of the splits that setup has settled.
func (j *Job) splitBytes() (bytes int) {
	const fixed = 128
	if j.record.SplitsFrom != nil {
		return 0
	}
	for _, split := range j.splits {
		bytes += fixed + len(split.GetUri()) + len(split.GetVersion())
	}
	return bytes
}

func (s *State) winTask(job *Job, attempt Attempt, result *api.Result) {
	key := attempt.Key
	for _, rival := range job.Racing(key.Kind, key.Task) {
		s.close(job, rival, killed(api.KillReason_KILL_RIVAL_WON, "another attempt finished first"))
	}
	counts := job.Counts(key.Kind)
	counts.Running--
	counts.Succeeded++

	task := job.Task(key.Kind, key.Task)
	changed := task.HasWinner && task.Detail.Digest != result.Digest
	job.dethrone(&task)
	job.Status().Counters.Merge(result.Counters, 1)
	s.crown(job, task, attempt, result)
	if job.manifestBytes > api.MaxJobManifestBytes {
		s.abort(job, api.JobState_FAILED, &api.JobFailure{Reason: fmt.Sprintf(
			"the list of its output files takes over %d MiB, which is the limit; write fewer files", api.MaxJobManifestBytes>>20)})
		return
	}
	if changed {
		s.voidReduces(job, key)
	}
	s.commitIfDone(job)
}

// crown keeps of a winner only what reduces or the commit will need.
func (s *State) crown(job *Job, task Task, attempt Attempt, result *api.Result) {
	key := attempt.Key
	if !job.shuffles() && len(result.Manifest) == 0 {
		job.tasks.delete(taskOf(key))
		return
	}
	task.State, task.Winner, task.HasWinner = TaskSucceeded, key.Number, true
	task.Manifest = string(result.Manifest)
	job.manifestBytes += len(task.Manifest)
	if job.shuffles() {
		task.editDetail().Counters, _ = proto.Marshal(result.Counters) // It was decoded from the log, so it encodes.
	}
	if job.shuffles() && key.Kind == api.TaskKind_MAP {
		task.Detail.Tracker, task.Detail.Digest = attempt.Tracker, result.Digest
		s.placed.on(attempt.Tracker).outputs[key] = struct{}{}
	}
	job.tasks.set(taskOf(key), task)
}

// dethrone takes back a task's earlier winner, if it had one, with its counters.
func (j *Job) dethrone(task *Task) {
	if !task.HasWinner {
		return
	}
	var counted api.Counters
	_ = proto.Unmarshal(task.Detail.Counters, &counted) // crown encoded it.
	j.Status().Counters.Merge(&counted, -1)
	j.manifestBytes -= len(task.Manifest)
	task.Winner, task.HasWinner, task.Manifest, task.Detail = 0, false, "", &api.TaskDetail{Avoid: task.Detail.Avoid}
}
