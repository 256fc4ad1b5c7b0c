package history

import (
	"errors"
	"time"

	"go.etcd.io/bbolt"
)

const (
	// minAge leaves a job's waiting clients time to read its end.
	minAge = time.Minute
	// maxWatchedAge bounds how long a client that is still reading a job holds it, and so all later ones, back.
	maxWatchedAge  = 24 * time.Hour
	maxDeletedKeys = 20_000 // in one transaction
)

// Due says how many ended jobs, counted since the cluster began, should be retired so that none is older
// than maxAge and their events take at most maxBytes before compression. A limit of 0 is no limit.
// A job that ended in the last minute is never due, nor a watched one in its first day.
// ok is false if there is nothing new to retire.
func (s *Store) Due(now time.Time, maxAge time.Duration, maxBytes uint64, watched map[uint64]bool) (through uint64, ok bool) {
	s.fileMu.RLock()
	defer s.fileMu.RUnlock()
	s.mu.Lock()
	retired := s.retired
	s.mu.Unlock()

	through = retired
	err := s.db.View(func(tx *bbolt.Tx) error {
		cursor := ends.in(tx).Cursor()
		_, last := cursor.Last()
		for key, value := cursor.Seek(pack(retired + 1)); key != nil; key, value = cursor.Next() {
			end := endRecord(value)
			age := now.Sub(time.UnixMicro(end.endedUs()))
			kept := endRecord(last).bytesSoFar() - end.bytesSoFar() + end.bytes()
			tooOld, tooMuch := maxAge > 0 && age > maxAge, maxBytes > 0 && kept > maxBytes
			if age < minAge || watched[end.job()] && age < maxWatchedAge || (!tooOld && !tooMuch) {
				break
			}
			through = number(key, 0)
		}
		return nil
	})
	return through, err == nil && through > retired
}

// deleteRetired deletes some of the records of retired jobs, and asks for another turn if it found any.
func (s *Store) deleteRetired() error {
	s.mu.Lock()
	retired, held := s.retired, s.snapshots > 0
	s.mu.Unlock()
	if held {
		return nil
	}
	tx, err := s.db.Begin(true)
	if err != nil {
		return err
	}
	doomed := retiredKeys(tx, retired)
	if len(doomed) == 0 {
		return tx.Rollback()
	}
	for t, keys := range doomed {
		bucket := t.in(tx)
		for _, key := range keys {
			if err := bucket.Delete(key); err != nil {
				return errors.Join(err, tx.Rollback())
			}
		}
	}
	s.soon.Raise()
	return tx.Commit()
}

func retiredKeys(tx *bbolt.Tx, retired uint64) map[table][][]byte {
	doomed := map[table][][]byte{}
	chunkBucket, cursor := chunks.in(tx), ends.in(tx).Cursor()
	for key, value := cursor.First(); key != nil && number(key, 0) <= retired && len(doomed[chunks]) < maxDeletedKeys; key, value = cursor.Next() {
		seq := endRecord(value).job()
		doomed[ends] = append(doomed[ends], pack(number(key, 0)))
		doomed[jobs] = append(doomed[jobs], pack(seq))
		for c := range chunksOf(chunkBucket, seq, 0) {
			doomed[chunks] = append(doomed[chunks], pack(seq, c.first))
		}
	}
	return doomed
}
