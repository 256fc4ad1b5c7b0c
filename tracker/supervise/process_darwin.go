package supervise

import (
	"errors"
	"os"
	"syscall"
	"time"
)

// macOS has no way to adopt orphans, so a keeper there follows the process group alone.

const receiveFlags = 0

func ownBinary() (string, error) { return os.Executable() }

func becomeKeeper() error { return nil }

func forkKeeper(binary string, attributes *syscall.ProcAttr) (int, error) {
	return syscall.ForkExec(binary, []string{keeperName}, attributes)
}

func confine(_ *syscall.SysProcAttr, files []int) {
	for _, fd := range files {
		syscall.CloseOnExec(fd)
	}
}

func reapAll(group, options int) bool {
	for syscall.Kill(-group, 0) == nil {
		if options&syscall.WNOHANG != 0 {
			return false
		}
		time.Sleep(5 * time.Millisecond)
	}
	return true
}

func descendants() []int { return nil }

func sessionMembers(int) []int { return nil }

func sessionIsBusy(int) bool { return false }

func claimCgroup() (string, error) { return "", errors.New("macOS has no cgroups") }

func newMemoryLimit(request) memoryLimit { return unlimited{} }

func actAs(*User) (restore func(), err error) {
	return nil, errors.New("running tasks as another user needs Linux")
}
