package history

import (
	"bytes"
	"math"

	"go.etcd.io/bbolt"
	"google.golang.org/protobuf/proto"

	"github.com/jobtracker/jobtracker/api"
)

// pageBytes is how much a page decodes before it is closed.
const pageBytes = 512 << 10

// Matches reports whether the filter lets the event through.
func Matches(event *api.Event, filter api.EventFilter) bool {
	if filter != api.EventFilter_EVENTS_NOTABLE {
		return filter == api.EventFilter_EVENTS_ALL
	}
	result := event.Result
	return event.Type == api.Event_TASK_FAILED || result.GetFailure() != nil || result.GetStdoutBytes() > 0 || len(result.GetStdout()) > 0
}

// Events returns a page of a live or ended job's events, from that index on. Next is where to resume, and
// More says that later events are already here. The events are shared: do not change them.
// A job that is unknown or retired is refused with NOT_FOUND, here and in the other reads.
func (s *Store) Events(seq, from uint64, filter api.EventFilter) (*api.History, error) {
	page := &api.History{Next: from}
	err := s.readJob(seq, func(job jobView) error {
		if filter == api.EventFilter_EVENTS_NONE {
			page.Next = max(from, job.length)
			return nil
		}
		err := job.fill(page, filter)
		page.More = page.Next < job.length
		return err
	})
	if err != nil {
		return nil, err
	}
	return page, nil
}

// Spec returns what a live or ended job was submitted with. It is shared: do not change it.
func (s *Store) Spec(seq uint64) (spec *api.JobSpec, err error) {
	err = s.readJob(seq, func(job jobView) error {
		first, err := job.event(0)
		spec = first.GetSpec()
		return err
	})
	return spec, err
}

// Status returns an ended job's final status, and NOT_FOUND for a live job. It is shared: do not change it.
func (s *Store) Status(seq uint64) (status *api.JobStatus, err error) {
	err = s.readJob(seq, func(job jobView) error {
		if job.ordinal == 0 {
			return notFound(seq)
		}
		last, err := job.event(job.length - 1)
		status = last.GetStatus()
		return err
	})
	return status, err
}

// TrackerOf names the tracker on which an attempt was launched.
func (s *Store) TrackerOf(attempt api.AttemptKey) (tracker string, err error) {
	err = s.readJob(attempt.Job, func(job jobView) error {
		if tracker, err = job.trackerOf(attempt); err == nil && tracker == "" {
			return api.Refuse(api.Refusal_NOT_FOUND, "the job has no attempt %s; `jobtracker job history` shows its attempts", attempt)
		}
		return err
	})
	return tracker, err
}

func notFound(seq uint64) error {
	return api.Refuse(api.Refusal_NOT_FOUND, "there is no job number %d: it never existed, or its history has been retired", seq)
}

// jobView is one job's events: those in the file, and then those in the queue. The two may overlap.
type jobView struct {
	seq     uint64
	chunks  *bbolt.Bucket
	queued  [][]*api.Event
	length  uint64
	ordinal uint64 // 0 while it is live
}

// readJob looks at the queue before the file, so that a batch stored meanwhile is seen twice rather than never.
func (s *Store) readJob(seq uint64, read func(jobView) error) error {
	s.fileMu.RLock()
	defer s.fileMu.RUnlock()
	job, retired := s.queuedJob(seq)
	return s.view(func(tx *bbolt.Tx) error {
		job.chunks = chunks.in(tx)
		whole := len(job.queued) > 0 && job.queued[0][0].Index == 0
		for last := range chunksOf(job.chunks, seq, math.MaxUint64) {
			whole, job.length = true, max(job.length, last.next())
		}
		if record := jobs.in(tx).Get(pack(seq)); record != nil {
			job.ordinal = jobRecord(record).ordinal()
		}
		if !whole || (job.ordinal != 0 && job.ordinal <= retired) {
			return notFound(seq)
		}
		return read(job)
	})
}

// view reads the file, and has the writer unmap the pages later.
func (s *Store) view(read func(*bbolt.Tx) error) error {
	defer s.soon.Raise()
	return s.db.View(read)
}

func (s *Store) queuedJob(seq uint64) (job jobView, retired uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	job.seq = seq
	for _, b := range s.queue {
		if events := b.events[seq]; len(events) > 0 {
			job.queued = append(job.queued, events)
			job.length = events[len(events)-1].Index + 1
			job.ordinal = b.ordinals[seq]
		}
	}
	return job, s.retired
}

func (job jobView) fill(page *api.History, filter api.EventFilter) error {
	var frames []byte
	budget := pageBytes
	for c := range chunksOf(job.chunks, job.seq, page.Next) {
		if budget <= 0 {
			return nil
		}
		if c.next() > page.Next && (filter == api.EventFilter_EVENTS_ALL || !c.dull()) {
			var err error
			if frames, err = c.frames(frames); err != nil {
				return err
			}
			events, err := c.events(frames, page.Next)
			if err != nil {
				return err
			}
			for _, event := range events {
				take(page, event, filter)
			}
			budget -= len(frames)
		}
		page.Next = max(page.Next, c.next())
	}
	for _, events := range job.queued {
		for _, event := range tailFrom(events, page.Next) {
			if budget <= 0 {
				return nil
			}
			if take(page, event, filter) {
				budget -= proto.Size(event)
			}
		}
	}
	return nil
}

func take(page *api.History, event *api.Event, filter api.EventFilter) bool {
	page.Next = event.Index + 1
	matches := Matches(event, filter)
	if matches {
		page.Events = append(page.Events, event)
	}
	return matches
}

// tailFrom returns the events that have at least that index.
func tailFrom(events []*api.Event, index uint64) []*api.Event {
	return events[min(max(index, events[0].Index)-events[0].Index, uint64(len(events))):]
}

func (job jobView) event(index uint64) (*api.Event, error) {
	for _, events := range job.queued {
		if tail := tailFrom(events, index); len(tail) > 0 && tail[0].Index == index {
			return tail[0], nil
		}
	}
	for c := range chunksOf(job.chunks, job.seq, index) {
		frames, err := c.frames(nil)
		if err != nil {
			return nil, err
		}
		events, err := c.events(frames, index)
		if err != nil {
			return nil, err
		}
		if len(events) > 0 {
			return events[0], nil
		}
	}
	return nil, notFound(job.seq)
}

// trackerOf decodes only the chunks in which the bytes of the attempt's id occur.
func (job jobView) trackerOf(attempt api.AttemptKey) (string, error) {
	for _, events := range job.queued {
		if tracker := trackerAmong(events, attempt); tracker != "" {
			return tracker, nil
		}
	}
	id, err := proto.Marshal(&api.Event{Attempt: attempt.ID()})
	if err != nil {
		return "", err
	}
	var frames []byte
	for c := range chunksOf(job.chunks, job.seq, 0) {
		if frames, err = c.frames(frames); err != nil {
			return "", err
		}
		if bytes.Contains(frames, id) {
			events, err := c.events(frames, 0)
			if tracker := trackerAmong(events, attempt); tracker != "" || err != nil {
				return tracker, err
			}
		}
	}
	return "", nil
}

func trackerAmong(events []*api.Event, attempt api.AttemptKey) string {
	for _, event := range events {
		if event.Type == api.Event_ATTEMPT_LAUNCHED && event.Attempt.Key() == attempt {
			return event.Tracker
		}
	}
	return ""
}
