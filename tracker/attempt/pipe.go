package attempt

import (
	"errors"
	"fmt"
	"io"
	"os"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// longAgo is a deadline that wakes whoever waits on a pipe.
var longAgo = time.Unix(1, 0)

// pipe joins the tracker to a program. The program's end blocks, as programs expect; ours is polled by the runtime.
type pipe struct {
	ours, theirs *os.File
	// moves is odd while we wait for the program, and changes whenever bytes pass. The watchdog reads it.
	moves atomic.Uint64
}

const (
	readEnd  = 0
	writeEnd = 1
)

func (p *pipe) open(ourEnd int, large bool) error {
	fds, err := newPipe(large)
	if err != nil {
		return fmt.Errorf("make a pipe: %w", err)
	}
	p.theirs = os.NewFile(uintptr(fds[1-ourEnd]), "pipe")
	_, err = unix.FcntlInt(uintptr(fds[ourEnd]), unix.F_SETFL, unix.O_NONBLOCK)
	p.ours = os.NewFile(uintptr(fds[ourEnd]), "pipe")
	return err
}

// close may be called on a pipe that was never opened, and more than once.
func (p *pipe) close() {
	p.ours.Close()
	p.theirs.Close()
}

// release ends all waiting for the other side, whose end may be held by a process that we cannot kill.
func (p *pipe) release() { _ = p.ours.SetDeadline(longAgo) } // It fails only if our end is closed already.

// outputPipe is a program's stdout or stderr.
type outputPipe struct{ pipe }

// Read ends, once the pipe is released, with the last byte that it holds.
func (p *outputPipe) Read(buffer []byte) (int, error) {
	p.moves.Add(1)
	defer p.moves.Add(1)
	n, err := p.ours.Read(buffer)
	if !errors.Is(err, os.ErrDeadlineExceeded) {
		return n, err
	}
	if controlErr := control(p.ours, func(fd int) { n, err = syscall.Read(fd, buffer) }); controlErr != nil {
		return 0, controlErr
	}
	if n == 0 || errors.Is(err, syscall.EAGAIN) {
		return 0, io.EOF
	}
	return max(n, 0), err
}

// inputPipe is a program's stdin. We keep the program's end open too, to see how much of its input it has taken.
type inputPipe struct {
	pipe
	dropped int64
}

// Write drops, once the pipe is released, what the program did not stay to read.
func (p *inputPipe) Write(data []byte) (int, error) {
	// A pipe may be refilled to the same level between two looks of the watchdog, so each piece counts as a move.
	for rest := data; len(rest) > 0; {
		p.moves.Add(1)
		n, err := p.ours.Write(rest[:min(len(rest), blockBytes)])
		p.moves.Add(1)
		if rest = rest[n:]; errors.Is(err, os.ErrDeadlineExceeded) {
			p.dropped += int64(len(rest))
			break
		} else if err != nil {
			return len(data) - len(rest), err
		}
	}
	return len(data), nil
}

func (p *inputPipe) waiting() int  { return bytesWaiting(p.theirs) }
func (p *outputPipe) waiting() int { return bytesWaiting(p.ours) }

func bytesWaiting(readEnd *os.File) (n int) {
	_ = control(readEnd, func(fd int) { n, _ = unix.IoctlGetInt(fd, ioctlBytesWaiting) }) // A closed pipe holds none.
	return n
}

func control(file *os.File, use func(fd int)) error {
	conn, err := file.SyscallConn()
	if err != nil {
		return err
	}
	return conn.Control(func(fd uintptr) { use(int(fd)) })
}
