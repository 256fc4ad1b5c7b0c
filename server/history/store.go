// Package history keeps every job's events, and the final status of ended jobs, in bbolt.
//
// It is derived state: never synced, wiped at each start, and rebuilt from a Raft snapshot and
// the log after it. Append only queues events. A writer stores them in numbered batches, and reads
// lay the queue over the file, so they neither wait for the writer nor hurry it. A stored record
// never changes and carries its batch's number, so a snapshot is just such a number.
package history

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"sync"

	"github.com/hashicorp/go-hclog"
	"go.etcd.io/bbolt"

	"github.com/jobtracker/jobtracker/internal/wake"
)

// ErrClosed is returned for work that Close cut short.
var ErrClosed = errors.New("the history store is closed")

// Store is safe for concurrent use. Append, Snapshot and Restore must not overlap each other.
type Store struct {
	path   string
	logger hclog.Logger

	fileMu sync.RWMutex // Held for writing only to replace or close db. Taken before mu.
	db     *bbolt.DB

	mu        sync.Mutex
	stored    sync.Cond // Signalled after each try at storing a batch.
	queue     []*batch  // Not yet stored, oldest first. The last takes new events.
	ended     uint64    // Jobs that have ended since the cluster began.
	retired   uint64    // How many of those are gone, whether or not their records are yet.
	snapshots int       // While any is unreleased, no record is deleted.
	restores  int
	err       error // Why the last write failed, or ErrClosed.

	soon, now wake.Signal // Wake the writer.
	stop      chan struct{}
	stopped   chan struct{}
}

// Open makes an empty store at path, in place of any file there.
func Open(path string, logger hclog.Logger) (*Store, error) {
	if err := removeFile(path + restoreSuffix); err != nil {
		return nil, err
	}
	db, err := createFile(path)
	if err != nil {
		return nil, err
	}
	s := &Store{
		path: path, logger: logger, db: db, queue: []*batch{newBatch(1)},
		soon: wake.New(), now: wake.New(),
		stop: make(chan struct{}), stopped: make(chan struct{}),
	}
	s.stored.L = &s.mu
	go s.runWriter()
	return s, nil
}

// Close stops the writer and removes the file. Call it once.
func (s *Store) Close() error {
	close(s.stop)
	<-s.stopped
	s.fileMu.Lock()
	defer s.fileMu.Unlock()
	s.mu.Lock()
	s.err = ErrClosed
	s.stored.Broadcast()
	s.mu.Unlock()
	return errors.Join(s.db.Close(), removeFile(s.path))
}

func createFile(path string) (*bbolt.DB, error) {
	if err := removeFile(path); err != nil {
		return nil, err
	}
	db, err := bbolt.Open(path, 0o600, &bbolt.Options{
		NoSync: true, NoGrowSync: true, NoFreelistSync: true, NoStatistics: true,
		FreelistType: bbolt.FreelistMapType,
	})
	if err != nil {
		return nil, fmt.Errorf("create the history store: %w", err)
	}
	err = db.Update(func(tx *bbolt.Tx) error {
		for _, t := range tables {
			if _, err := tx.CreateBucket([]byte{byte(t)}); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return nil, errors.Join(fmt.Errorf("create the history store: %w", err), db.Close())
	}
	return db, nil
}

func removeFile(path string) error {
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("wipe the history store: %w", err)
	}
	return nil
}
