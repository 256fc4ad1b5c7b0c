package consensus

import (
	"errors"
	"fmt"
	"io"

	"github.com/hashicorp/raft"
)

// replica is a Machine as the library wants it.
type replica struct {
	machine Machine
	fault   *fault
}

func (r replica) Apply(entry *raft.Log) any {
	r.machine.Apply(entry.Index, entry.Data)
	return nil
}

// StoreConfiguration makes the library count a change of members as applied. Without it, no snapshot could follow one.
func (replica) StoreConfiguration(uint64, raft.Configuration) {}

func (r replica) Snapshot() (raft.FSMSnapshot, error) {
	snapshot, err := r.machine.Snapshot()
	return frozen{snapshot}, err
}

// Restore is fatal if it fails, since the Machine may be half replaced.
func (r replica) Restore(body io.ReadCloser) error {
	if err := r.machine.Restore(body); err != nil {
		return r.fault.raise(fmt.Errorf("load the snapshot: %w", err))
	}
	return nil
}

type frozen struct{ Snapshot }

func (f frozen) Persist(sink raft.SnapshotSink) error { return f.Snapshot.Persist(sink) }

// takeSnapshots runs whenever the log has grown enough.
func (n *Node) takeSnapshots() {
	for {
		select {
		case <-n.life.Done():
			return
		case <-n.folder.log.due:
		}
		switch err := await(n.life, n.raft.Snapshot()); {
		case errors.Is(err, raft.ErrNothingNewToSnapshot):
			// After a restart, entries arrive before any is applied.
			pause(n.life, n.config.ElectionTimeout/silenceSteps, nil)
			n.folder.log.due.Raise()
		case err != nil && n.life.Err() == nil:
			n.log.Warn("cannot take a snapshot, so the log grows until the next", "error", err)
		}
	}
}
