package supervise

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"runtime"
	"sync"
	"syscall"
	"time"
)

// keeperLink is the tracker's end of a keeper.
type keeperLink struct {
	pid      int
	requests *os.File
	control  *os.File
	runs     uint64 // Requests sent.
	stopped  sync.Once
}

var devNull = sync.OnceValues(func() (*os.File, error) { return os.OpenFile(os.DevNull, os.O_RDWR, 0) })

func spawnKeeper() (*keeperLink, error) {
	null, nullErr := devNull()
	binary, binaryErr := ownBinary()
	if err := cmp.Or(nullErr, binaryErr); err != nil {
		return nil, err
	}
	requests, theirRequests, err := socketPair()
	if err != nil {
		return nil, err
	}
	defer syscall.Close(theirRequests)
	control, theirControl, err := socketPair()
	if err != nil {
		return nil, errors.Join(err, requests.Close())
	}
	defer syscall.Close(theirControl)
	pid, err := forkKeeper(binary, &syscall.ProcAttr{
		Dir:   "/",
		Env:   []string{keeperVariable + "=1", "GOMAXPROCS=2", "GOGC=25"},
		Files: []uintptr{null.Fd(), null.Fd(), null.Fd(), requestsFD: uintptr(theirRequests), controlFD: uintptr(theirControl)},
		Sys:   &syscall.SysProcAttr{Setsid: true}, // Signals for the tracker's group must not reach it.
	})
	if err != nil {
		return nil, errors.Join(fmt.Errorf("start a process to supervise tasks: %w", err), requests.Close(), control.Close())
	}
	return &keeperLink{pid: pid, requests: requests, control: control}, nil
}

// socketPair returns one end for Go's poller, and one that blocks.
func socketPair() (*os.File, int, error) {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	ends, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err != nil {
		return nil, 0, os.NewSyscallError("socketpair", err)
	}
	syscall.CloseOnExec(ends[0])
	syscall.CloseOnExec(ends[1])
	_ = syscall.SetNonblock(ends[0], true) // It fails only on a bad descriptor.
	return os.NewFile(uintptr(ends[0]), keeperName), ends[1], nil
}

func (k *keeperLink) send(message []byte, command Command) error {
	null, _ := devNull() // It was opened for the keeper.
	socket, err := k.requests.SyscallConn()
	if err != nil {
		return err
	}
	descriptor := func(file *os.File) int { return int(cmp.Or(file, null).Fd()) }
	rights := syscall.UnixRights(descriptor(command.Stdin), descriptor(command.Stdout), descriptor(command.Stderr))
	var sent int
	var sendErr error
	err = socket.Write(func(fd uintptr) bool {
		sent, sendErr = retry(func() (int, error) { return syscall.SendmsgN(int(fd), message, rights, nil, 0) })
		return !errors.Is(sendErr, syscall.EAGAIN)
	})
	runtime.KeepAlive(command)
	if err = cmp.Or(err, sendErr); err == nil && sent < len(message) {
		_, err = k.requests.Write(message[sent:])
	}
	if err != nil {
		return fmt.Errorf("hand %s to the process that supervises it: %w", command.Path, err)
	}
	k.runs++
	return nil
}

func (k *keeperLink) receive() (r reply, err error) {
	return r, binary.Read(k.requests, wireOrder, &r)
}

// kill names the run, so that a late order cannot hit the keeper's next program.
func (k *keeperLink) kill(run uint64) {
	_ = binary.Write(k.control, wireOrder, run) // A dead keeper shows in receive.
}

// stop ends the keeper and what it runs.
func (k *keeperLink) stop() {
	k.stopped.Do(func() {
		_ = k.control.Close()
		_ = k.requests.Close()
		overdue := time.AfterFunc(killPatience, func() { _ = syscall.Kill(k.pid, syscall.SIGKILL) })
		var status syscall.WaitStatus
		_, _ = retry(func() (int, error) { return syscall.Wait4(k.pid, &status, 0, nil) })
		overdue.Stop()
		if status != 0 { // It died before it could kill its descendants.
			killAll(sessionMembers(k.pid))
		}
	})
}

// retry repeats a system call that a signal interrupted.
func retry(call func() (int, error)) (int, error) {
	for {
		if n, err := call(); !errors.Is(err, syscall.EINTR) {
			return n, err
		}
	}
}

func killAll(pids []int) {
	for _, pid := range pids {
		_ = syscall.Kill(pid, syscall.SIGKILL) // It may have ended by itself.
	}
}
