package history

import (
	"google.golang.org/protobuf/proto"

	"github.com/jobtracker/jobtracker/api"
)

const (
	batchBytes     = 2 << 20 // of memory, roughly
	maxBatches     = 12
	eventHeapBytes = 400
)

// batch is what one transaction stores. Its slices only grow, so a reader may keep them after unlocking.
type batch struct {
	number   uint64
	events   map[uint64][]*api.Event // by job
	ends     []end
	ordinals map[uint64]uint64 // of the jobs in ends
	bytes    int
}

type end struct {
	ordinal uint64
	event   *api.Event
}

func newBatch(number uint64) *batch {
	return &batch{number: number, events: map[uint64][]*api.Event{}, ordinals: map[uint64]uint64{}}
}

// Append queues events, which must not change afterwards; the slice itself may be reused. A job's
// events come with indexes rising by one from 0, JOB_SUBMITTED first and JOB_ENDED last. Of those with
// no job, only HISTORY_RETIRED has an effect.
//
// It waits only while a working writer is far behind. While writes fail, events gather in memory.
func (s *Store) Append(events []*api.Event) {
	if len(events) == 0 {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for len(s.queue) > maxBatches && s.err == nil {
		s.stored.Wait()
	}
	open := s.queue[len(s.queue)-1]
	for _, event := range events {
		s.add(open, event)
	}
	s.soon.Raise()
	if open.bytes >= batchBytes {
		s.seal()
		s.now.Raise()
	}
}

func (s *Store) add(open *batch, event *api.Event) {
	if event.Type == api.Event_HISTORY_RETIRED {
		s.retired = max(s.retired, min(event.RetiredThrough, s.ended))
	}
	if event.Job == 0 {
		return
	}
	open.events[event.Job] = append(open.events[event.Job], event)
	open.bytes += heapBytes(event)
	if event.Type == api.Event_JOB_ENDED {
		s.ended++
		open.ordinals[event.Job] = s.ended
		open.ends = append(open.ends, end{s.ended, event})
	}
}

// seal closes the open batch to new events, and returns its number.
func (s *Store) seal() uint64 {
	sealed := s.queue[len(s.queue)-1].number
	s.queue = append(s.queue, newBatch(sealed+1))
	return sealed
}

// heapBytes estimates an event's memory without walking the common ones.
func heapBytes(event *api.Event) int {
	result := event.Result
	if event.Spec != nil || event.Status != nil || result.GetFailure() != nil || len(result.GetCounters().GetUser()) > 0 {
		return eventHeapBytes + 2*proto.Size(event)
	}
	return eventHeapBytes + len(result.GetStdout())
}
