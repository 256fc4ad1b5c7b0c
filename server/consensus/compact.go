package consensus

import (
	"slices"

	"github.com/hashicorp/raft"
)

// count asks for a snapshot once enough is logged. A large state waits for more,
// so that the bytes written for snapshots stay in proportion to those logged.
func (s *logStore) count(cost uint32) {
	if s.sinceDue += int64(cost); s.sinceDue >= max(s.limit, s.snapshot.Size/2) {
		s.sinceDue = 0
		s.due.Raise()
	}
}

func (s *logStore) snapshotIndex() uint64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.snapshot.Index
}

// anchor tells the log of a durable snapshot. If it came from elsewhere and the log
// lacks its last entry, the log starts afresh with a stand-in for that entry. The
// stand-in is never sent, since a leader needs the entry before any that it sends.
func (s *logStore) anchor(snapshot raft.SnapshotMeta) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	matches := s.termOf(snapshot.Index) == snapshot.Term
	s.mu.Lock()
	s.snapshot = snapshot
	s.mu.Unlock()
	if !matches {
		standIn := &raft.Log{Index: snapshot.Index, Term: snapshot.Term, Type: raft.LogNoop}
		// Later entries stay, since the library remembers them. It replaces those that conflict.
		return s.reshape(extent{snapshot.Index, max(snapshot.Index, s.extent().last)}, standIn)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sinceDue = total(s.costs[snapshot.Index-s.span.first+1:])
	return nil
}

func total(costs []uint32) (sum int64) {
	for _, cost := range costs {
		sum += int64(cost)
	}
	return sum
}

// DeleteRange is how the library both compacts the log and cuts off a conflicting end.
func (s *logStore) DeleteRange(from, to uint64) error {
	s.writing.Lock()
	span := s.extent()
	if to <= s.snapshotIndex() {
		span.first = s.firstToKeep(to)
	} else {
		span.last = from - 1
	}
	err := s.reshape(span)
	s.writing.Unlock()
	for more := true; more && err == nil; {
		s.writing.Lock()
		more, err = s.file.dropSome(span.first)
		s.writing.Unlock()
	}
	return s.fault.raise(err)
}

// firstToKeep leaves a quarter of the limit before a snapshot, so that a follower a little behind needs none.
func (s *logStore) firstToKeep(first uint64) uint64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	for budget := s.limit / 4; first > s.span.first && budget > 0; first-- {
		budget -= int64(s.costs[first-s.span.first])
	}
	return max(first, s.span.first)
}

// reshape changes the extent, on disk and then in memory. The caller holds s.writing.
func (s *logStore) reshape(span extent, replaced ...*raft.Log) error {
	if write := s.latestWrite(); write != nil && write.err != nil {
		return write.err
	}
	if err := s.file.write(span, replaced); err != nil {
		return s.fault.raise(err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.span.holds(span.first) && span.last >= span.first {
		s.costs = slices.Clone(s.costs[span.first-s.span.first : span.last-s.span.first+1])
	} else {
		s.costs = make([]uint32, len(replaced))
	}
	if span.last != s.span.last || len(replaced) > 0 {
		s.recent, s.recentCost = nil, 0
	}
	s.span = span
	return nil
}
