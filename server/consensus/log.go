package consensus

import (
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"github.com/jobtracker/jobtracker/internal/wake"
)

const (
	// entryOverhead is about what bolt spends on an empty entry.
	entryOverhead = 192
	recentBytes   = 1 << 20
)

func costOf(entry *raft.Log) uint32 { return uint32(len(entry.Data)) + entryOverhead }

// logStore is the library's LogStore.
//
// The library writes a leader's log before it sends a byte, which puts two disks
// in series. Here a leader's StoreLogs returns while the write is under way, so
// the library counts the leader's copy too early. That is safe because a commit
// also needs a follower's answer, and the transport holds each answer back until
// awaitDurable returns.
//
// The log always holds the entry that the newest snapshot ends with, if only its
// index and term, so the entry after it can always be checked against it.
type logStore struct {
	file    logFile
	fault   *fault
	overlap func() bool // whether this server leads, and cannot commit alone
	limit   int64       // Config.SnapshotBytes
	due     wake.Signal // it is time for a snapshot

	writing sync.Mutex // held until a write has ended, even one that StoreLogs left behind

	mu         sync.Mutex
	span       extent
	costs      []uint32    // of each entry in span
	recent     []*raft.Log // the end of span, with all that is not yet on disk
	recentCost int64
	pending    *pendingWrite // the latest append
	snapshot   raft.SnapshotMeta
	sinceDue   int64 // the cost of what was logged since a snapshot was last due
}

type pendingWrite struct {
	from  uint64
	began time.Time
	done  chan struct{}
	err   error
}

func openLog(d disk, fault *fault, limit int64, create bool) (*logStore, error) {
	s := &logStore{fault: fault, limit: limit, due: wake.New(), overlap: func() bool { return false }}
	var err error
	if !create {
		if s.span, s.costs, err = checkLog(d); err != nil {
			return nil, err
		}
		s.sinceDue = total(s.costs)
	}
	if s.file, err = openLogFile(d, false); err != nil {
		return nil, d.unwritable(logFileName, err)
	}
	if create {
		if err := s.file.write(extent{}, nil); err != nil {
			_ = s.file.bolt.Close()
			return nil, err
		}
	}
	return s, nil
}

func (s *logStore) close() error {
	s.writing.Lock()
	defer s.writing.Unlock()
	return s.file.bolt.Close()
}

func (s *logStore) extent() extent {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.span
}

func (s *logStore) FirstIndex() (uint64, error) { return s.extent().first, nil }

func (s *logStore) LastIndex() (uint64, error) { return s.extent().last, nil }

func (s *logStore) GetLog(index uint64, entry *raft.Log) error {
	found, err := s.lookUp(index, entry)
	if err == nil && !found {
		return raft.ErrLogNotFound
	}
	return s.fault.avertPanic(err)
}

func (s *logStore) lookUp(index uint64, entry *raft.Log) (found bool, err error) {
	s.mu.Lock()
	span := s.span
	if back := span.last - index; span.holds(index) && back < uint64(len(s.recent)) {
		*entry = *s.recent[len(s.recent)-1-int(back)]
		s.mu.Unlock()
		return true, nil
	}
	s.mu.Unlock()
	if !span.holds(index) {
		return false, nil
	}
	if err = s.file.read(index, entry); err != nil && s.extent().holds(index) {
		return false, s.fault.raise(s.file.disk.damaged(logFileName, err))
	}
	return err == nil, nil
}

// termOf returns zero for an entry that the log does not hold.
func (s *logStore) termOf(index uint64) uint64 {
	var entry raft.Log
	if found, _ := s.lookUp(index, &entry); !found {
		return 0
	}
	return entry.Term
}

func (s *logStore) StoreLog(entry *raft.Log) error { return s.StoreLogs([]*raft.Log{entry}) }

func (s *logStore) StoreLogs(entries []*raft.Log) error {
	// A new configuration may let the leader commit alone.
	overlap := s.overlap() && !slices.ContainsFunc(entries, func(e *raft.Log) bool { return e.Type == raft.LogConfiguration })
	s.writing.Lock()
	write := &pendingWrite{from: entries[0].Index, began: time.Now(), done: make(chan struct{})}
	span, err := s.extend(entries, write)
	if err != nil {
		s.writing.Unlock()
		return s.fault.raise(err)
	}
	finish := func() {
		write.err = s.fault.raise(s.file.write(span, entries))
		close(write.done)
		s.writing.Unlock()
	}
	if overlap {
		go finish()
		return nil
	}
	finish()
	return write.err
}

// extend adds entries in memory.
func (s *logStore) extend(entries []*raft.Log, write *pendingWrite) (extent, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.pending != nil && s.pending.err != nil {
		return s.span, s.pending.err
	}
	if write.from != s.span.last+1 {
		return s.span, fmt.Errorf("entry %d does not follow the log's last, %d", write.from, s.span.last)
	}
	for len(s.recent) > 0 && s.recentCost > recentBytes {
		s.recentCost -= int64(costOf(s.recent[0]))
		s.recent[0] = nil
		s.recent = s.recent[1:]
	}
	for _, entry := range entries {
		cost := costOf(entry)
		// A copy, since the leader's entry is part of a future that would be kept alive.
		s.recent = append(s.recent, &raft.Log{Index: entry.Index, Term: entry.Term, Type: entry.Type, Data: entry.Data})
		s.costs = append(s.costs, cost)
		s.recentCost += int64(cost)
		s.count(cost)
	}
	s.span = extent{max(s.span.first, 1), entries[len(entries)-1].Index}
	s.pending = write
	return s.span, nil
}

func (s *logStore) latestWrite() *pendingWrite {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.pending
}

// awaitDurable returns once the entries up to index are on this server's disk.
func (s *logStore) awaitDurable(index uint64) error {
	write := s.latestWrite()
	if write == nil || index < write.from {
		return nil
	}
	<-write.done
	return write.err
}

// settle returns once the whole log is on disk.
func (s *logStore) settle() error { return s.awaitDurable(extentIndex) }

// stalledFor is how long the write under way has taken.
func (s *logStore) stalledFor() time.Duration {
	write := s.latestWrite()
	if write == nil {
		return 0
	}
	select {
	case <-write.done:
		return 0
	default:
		return time.Since(write.began)
	}
}
