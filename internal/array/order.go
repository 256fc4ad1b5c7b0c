package array

import (
	"maps"
	"slices"

	"github.com/jobtracker/jobtracker/api"
)

// Order holds wins back until every task before theirs has ended. It must see all of a job's events.
type Order struct {
	tasks []uint32              // Those not yet released.
	ended map[uint32]*api.Event // Nil for a task that was given up.
}

// NewOrder starts with the array's first task.
func NewOrder(array *api.Array) *Order {
	return &Order{tasks: slices.Collect(Tasks(array)), ended: map[uint32]*api.Event{}}
}

// Add returns the wins that the event releases. The job's end releases all.
func (o *Order) Add(event *api.Event) (wins []*api.Event) {
	switch task := event.Attempt.GetTask(); {
	case IsWin(event):
		o.ended[task] = event
	case event.Type == api.Event_TASK_FAILED:
		o.ended[task] = nil
	case event.Type == api.Event_JOB_ENDED:
		o.tasks = slices.Sorted(maps.Keys(o.ended))
	}
	for ; len(o.tasks) > 0; o.tasks = o.tasks[1:] {
		win, ended := o.ended[o.tasks[0]]
		if !ended {
			break
		}
		if delete(o.ended, o.tasks[0]); win != nil {
			wins = append(wins, win)
		}
	}
	return wins
}
