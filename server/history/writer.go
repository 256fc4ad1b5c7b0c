package history

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"go.etcd.io/bbolt"
	"google.golang.org/protobuf/proto"
)

const (
	gatherTime = 250 * time.Millisecond
	retryTime  = time.Second
)

// runWriter sleeps until there is work, so that an idle server has no timer.
func (s *Store) runWriter() {
	defer close(s.stopped)
	packer := &packer{logger: s.logger}
	for {
		select {
		case <-s.stop:
			return
		case <-s.soon:
		}
		select {
		case <-s.stop:
			return
		case <-s.now:
		case <-time.After(gatherTime):
		}
		for s.storeQueue(packer) != nil {
			select {
			case <-s.stop:
				return
			case <-time.After(retryTime):
			}
		}
	}
}

// storeQueue stores what is queued now, deletes retired jobs, and gives back the pages that reads have mapped.
func (s *Store) storeQueue(packer *packer) error {
	s.fileMu.RLock()
	defer s.fileMu.RUnlock()
	defer releasePages(s.db)

	s.mu.Lock()
	if len(s.queue) == 1 && s.queue[0].bytes > 0 {
		s.seal()
	}
	sealed := slices.Clone(s.queue[:len(s.queue)-1])
	s.mu.Unlock()

	for _, b := range sealed {
		if err := s.db.Update(func(tx *bbolt.Tx) error { return b.store(tx, packer) }); err != nil {
			return s.report(err, 0)
		}
		_ = s.report(nil, 1)
	}
	return s.report(s.deleteRetired(), 0)
}

// report records the outcome of a write, and drops from the queue the batches that it stored.
func (s *Store) report(err error, batches int) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case err != nil && s.err == nil:
		s.logger.Error("cannot write the job history; it waits in memory until the disk has room", "path", s.path, "error", err)
	case err == nil && s.err != nil:
		s.logger.Info("the job history is being written again")
	}
	if s.err = nil; err != nil {
		s.err = fmt.Errorf("write the job history: %w", err)
	}
	s.queue = slices.Delete(s.queue, 0, batches)
	if len(s.queue) > 1 || s.queue[0].bytes > 0 {
		s.soon.Raise()
	}
	s.stored.Broadcast()
	return s.err
}

func (b *batch) store(tx *bbolt.Tx, packer *packer) error {
	bucket := chunks.in(tx)
	for _, seq := range slices.Sorted(maps.Keys(b.events)) {
		for events := b.events[seq]; len(events) > 0; {
			var c chunk
			c, events = packer.pack(b.number, events)
			if err := bucket.Put(pack(seq, c.first), c.value); err != nil {
				return err
			}
		}
	}
	return b.storeEnds(tx)
}

func (b *batch) storeEnds(tx *bbolt.Tx) error {
	chunkBucket, jobBucket, endBucket := chunks.in(tx), jobs.in(tx), ends.in(tx)
	var bytesSoFar uint64
	if key, last := endBucket.Cursor().Last(); key != nil {
		bytesSoFar = endRecord(last).bytesSoFar()
	}
	for _, end := range b.ends {
		seq, status := end.event.Job, end.event.Status
		record, err := proto.MarshalOptions{}.MarshalAppend(pack(b.number, end.ordinal), listed(status))
		if err != nil {
			record, _ = proto.MarshalOptions{}.MarshalAppend(pack(b.number, end.ordinal), bare(status))
		}
		if err := jobBucket.Put(pack(seq), record); err != nil {
			return err
		}
		var bytes uint64
		for c := range chunksOf(chunkBucket, seq, 0) {
			bytes += c.logicalBytes()
		}
		bytesSoFar += bytes
		if err := endBucket.Put(pack(end.ordinal), pack(b.number, seq, uint64(end.event.TimeUs), bytes, bytesSoFar)); err != nil {
			return err
		}
	}
	return nil
}
