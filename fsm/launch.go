package fsm

import (
	"github.com/jobtracker/jobtracker/api"
)

func (s *State) launch(command *api.Launch) error {
	key := command.GetAttempt().Key()
	job := s.edit(key.Job)
	if job == nil {
		return notLive(key.Job)
	}
	tracker := s.Tracker(command.Tracker)
	if tracker == nil || tracker.Lost || tracker.Draining && !key.IsCleanup() {
		return conflict("tracker %q takes no work", command.Tracker)
	}
	attempt := Attempt{Key: key, Tracker: tracker.Info.Name, LaunchedUs: s.now(), Backup: command.BackupReason != ""}
	admit := job.admitRun
	if key.IsCleanup() {
		admit = job.admitCleanup
	}
	if err := admit(attempt); err != nil {
		return err
	}
	status := job.Status()
	if status.StartedUs == 0 {
		status.StartedUs = s.now()
	}
	if key.Kind.IsWork() {
		status.State = api.JobState_RUNNING
	}
	job.attempts.Set(packAttempt(key), attempt)
	s.placed.on(attempt.Tracker).running[key] = struct{}{}
	s.record(job, &api.Event{
		Type: api.Event_ATTEMPT_LAUNCHED, Attempt: command.Attempt, Tracker: attempt.Tracker,
		Backup: attempt.Backup, Reason: command.BackupReason,
	})
	return nil
}

func (j *Job) admitCleanup(cleanup Attempt) error {
	if next, ok := j.NextCleanup(cleanup.Key.Run()); !ok || next != cleanup.Key || cleanup.Backup {
		return conflict("%s is not the cleanup that is due", cleanup.Key)
	}
	unclean, _ := j.Attempt(cleanup.Key.Run())
	unclean.CleanupTries++
	j.attempts.Set(packAttempt(unclean.Key), unclean)
	return nil
}

func (j *Job) admitRun(attempt Attempt) error {
	if err := j.checkRun(attempt); err != nil {
		return err
	}
	key := attempt.Key
	task := j.Task(key.Kind, key.Task)
	task.Attempts++
	task.State = TaskRunning
	j.tasks.set(taskOf(key), task)
	if !attempt.Backup {
		j.pending.remove(taskOf(key))
	}
	switch counts := j.Counts(key.Kind); {
	case key.Kind == api.TaskKind_SETUP:
		j.record.Setups = append(j.record.Setups, key.Number)
	case counts == nil:
	case attempt.Backup:
		counts.LaunchedAttempts++
		counts.Backups++
	default:
		counts.LaunchedAttempts++
		counts.Pending--
		counts.Running++
	}
	return nil
}

func (j *Job) checkRun(attempt Attempt) error {
	key := attempt.Key
	policy := j.Policy(key.Kind)
	switch {
	case key.Kind != j.Kind():
		return conflict("%s is out of order: the job is at %s", key, j.Kind())
	case key != j.NextAttempt(key.Kind, key.Task):
		return conflict("%s is not the task's next attempt", key)
	case attempt.Backup:
		if !key.Kind.IsWork() || policy.GetAtMostOnce() || len(j.Racing(key.Kind, key.Task)) != 1 {
			return conflict("%s has no single attempt that it may back up", key)
		}
	case !j.IsPending(key.Kind, key.Task):
		return conflict("the task of %s is not pending", key)
	case policy.GetMaxParallel() > 0 && j.Counts(key.Kind).Running >= policy.MaxParallel:
		return conflict("%s would pass the job's limit of %d at once", key, policy.MaxParallel)
	}
	return nil
}
