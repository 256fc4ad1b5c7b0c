package report

import (
	"io"
	"iter"
	"time"

	"github.com/jobtracker/jobtracker/api"
)

// Attempt is where one attempt stands, and its JSON form.
type Attempt struct {
	Key      api.AttemptKey `json:"-"`
	ID       string         `json:"id"`
	Type     string         `json:"type"`
	State    string         `json:"state"`
	Tracker  string         `json:"tracker"`
	Backup   bool           `json:"backup"`
	Launched string         `json:"launched"`
	Seconds  float64        `json:"seconds"`
	Detail   string         `json:"detail,omitempty"`
}

// Attempts folds a job's history into its attempts, in the order of their launch.
func Attempts(job *api.JobID, history iter.Seq2[*api.Event, error]) ([]Attempt, error) {
	attempts, places := []Attempt{}, map[api.AttemptKey]int{}
	for event, err := range history {
		if err != nil {
			return nil, err
		}
		key := event.Attempt.Key()
		place, known := places[key]
		switch {
		case event.Type == api.Event_ATTEMPT_LAUNCHED:
			places[key] = len(attempts)
			attempts = append(attempts, launched(job, event))
		case known && event.Type == api.Event_ATTEMPT_CLEANED:
			attempts[place].State = word(event.State)
		case known && event.Type == api.Event_ATTEMPT_ENDED:
			attempts[place].end(event)
		}
	}
	return attempts, nil
}

func launched(job *api.JobID, event *api.Event) Attempt {
	key := event.Attempt.Key()
	attempt := Attempt{
		Key: key, ID: job.AttemptName(key), Type: key.Kind.String(), State: word(api.AttemptState_ATTEMPT_RUNNING),
		Tracker: event.Tracker, Backup: event.Backup, Launched: timestamp(event.TimeUs), Detail: event.Reason,
	}
	if key.IsCleanup() {
		attempt.Type = "CLEANUP"
	}
	return attempt
}

func (a *Attempt) end(event *api.Event) {
	a.State, a.Seconds = word(event.State), float64(event.Result.GetRunUs())/1e6
	if failure := event.Result.GetFailure(); failure != nil {
		a.Detail = Brief(failure)
	} else if event.Reason != "" {
		a.Detail = event.Reason
	}
}

// WriteAttempts writes a table of attempts.
func WriteAttempts(w io.Writer, attempts []Attempt) error {
	table := NewTable(w, "ATTEMPT", "STATE", "TRACKER", "TIME", "DETAIL")
	for _, a := range attempts {
		if a.Backup {
			a.State += " (backup)"
		}
		table.Row(a.ID, a.State, a.Tracker, Duration(time.Duration(a.Seconds*float64(time.Second))), a.Detail)
	}
	return table.Flush()
}
