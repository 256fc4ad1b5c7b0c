package fsm

import (
	"github.com/jobtracker/jobtracker/api"
)

// ending is how an attempt ended, whether its tracker or the servers said so.
type ending struct {
	result *api.Result
	kill   api.KillReason
	reason string
}

func killed(kill api.KillReason, reason string) ending {
	return ending{result: &api.Result{Outcome: api.Outcome_OUTCOME_KILLED}, kill: kill, reason: reason}
}

func lost(reason string) ending {
	return ending{result: &api.Result{Outcome: api.Outcome_OUTCOME_LOST}, reason: reason}
}

func (e ending) cleanly() ending {
	e.result.Clean = true
	return e
}

func (e ending) succeeded() bool { return e.result.Outcome == api.Outcome_OUTCOME_SUCCEEDED }

// failed is true of an unknown outcome too, so that no report can make a task run for ever.
func (e ending) failed() bool {
	switch e.result.Outcome {
	case api.Outcome_OUTCOME_SUCCEEDED, api.Outcome_OUTCOME_KILLED, api.Outcome_OUTCOME_RECALLED,
		api.Outcome_OUTCOME_LOST, api.Outcome_OUTCOME_UNFIT, api.Outcome_OUTCOME_FETCH_FAILED:
		return false
	default:
		return true
	}
}

func (e ending) isLoss() bool {
	outcome := e.result.Outcome
	return outcome == api.Outcome_OUTCOME_LOST || outcome == api.Outcome_OUTCOME_UNFIT ||
		outcome == api.Outcome_OUTCOME_FETCH_FAILED && len(e.result.Unfetchable) == 0
}

func (e ending) neverBegan() bool { return e.result.Outcome == api.Outcome_OUTCOME_RECALLED }

// running returns an attempt that the log has running, and its job ready for change.
func (s *State) running(id *api.AttemptID) (*Job, Attempt, error) {
	attempt, ok := s.Attempt(id.Key())
	if !ok || !attempt.Running() {
		return nil, attempt, api.Refuse(api.Refusal_ATTEMPT_ENDED, "attempt %s is not running", id.Key())
	}
	return s.edit(attempt.Key.Job), attempt, nil
}

func (s *State) report(result *api.Result) error {
	job, attempt, err := s.running(result.GetAttempt())
	if err == nil {
		s.finish(job, attempt, ending{result: result})
	}
	return err
}

func (s *State) killAttempt(command *api.KillAttempt) error {
	job, attempt, err := s.running(command.GetAttempt())
	if err != nil {
		return err
	}
	key := attempt.Key
	switch {
	case !key.TakesSlot():
		return conflict("%s is no map or reduce; kill the job instead", key)
	case command.Reason == api.KillReason_KILL_RIVAL_WON && len(job.Racing(key.Kind, key.Task)) < 2:
		return conflict("%s no longer has a rival", key)
	case command.Reason != api.KillReason_KILL_BY_USER && job.Policy(key.Kind).GetAtMostOnce():
		return conflict("%s could not run again", key)
	}
	end := killed(command.Reason, command.Detail)
	if command.Fail {
		end.result = &api.Result{Outcome: api.Outcome_OUTCOME_FAILED, Failure: &api.Failure{Message: command.Detail}}
	}
	s.finish(job, attempt, end)
	return nil
}

// finish ends a running attempt, and draws the consequences for its task and its job.
func (s *State) finish(job *Job, attempt Attempt, end ending) {
	s.close(job, attempt, end)
	switch {
	case attempt.Key.IsCleanup():
		s.finishCleanup(job, attempt, end)
	case end.succeeded():
		s.win(job, attempt, end.result)
	default:
		s.retry(job, attempt, end)
	}
}

// close ends a running attempt, and nothing else.
func (s *State) close(job *Job, attempt Attempt, end ending) {
	key, result := attempt.Key, end.result
	unclean := key.TakesSlot() && job.hasOutput() && !end.succeeded() && !end.neverBegan() && !result.Clean
	attempt.State = endState(end, unclean)
	if unclean {
		job.attempts.Set(packAttempt(key), attempt)
	} else {
		job.attempts.Delete(packAttempt(key))
	}
	delete(s.placed[attempt.Tracker].running, key)
	if key.TakesSlot() {
		tally(job.Counts(key.Kind), attempt, end)
	}
	s.record(job, &api.Event{
		Type: api.Event_ATTEMPT_ENDED, Attempt: key.ID(), Tracker: attempt.Tracker, Backup: attempt.Backup,
		State: attempt.State, KillReason: end.kill, Reason: end.reason,
		Result: &api.Result{
			Outcome: result.Outcome, RunUs: result.RunUs, Counters: result.Counters, Failure: result.Failure,
			Digest: result.Digest, Unfetchable: result.Unfetchable, Published: result.Published,
			Stdout: result.Stdout, StdoutBytes: result.StdoutBytes, InputBytes: result.InputBytes,
		},
	})
}

func endState(end ending, unclean bool) api.AttemptState {
	switch {
	case end.succeeded():
		return api.AttemptState_ATTEMPT_SUCCEEDED
	case end.failed() && unclean:
		return api.AttemptState_ATTEMPT_FAILED_UNCLEAN
	case end.failed():
		return api.AttemptState_ATTEMPT_FAILED
	case unclean:
		return api.AttemptState_ATTEMPT_KILLED_UNCLEAN
	default:
		return api.AttemptState_ATTEMPT_KILLED
	}
}

func tally(counts *api.TaskCounts, attempt Attempt, end ending) {
	switch {
	case end.succeeded():
		counts.RunUs += end.result.RunUs
		counts.InputBytes += end.result.InputBytes
		if attempt.Backup {
			counts.BackupsWon++
		}
	case end.neverBegan():
		counts.LaunchedAttempts--
	case end.failed():
		counts.FailedAttempts++
	case end.isLoss():
		counts.LostAttempts++
	case end.kill != api.KillReason_KILL_RIVAL_WON:
		counts.KilledAttempts++
	}
}

func (s *State) finishCleanup(job *Job, cleanup Attempt, end ending) {
	unclean, _ := job.Attempt(cleanup.Key.Run())
	if end.succeeded() {
		s.markClean(job, unclean, "")
	} else if unclean.CleanupTries >= maxCleanupTries {
		s.markClean(job, unclean, "its cleanup kept failing, and is left to the job's commit or abort")
	}
}

func (s *State) markClean(job *Job, unclean Attempt, reason string) {
	state := api.AttemptState_ATTEMPT_KILLED
	if unclean.State == api.AttemptState_ATTEMPT_FAILED_UNCLEAN {
		state = api.AttemptState_ATTEMPT_FAILED
	}
	job.attempts.Delete(packAttempt(unclean.Key))
	s.record(job, &api.Event{
		Type: api.Event_ATTEMPT_CLEANED, Attempt: unclean.Key.ID(), Tracker: unclean.Tracker, State: state, Reason: reason,
	})
}
