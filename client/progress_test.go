package client

import (
	"testing"

	"github.com/jobtracker/jobtracker/api"
)

func TestProgressFallsOnlyWhenWorkIsLost(t *testing.T) {
	before := &api.TaskCounts{Total: 4, Succeeded: 1, FailedAttempts: 1, Progress: 0.6}
	for name, c := range map[string]struct {
		now  *api.TaskCounts
		want float32
	}{
		"a new leader":      {&api.TaskCounts{Succeeded: 1, FailedAttempts: 1, Progress: 0.25}, 0.6},
		"more work done":    {&api.TaskCounts{Succeeded: 3, FailedAttempts: 1, Progress: 0.75}, 0.75},
		"a failed attempt":  {&api.TaskCounts{Succeeded: 1, FailedAttempts: 2, Progress: 0.4}, 0.4},
		"a lost attempt":    {&api.TaskCounts{Succeeded: 1, FailedAttempts: 1, LostAttempts: 1, Progress: 0.4}, 0.4},
		"a lost map output": {&api.TaskCounts{FailedAttempts: 1, Progress: 0.35}, 0.35},
	} {
		if holdProgress(c.now, before); c.now.Progress != c.want {
			t.Errorf("after %s the progress is %v, want %v", name, c.now.Progress, c.want)
		}
	}
}
