package fsm

import (
	"regexp"

	"github.com/jobtracker/jobtracker/api"
)

// DefaultQueue takes the jobs that name none.
const DefaultQueue = "default"

const (
	maxQueues      = 1000
	maxQueueWeight = 1_000_000
)

var queueName = regexp.MustCompile(`^[\w.-]+$`)

func (s *State) setQueue(queue *api.Queue) error {
	if err := s.checkQueue(queue); err != nil {
		return err
	}
	s.queues.Set(queue.Name, queue)
	s.announce(&api.Event{Type: api.Event_QUEUES_CHANGED})
	return nil
}

func (s *State) checkQueue(queue *api.Queue) error {
	guaranteed := uint64(queue.GetGuaranteedPercent())
	for other := range s.Queues() {
		if other.Name != queue.GetName() {
			guaranteed += uint64(other.GuaranteedPercent)
		}
	}
	switch {
	case !queueName.MatchString(queue.GetName()) || len(queue.Name) > 100:
		return invalid("bad queue name %q: use up to 100 letters, digits, dots, dashes and underscores", queue.GetName())
	case queue.MaxPercent > 100:
		return invalid("a queue's maximum share is a percentage, so at most 100")
	case queue.MaxPercent > 0 && queue.GuaranteedPercent > queue.MaxPercent:
		return invalid("queue %q would be guaranteed %d%%, above its maximum of %d%%", queue.Name, queue.GuaranteedPercent, queue.MaxPercent)
	case guaranteed > 100:
		return invalid("the queues' guarantees would add up to %d%%; lower one first", guaranteed)
	case queue.Weight > maxQueueWeight:
		return invalid("a queue's weight is at most %d", maxQueueWeight)
	case queue.PreemptAfterMs < 0:
		return invalid("the wait before preemption must not be negative")
	case s.Queue(queue.Name) == nil && s.queues.Len() >= maxQueues:
		return overLimit("there are %d queues, which is the limit; delete one first", maxQueues)
	}
	return nil
}

func (s *State) deleteQueue(command *api.DeleteQueue) error {
	name := command.GetName()
	if s.Queue(name) == nil {
		return api.Refuse(api.Refusal_NOT_FOUND, "there is no queue %q; `jobtracker queue list` shows them", name)
	}
	if name == DefaultQueue {
		return conflict("the default queue cannot be deleted")
	}
	for job := range s.Jobs() {
		if job.Status().Queue == name {
			return conflict("queue %q holds %s; wait for its jobs to end, or kill them", name, job.Status().Id.Name())
		}
	}
	s.queues.Delete(name)
	s.announce(&api.Event{Type: api.Event_QUEUES_CHANGED})
	return nil
}
