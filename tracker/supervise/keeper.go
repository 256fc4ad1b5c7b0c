package supervise

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"os"
	"os/signal"
	"strconv"
	"sync"
	"syscall"
	"time"
)

const (
	keeperName     = "task-keeper"
	keeperVariable = "JOBTRACKER_TASK_KEEPER"

	requestsFD = 3
	controlFD  = 4
	stdFiles   = 3

	maxBusyPause  = 200 * time.Millisecond
	maxSweepPause = 100 * time.Millisecond
)

// Package initialisation runs on the main thread, which lives as long as
// the process does: the parent-death signal is tied to the thread that forks.
func init() {
	if os.Getenv(keeperVariable) != "" && len(os.Args) == 1 && os.Args[0] == keeperName {
		new(keeper).serve()
	}
}

// keeper is the process that runs programs, one at a time.
type keeper struct {
	mu       sync.Mutex
	run      uint64 // The number of the latest program.
	group    int    // Its process group, or 0 once all its processes are gone.
	doomed   uint64 // Programs up to this one are to be killed: an order may overtake its request.
	received []int  // Descriptors that came with the request being read.
}

func (k *keeper) serve() {
	if hideDescriptors() != nil || becomeKeeper() != nil {
		syscall.Exit(1)
	}
	// Signals are caught before any program starts: a keeper that died of one would leave descendants behind.
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGQUIT)
	go k.obey()
	go k.awaitSignal(signals)
	requests := bufio.NewReaderSize(k, 32<<10)
	for {
		request, err := decodeRequest(requests)
		if err != nil {
			k.quit()
		}
		request.files, k.received = k.received, nil
		k.supervise(request)
	}
}

// hideDescriptors keeps from programs the keeper's sockets, and whatever the tracker itself inherited.
func hideDescriptors() error {
	open, err := os.ReadDir("/dev/fd")
	for _, entry := range open {
		if fd, err := strconv.Atoi(entry.Name()); err == nil {
			syscall.CloseOnExec(fd)
		}
	}
	return err
}

// Read reads the request socket, and keeps the descriptors that arrive on it.
func (k *keeper) Read(p []byte) (int, error) {
	rights := make([]byte, syscall.CmsgSpace(4*stdFiles))
	n, err := retry(func() (int, error) {
		n, rightsBytes, _, _, err := syscall.Recvmsg(requestsFD, p, rights, receiveFlags)
		if err == nil {
			rights = rights[:rightsBytes]
		}
		return n, err
	})
	if n <= 0 || err != nil {
		return 0, io.EOF
	}
	messages, err := syscall.ParseSocketControlMessage(rights)
	if len(messages) > 0 {
		k.received, err = syscall.ParseUnixRights(&messages[0])
	}
	return n, err
}

func (k *keeper) supervise(r request) {
	limit := newMemoryLimit(r)
	pid, err := k.start(r, limit)
	if err != nil {
		limit.release()
		errno, _ := errors.AsType[syscall.Errno](err)
		send(reply{Errno: uint32(max(errno, 1))})
		return
	}
	run := k.run
	limit.watch(func() { k.kill(run) })
	ended := awaitChild(pid)
	ended.OutOfMemory = limit.exceeded()
	if ended.Lingering = !reapAll(pid, syscall.WNOHANG); ended.Lingering {
		send(ended)
		reapAll(pid, 0)
		ended = reply{}
	}
	limit.release()
	k.mu.Lock()
	k.group = 0
	k.mu.Unlock()
	send(ended)
}

func (k *keeper) start(r request, limit memoryLimit) (int, error) {
	attributes := &syscall.ProcAttr{Dir: r.Dir, Env: r.Env, Sys: &syscall.SysProcAttr{Setpgid: true}}
	for _, fd := range r.files {
		defer syscall.Close(fd)
		attributes.Files = append(attributes.Files, uintptr(fd))
	}
	if r.User != nil {
		attributes.Sys.Credential = r.User.credential()
		givePipes(r.files, r.User)
	}
	confine(attributes.Sys, r.files)
	limit.apply(attributes.Sys)

	k.mu.Lock()
	defer k.mu.Unlock()
	k.run++
	pid, err := execute(r, attributes)
	if k.group = pid; k.run <= k.doomed {
		go k.kill(k.run)
	}
	return pid, err
}

// execute outlasts the moment for which a fork in the tracker can hold a newly written program open.
func execute(r request, attributes *syscall.ProcAttr) (int, error) {
	for pause := time.Millisecond; ; pause *= 2 {
		pid, err := syscall.ForkExec(r.Path, r.Args, attributes)
		if !errors.Is(err, syscall.ETXTBSY) || pause > maxBusyPause {
			return pid, err
		}
		time.Sleep(pause)
	}
}

// givePipes lets the user open /dev/stdout and its kin, for which the kernel checks the pipe's owner.
func givePipes(files []int, user *User) {
	for _, fd := range files {
		var info syscall.Stat_t
		if syscall.Fstat(fd, &info) == nil && info.Mode&syscall.S_IFMT == syscall.S_IFIFO {
			_ = syscall.Fchown(fd, int(user.UID), int(user.GID)) // The descriptor itself works anyway.
		}
	}
}

// awaitChild reaps orphans too as they end.
func awaitChild(pid int) reply {
	var status syscall.WaitStatus
	var usage syscall.Rusage
	for {
		ended, err := retry(func() (int, error) { return syscall.Wait4(-1, &status, 0, &usage) })
		if err != nil {
			panic("supervise: the program is no longer the keeper's child: " + err.Error())
		}
		if ended == pid {
			return reply{WaitStatus: uint32(status), CPU: time.Duration(usage.Utime.Nano() + usage.Stime.Nano())}
		}
	}
}

func send(r reply) {
	message, _ := binary.Append(nil, wireOrder, r) // Its size is fixed.
	// If the tracker is gone, the next read says so.
	_, _ = retry(func() (int, error) { return syscall.Write(requestsFD, message) })
}

// obey carries out orders to kill, until the tracker's end closes.
func (k *keeper) obey() {
	control := os.NewFile(controlFD, "control")
	var run uint64
	for binary.Read(control, wireOrder, &run) == nil {
		go k.kill(run)
	}
	k.quit()
}

func (k *keeper) awaitSignal(signals <-chan os.Signal) {
	<-signals
	k.quit()
}

// kill returns when nothing is left of the run. It repeats, since a process may fork as it is listed.
func (k *keeper) kill(run uint64) {
	for pause := 200 * time.Microsecond; k.sweep(run); pause = min(2*pause, maxSweepPause) {
		time.Sleep(pause)
	}
}

func (k *keeper) sweep(run uint64) (found bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.doomed = max(k.doomed, run)
	if k.run != run || k.group == 0 {
		return false
	}
	victims := descendants()
	_ = syscall.Kill(-k.group, syscall.SIGKILL) // The group may be empty.
	killAll(victims)
	return true
}

// quit exits with the lock held, so that no program starts after the last sweep.
func (k *keeper) quit() {
	for {
		k.mu.Lock()
		if k.group == 0 {
			syscall.Exit(0)
		}
		run := k.run
		k.mu.Unlock()
		k.kill(run)
	}
}
