package supervise

import (
	"errors"
	"fmt"
	"io/fs"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// killPatience bounds the wait for killed processes, which a hung file system can keep alive.
const killPatience = 10 * time.Second

// ErrKeeperLost means that something killed the program's keeper, so the program was stopped too.
var ErrKeeperLost = errors.New("the process that supervised it was killed")

// Exit is how a program's own process ended.
type Exit struct {
	Status      int            // 0 if it ended by a signal.
	Signal      syscall.Signal // 0 if it exited.
	OutOfMemory bool           // It was killed for passing Command.MemoryBytes.
	CPU         time.Duration  // User and system time, with that of the children it waited for.
	// Lingering means that descendants are still running, and may hold its pipes. Kill and Close end them.
	Lingering bool
}

// Success reports whether the program exited with status 0, within its memory limit.
func (e Exit) Success() bool { return e.Status == 0 && e.Signal == 0 && !e.OutOfMemory }

// Process is a started program with all its descendants. It is safe for concurrent use.
type Process struct {
	supervisor *Supervisor
	keeper     *keeperLink
	run        uint64 // Which of the keeper's programs it is.
	path       string

	waited, closed sync.Once
	gone           atomic.Bool // Nothing of it is left to kill.
	exit           Exit
	err            error
}

// Wait waits for the program's own process. If that could not be executed,
// the error is an *fs.PathError that wraps the errno. It may be called again.
func (p *Process) Wait() (Exit, error) {
	p.waited.Do(func() {
		reply, err := p.keeper.receive()
		switch {
		case err != nil:
			p.supervisor.discard(p.keeper)
			p.err = fmt.Errorf("run %s: %w", p.path, ErrKeeperLost)
		case reply.Errno != 0:
			p.err = &fs.PathError{Op: "execute", Path: p.path, Err: syscall.Errno(reply.Errno)}
		default:
			p.exit = reply.exit()
		}
		p.gone.Store(!p.exit.Lingering)
	})
	return p.exit, p.err
}

// Busy reports whether any descendant is at work, rather than asleep. It reads the whole process table.
func (p *Process) Busy() bool { return !p.gone.Load() && sessionIsBusy(p.keeper.pid) }

// Kill sends SIGKILL to the program and all its descendants, and does not wait. It is harmless at any time.
func (p *Process) Kill() {
	if !p.gone.Load() {
		p.keeper.kill(p.run)
	}
}

// Close kills whatever is left of the program, and returns once all of it is gone.
func (p *Process) Close() {
	p.closed.Do(func() {
		if !p.gone.Load() {
			p.Kill()
			giveUp := time.AfterFunc(killPatience, p.keeper.stop)
			defer giveUp.Stop()
		}
		exit, err := p.Wait()
		if errors.Is(err, ErrKeeperLost) {
			return
		}
		if exit.Lingering {
			if _, err := p.keeper.receive(); err != nil {
				p.supervisor.discard(p.keeper)
				return
			}
		}
		p.gone.Store(true)
		p.supervisor.release(p.keeper)
	})
}
