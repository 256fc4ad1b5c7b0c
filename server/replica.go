package server

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"sync"

	"google.golang.org/protobuf/encoding/protodelim"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/fsm"
	"github.com/jobtracker/jobtracker/internal/auth"
	"github.com/jobtracker/jobtracker/server/consensus"
	"github.com/jobtracker/jobtracker/server/history"
)

// replica is this server's copy of the state, fed by the log.
type replica struct {
	history *history.Store
	holder  *auth.Holder
	stop    func(error)

	// mu guards all below, and the term's own state.
	mu      sync.Mutex
	state   *fsm.State
	applied uint64
	ended   map[api.JobState]int // since this process started
	fault   error

	term    *term         // while this server leads
	changed chan struct{} // closed when term changes
}

func newReplica(store *history.Store, holder *auth.Holder, stop func(error)) *replica {
	return &replica{
		history: store, holder: holder, stop: stop,
		state: fsm.New(), ended: map[api.JobState]int{}, changed: make(chan struct{}),
	}
}

// Apply implements consensus.Machine.
func (r *replica) Apply(index uint64, data []byte) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.fault != nil {
		return
	}
	entry, err := r.decode(data)
	if err != nil {
		r.fault = fmt.Errorf("log entry %d: %w", index, err)
		r.stop(r.fault)
		return
	}
	events, answers := r.state.Apply(entry)
	r.applied = index
	r.history.Append(events)
	for _, event := range events {
		switch event.Type {
		case api.Event_JOB_ENDED:
			r.ended[event.Status.State]++
		case api.Event_CREDENTIAL_REVOKED:
			r.holder.SetRevoked(r.state.Cluster().Revoked)
		}
	}
	if r.term != nil {
		r.term.applied(events, answers)
	}
}

// decode spares the leader the work for its own entry. Any other entry means that its term is over.
func (r *replica) decode(data []byte) (*api.Entry, error) {
	if t := r.term; t != nil && t.proposed != nil && bytes.Equal(data, t.encoded) {
		return t.proposed, nil
	}
	r.setTerm(nil)
	entry := &api.Entry{}
	if err := proto.Unmarshal(data, entry); err != nil {
		return nil, err
	}
	if entry.Version > api.FormatVersion {
		return nil, fmt.Errorf("it has format %d, and this build knows %d; upgrade this server", entry.Version, api.FormatVersion)
	}
	return entry, nil
}

// setTerm ends the present term, if there is one.
func (r *replica) setTerm(next *term) {
	if r.term == next {
		return
	}
	if r.term != nil {
		r.term.end()
	}
	close(r.changed)
	r.term, r.changed = next, make(chan struct{})
}

func (r *replica) leading() (*term, <-chan struct{}) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.term, r.changed
}

// A snapshot is the state's records, each after its length, and then the history's own form.
type snapshot struct {
	state   *fsm.Snapshot
	history *history.Snapshot
}

// Snapshot implements consensus.Machine.
func (r *replica) Snapshot() (consensus.Snapshot, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.fault != nil {
		return nil, r.fault
	}
	return snapshot{r.state.Snapshot(), r.history.Snapshot()}, nil
}

func (s snapshot) Persist(w io.Writer) (err error) {
	buffered := bufio.NewWriterSize(w, 64<<10)
	var frame []byte // protodelim would make a new one for each page of tasks.
	for record := range s.state.Records() {
		frame = protowire.AppendVarint(frame[:0], uint64(proto.Size(record)))
		frame, err = proto.MarshalOptions{Deterministic: true}.MarshalAppend(frame, record)
		if err == nil {
			_, err = buffered.Write(frame)
		}
		if err != nil {
			return err
		}
	}
	if _, err := s.history.WriteTo(buffered); err != nil {
		return err
	}
	return buffered.Flush()
}

func (s snapshot) Release() { s.history.Release() }

// Restore implements consensus.Machine.
func (r *replica) Restore(from io.Reader) error {
	buffered := bufio.NewReaderSize(from, 64<<10)
	state, err := fsm.Load(func() (*api.Record, error) {
		record := &api.Record{}
		return record, protodelim.UnmarshalOptions{MaxSize: -1}.UnmarshalFrom(buffered, record)
	})
	if err != nil {
		return err
	}
	if err := r.history.Restore(buffered); err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.setTerm(nil)
	r.state = state
	r.holder.SetRevoked(state.Cluster().Revoked)
	return nil
}
