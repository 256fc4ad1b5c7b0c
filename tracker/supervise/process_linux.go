package supervise

import (
	"bytes"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const receiveFlags = syscall.MSG_CMSG_CLOEXEC

// ownBinary still works once an upgrade has replaced the file.
func ownBinary() (string, error) { return "/proc/self/exe", nil }

func becomeKeeper() error {
	_ = os.WriteFile("/proc/self/comm", []byte(keeperName), 0) // Only for ps.
	setTimerSlack(usualSlack)                                  // Programs inherit this thread's.
	return unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
}

const (
	usualSlack  = 50 * time.Microsecond
	keeperSlack = 5 * time.Millisecond
)

// forkKeeper lets the new process's timers run late. Go's monitor thread would otherwise wake
// every 20 µs while the keeper waits for a program, which costs as much as starting a short one.
func forkKeeper(binary string, attributes *syscall.ProcAttr) (int, error) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	setTimerSlack(keeperSlack)
	defer setTimerSlack(0) // Zero is the thread's default.
	return syscall.ForkExec(binary, []string{keeperName}, attributes)
}

func setTimerSlack(slack time.Duration) {
	_ = unix.Prctl(unix.PR_SET_TIMERSLACK, uintptr(slack), 0, 0, 0) // Only speed depends on it.
}

func confine(attributes *syscall.SysProcAttr, _ []int) { attributes.Pdeathsig = syscall.SIGKILL }

// reapAll reports whether no descendant is left. Every one of them ends up as the keeper's child.
func reapAll(_, options int) bool {
	for {
		if pid, err := retry(func() (int, error) { return syscall.Wait4(-1, nil, options|syscall.WALL, nil) }); pid <= 0 {
			return err != nil
		}
	}
}

// descendants lists the processes below this one.
func descendants() []int {
	self := os.Getpid()
	return family(func(p processEntry) bool { return p.parent == self })
}

// sessionMembers lists what can still be traced to a keeper that is dead.
func sessionMembers(session int) []int {
	return family(func(p processEntry) bool { return p.session == session })
}

// family lists the processes that match, and their descendants.
func family(match func(processEntry) bool) []int {
	var found []int
	children := map[int][]int{}
	for _, p := range processTable() {
		if match(p) {
			found = append(found, p.pid)
		} else {
			children[p.parent] = append(children[p.parent], p.pid)
		}
	}
	for i := 0; i < len(found); i++ {
		found = append(found, children[found[i]]...)
	}
	return slices.Clip(found)
}

// sessionIsBusy reports whether a process that a keeper started is running, or waiting for a disk.
func sessionIsBusy(session int) bool {
	return slices.ContainsFunc(processTable(), func(p processEntry) bool { return p.session == session && p.pid != session && p.busy })
}

type processEntry struct {
	pid, parent, session int
	busy                 bool
}

func processTable() []processEntry {
	var table []processEntry
	entries, _ := os.ReadDir("/proc") // What could be read is the best there is.
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		// pid (name) state parent group session ...; the name may hold anything.
		stat := readProc(pid, "stat")
		if fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:])); len(fields) > 3 {
			parent, _ := strconv.Atoi(fields[1])
			session, _ := strconv.Atoi(fields[3])
			table = append(table, processEntry{pid, parent, session, fields[0] == "R" || fields[0] == "D"})
		}
	}
	return table
}

// readProc returns nothing for a process that has ended.
func readProc(pid int, name string) []byte {
	text, _ := os.ReadFile(filepath.Join("/proc", strconv.Itoa(pid), name))
	return text
}
