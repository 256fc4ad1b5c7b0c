package history

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"go.etcd.io/bbolt"
	"google.golang.org/protobuf/proto"

	"github.com/jobtracker/jobtracker/api"
)

// List returns up to limit ended jobs that match and whose seq is below before, newest first. A before of 0
// starts at the newest, and a nil match takes all. Listed jobs have no counters, and of a failure only the reason.
func (s *Store) List(before uint64, limit int, match func(*api.JobStatus) bool) ([]*api.JobStatus, error) {
	s.fileMu.RLock()
	defer s.fileMu.RUnlock()
	newest := cmp.Or(before, math.MaxUint64) - 1
	queued, retired := s.queuedEnds(newest)
	var list []*api.JobStatus
	err := s.view(func(tx *bbolt.Tx) error {
		cursor := jobs.in(tx).Cursor()
		key, value := seekAtOrBefore(cursor, pack(newest))
		for len(list) < limit && (key != nil || len(queued) > 0) {
			var seq, ordinal uint64
			status := new(api.JobStatus)
			if len(queued) > 0 && (key == nil || queued[0].event.Job >= number(key, 0)) {
				seq, ordinal, status = queued[0].event.Job, queued[0].ordinal, listed(queued[0].event.Status)
				queued = queued[1:]
			} else {
				seq, ordinal = number(key, 0), jobRecord(value).ordinal()
				if err := proto.Unmarshal(jobRecord(value).status(), status); err != nil {
					return fmt.Errorf("read the history store: %w", err)
				}
			}
			if key != nil && number(key, 0) == seq {
				key, value = cursor.Prev()
			}
			if ordinal > retired && (match == nil || match(status)) {
				list = append(list, status)
			}
		}
		return nil
	})
	return list, err
}

// queuedEnds returns the unstored ends of jobs up to that seq, newest first.
func (s *Store) queuedEnds(newest uint64) (queued []end, retired uint64) {
	s.mu.Lock()
	for _, b := range s.queue {
		queued = append(queued, b.ends...)
	}
	retired = s.retired
	s.mu.Unlock()
	queued = slices.DeleteFunc(queued, func(e end) bool { return e.event.Job > newest })
	slices.SortFunc(queued, func(a, b end) int { return cmp.Compare(b.event.Job, a.event.Job) })
	return queued, retired
}

// listed copies a status without what is too long for a list.
func listed(status *api.JobStatus) *api.JobStatus {
	short := new(api.JobStatus)
	proto.Merge(short, status)
	short.Counters = nil
	if short.Failure != nil {
		short.Failure = &api.JobFailure{Reason: short.Failure.Reason}
	}
	return short
}
