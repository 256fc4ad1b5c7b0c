// Package supervise runs users' programs so that none outlives its attempt or its tracker.
//
// A program's parent is a keeper: a copy of this binary that adopts every orphan
// below it, and kills them all when told to, or when its pipe to the tracker closes.
// A keeper runs one program at a time and is used again, so it knows whose each
// orphan is, needs no privilege, and costs a program two small messages.
//
//	tracker ── socket: request, then exit ──▶ keeper ──▶ program ──▶ its descendants
//	        ── pipe: kill; closes at death ─▶
//
// Importing this package is what lets a binary act as a keeper.
package supervise

import (
	"errors"
	"os"
	"sync"
)

// ErrClosed is what Start returns after Close.
var ErrClosed = errors.New("the tracker is stopping")

// Command describes a program to run, in a process group of its own.
type Command struct {
	Path string   // Not looked up on PATH. A relative one starts from Dir.
	Args []string // With the program's name first.
	Env  []string // The whole environment. Names should not repeat.
	Dir  string

	// Nil means /dev/null. The caller closes its copies after Start.
	Stdin, Stdout, Stderr *os.File

	User        *User  // Nil means the tracker's own.
	MemoryBytes uint64 // For the program and its descendants together. 0 means no limit.
}

// Supervisor starts programs. It is safe for concurrent use.
type Supervisor struct {
	cgroup string // The cgroup v2 folder under which limits may be set, if there is one.

	mu      sync.Mutex
	keepers map[*keeperLink]struct{} // Nil once closed.
	idle    []*keeperLink
}

// New makes a Supervisor. It starts no process yet.
func New() *Supervisor {
	return &Supervisor{keepers: map[*keeperLink]struct{}{}}
}

// UseCgroup makes the kernel enforce memory limits, if this process is alone in a cgroup v2
// that it may divide. Otherwise it says why not, and keepers measure memory instead.
// Call it before any other method.
func (s *Supervisor) UseCgroup() (err error) {
	s.cgroup, err = claimCgroup()
	return err
}

// Warm starts keepers until there are n, so that the first programs do not wait for theirs.
func (s *Supervisor) Warm(n int) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for len(s.keepers) < n {
		keeper, err := s.spawn()
		if err != nil {
			return err
		}
		s.idle = append(s.idle, keeper)
	}
	return nil
}

// Start hands the command to a keeper and returns at once: a failure to execute it comes from Wait.
// The caller must Close the process.
func (s *Supervisor) Start(command Command) (*Process, error) {
	message, err := encodeRequest(command, s.cgroup)
	if err != nil {
		return nil, err
	}
	for {
		keeper, fresh, err := s.take()
		if err != nil {
			return nil, err
		}
		if err = keeper.send(message, command); err == nil {
			return &Process{supervisor: s, keeper: keeper, run: keeper.runs, path: command.Path}, nil
		}
		s.discard(keeper) // One that was killed while idle is no fault of this command.
		if fresh {
			return nil, err
		}
	}
}

// Close kills every program, and waits for them and their keepers to be gone.
func (s *Supervisor) Close() {
	s.mu.Lock()
	keepers := s.keepers
	s.keepers, s.idle = nil, nil
	s.mu.Unlock()
	var stopped sync.WaitGroup
	for keeper := range keepers {
		stopped.Go(keeper.stop)
	}
	stopped.Wait()
}

func (s *Supervisor) take() (keeper *keeperLink, fresh bool, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if last := len(s.idle) - 1; last >= 0 {
		keeper, s.idle = s.idle[last], s.idle[:last]
		return keeper, false, nil
	}
	keeper, err = s.spawn()
	return keeper, true, err
}

func (s *Supervisor) spawn() (*keeperLink, error) {
	if s.keepers == nil {
		return nil, ErrClosed
	}
	keeper, err := spawnKeeper()
	if err == nil {
		s.keepers[keeper] = struct{}{}
	}
	return keeper, err
}

func (s *Supervisor) release(keeper *keeperLink) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.keepers != nil {
		s.idle = append(s.idle, keeper)
	}
}

func (s *Supervisor) discard(keeper *keeperLink) {
	s.mu.Lock()
	delete(s.keepers, keeper)
	s.mu.Unlock()
	keeper.stop()
}
