package shuffle

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"google.golang.org/grpc"

	"github.com/jobtracker/jobtracker/api"
)

// Config places a Store in its tracker.
type Config struct {
	Dir  string // Open empties it.
	Name string // The tracker's. Outputs whose source has this name are read in place.
	// Dial connects to another tracker.
	Dial func(address string, options ...grpc.DialOption) (*grpc.ClientConn, error)
	// Authorize admits the caller of a fetch.
	Authorize func(context.Context) error
}

// Task is the map or reduce attempt that uses the store.
type Task struct {
	Attempt     api.AttemptKey
	Work        *api.MapReduce
	MemoryBytes int64 // Work.SortBytes may lower it.
}

// maxMemoryBytes keeps offsets within 32 bits. More would not sort faster.
const maxMemoryBytes = 2 << 30

func (t Task) memory() int {
	bytes := uint64(max(t.MemoryBytes, 0))
	if asked := t.Work.GetSortBytes(); asked > 0 {
		bytes = min(bytes, asked)
	}
	return int(min(bytes, maxMemoryBytes))
}

// Store holds a tracker's map outputs. It is safe for concurrent use.
type Store struct {
	config  Config
	regions regionPool
	peers   peerPool
	serving chan struct{} // a place for each fetch that is being answered

	mu   sync.RWMutex
	jobs map[uint64]*heldJob
}

type heldJob struct {
	outputs map[api.AttemptKey]*output
	pack    pack
}

var (
	errNotHeld = errors.New("the tracker does not hold it")
	errPurged  = errors.New("the job's map outputs have been purged")
)

// Open starts an empty store.
func Open(config Config) (*Store, error) {
	if err := errors.Join(os.RemoveAll(config.Dir), os.MkdirAll(config.Dir, 0o700)); err != nil {
		return nil, fmt.Errorf("prepare the folder for map outputs: %w", err)
	}
	return &Store{
		config:  config,
		peers:   peerPool{dial: config.Dial, peers: map[string]*peer{}},
		serving: make(chan struct{}, maxServing),
		jobs:    map[uint64]*heldJob{},
	}, nil
}

// Close drops all outputs and connections.
func (s *Store) Close() error {
	s.mu.Lock()
	clear(s.jobs)
	s.mu.Unlock()
	s.peers.close()
	s.regions.drain()
	return os.RemoveAll(s.config.Dir)
}

// Held lists the job's outputs, in task order.
func (s *Store) Held(job uint64) (tasks, numbers []uint32) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if held := s.jobs[job]; held != nil {
		for _, key := range slices.SortedFunc(maps.Keys(held.outputs), api.AttemptKey.Compare) {
			tasks, numbers = append(tasks, key.Task), append(numbers, key.Number)
		}
	}
	return tasks, numbers
}

// Drop removes one map's output, if it is held. A small one keeps its room until the job is purged.
func (s *Store) Drop(attempt api.AttemptKey) {
	if out := s.output(attempt); out != nil {
		s.mu.Lock()
		delete(out.job.outputs, attempt)
		s.mu.Unlock()
		out.remove()
	}
}

// Purge removes the job's outputs. Maps that are still collecting will fail to finish.
func (s *Store) Purge(job uint64) {
	s.mu.Lock()
	held := s.jobs[job]
	if held == nil {
		s.mu.Unlock()
		return
	}
	outputs := held.outputs
	held.outputs = nil
	delete(s.jobs, job)
	s.mu.Unlock()
	held.pack.remove()
	for _, out := range outputs {
		out.remove()
	}
}

// jobOf names a new job's pack for the attempt, so that it cannot be one that a purge is still removing.
func (s *Store) jobOf(attempt api.AttemptKey) *heldJob {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.jobs[attempt.Job] == nil {
		s.jobs[attempt.Job] = &heldJob{outputs: map[api.AttemptKey]*output{}, pack: pack{path: s.file(attempt, "pack").path}}
	}
	return s.jobs[attempt.Job]
}

func (s *Store) publish(attempt api.AttemptKey, out *output) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.jobs[attempt.Job] != out.job {
		return errPurged
	}
	out.job.outputs[attempt] = out
	return nil
}

func (s *Store) output(attempt api.AttemptKey) *output {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if held := s.jobs[attempt.Job]; held != nil {
		return held.outputs[attempt]
	}
	return nil
}

// segments appends one partition's segments of a map that ran here.
func (s *Store) segments(dst []segment, attempt api.AttemptKey, partition uint32) ([]segment, error) {
	out := s.output(attempt)
	if out == nil {
		return dst, errNotHeld
	}
	return out.segments(dst, partition)
}

func (s *Store) file(attempt api.AttemptKey, suffix string) *lazyFile {
	return &lazyFile{path: filepath.Join(s.config.Dir, fmt.Sprintf("%d_%s.%s", attempt.Job, attempt, suffix))}
}
