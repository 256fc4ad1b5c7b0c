package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/jobtracker/jobtracker/api"
)

// record is what a job's history says of its maps and reduces.
type record struct {
	launched, won map[api.AttemptKey]bool
	// allowed is how often each task may have started: once, and once more for each cause that the history gives.
	allowed map[api.AttemptKey]int
}

func taskOf(attempt api.AttemptKey) api.AttemptKey {
	attempt.Number = 0
	return attempt
}

// checkExecutions holds the tasks' own notes against the history, so that the count does not rest on the cluster's word.
func (r *round) checkExecutions(ctx context.Context, j *job) error {
	history, err := r.readHistory(ctx, j)
	if err != nil {
		return err
	}
	notes, err := os.ReadFile(j.runsFile())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	ran, starts := map[api.AttemptKey]bool{}, map[api.AttemptKey]int{}
	for name := range strings.FieldsSeq(string(notes)) {
		id, attempt, err := api.ParseAttemptID(name)
		task := taskOf(attempt)
		switch starts[task]++; {
		case err != nil:
			return err
		case id.Seq != j.status.Id.Seq || !history.launched[attempt]:
			return fmt.Errorf("%s ran, and the history has no launch of it", name)
		case ran[attempt]:
			return fmt.Errorf("%s ran twice", name)
		case starts[task] > 1+history.allowed[task] || starts[task] > 1 && j.atMostOnce:
			return fmt.Errorf("the task of %s started %d times, with no cause", name, starts[task])
		}
		ran[attempt] = true
	}
	for attempt := range history.won {
		if !ran[attempt] {
			return fmt.Errorf("%s succeeded, and never ran", attempt)
		}
	}
	r.tally.count(tasksRun, len(starts))
	r.tally.count(executions, len(ran))
	return nil
}

func (r *round) readHistory(ctx context.Context, j *job) (record, error) {
	history := record{map[api.AttemptKey]bool{}, map[api.AttemptKey]bool{}, map[api.AttemptKey]int{}}
	for event, err := range r.Client.History(ctx, j.status.Id, api.EventFilter_EVENTS_ALL, 0) {
		if err != nil {
			return history, err
		}
		attempt, outcome := event.Attempt.Key(), event.Result.GetOutcome()
		if event.Attempt == nil || !attempt.TakesSlot() {
			continue
		}
		cause := figures
		switch {
		case event.Type == api.Event_ATTEMPT_LAUNCHED:
			if history.launched[attempt] = true; event.Backup {
				cause = backups
			}
		case event.Type == api.Event_MAP_OUTPUT_LOST:
			cause = outputsLost
		case event.Type == api.Event_REDUCE_VOIDED || event.KillReason == api.KillReason_KILL_MAP_CHANGED:
			cause = reducesVoided
		case event.Type != api.Event_ATTEMPT_ENDED || event.KillReason != api.KillReason_KILL_NONE:
		case outcome == api.Outcome_OUTCOME_SUCCEEDED:
			history.won[attempt] = true
		case outcome == api.Outcome_OUTCOME_LOST || !r.gentle:
			cause = attemptsLost
		}
		if cause == figures {
			continue
		}
		if r.gentle && cause != backups {
			return history, fmt.Errorf("only servers met faults, and yet work was lost: %v", event)
		}
		history.allowed[taskOf(attempt)]++
		r.tally.count(cause, 1)
	}
	return history, nil
}
