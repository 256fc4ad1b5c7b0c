package supervise

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

const cgroupRoot = "/sys/fs/cgroup"

// claimCgroup moves this process into a leaf of its cgroup, since only
// a cgroup with no process of its own can hand a controller to its children.
func claimCgroup() (string, error) {
	own, unified := strings.CutPrefix(strings.TrimSpace(string(readProc(os.Getpid(), "cgroup"))), "0::")
	if !unified {
		return "", errors.New("this machine does not use cgroup v2 alone")
	}
	folder, pid := filepath.Join(cgroupRoot, own), strconv.Itoa(os.Getpid())
	if !slices.Contains(readWords(folder, "cgroup.controllers"), "memory") {
		return "", fmt.Errorf("%s has no memory controller", folder)
	}
	if !slices.Equal(readWords(folder, "cgroup.procs"), []string{pid}) {
		return "", fmt.Errorf("other processes share %s", folder)
	}
	leaf := filepath.Join(folder, "tracker")
	if err := os.MkdirAll(leaf, 0o755); err != nil {
		return "", err
	}
	if err := cmp.Or(writeSetting(leaf, "cgroup.procs", pid), writeSetting(folder, "cgroup.subtree_control", "+memory")); err != nil {
		return "", err
	}
	return folder, nil
}

// cgroupLimit is a cgroup for one program, whose processes the kernel kills together.
type cgroupLimit struct{ folder *os.File }

func newCgroupLimit(parent string, bytes uint64) (memoryLimit, error) {
	path, err := os.MkdirTemp(parent, "task-")
	if err != nil {
		return nil, err
	}
	_ = writeSetting(path, "memory.swap.max", "0") // It is absent where swap is not counted.
	err = cmp.Or(
		os.Chmod(path, 0o755), // Runtimes such as Java's read their limit.
		writeSetting(path, "memory.max", strconv.FormatUint(bytes, 10)),
		writeSetting(path, "memory.oom.group", "1"))
	folder, openErr := os.Open(path)
	if err = cmp.Or(err, openErr); err != nil {
		return nil, errors.Join(err, folder.Close(), os.Remove(path))
	}
	return cgroupLimit{folder}, nil
}

func (l cgroupLimit) apply(attributes *syscall.SysProcAttr) {
	attributes.UseCgroupFD, attributes.CgroupFD = true, int(l.folder.Fd())
}

func (cgroupLimit) watch(func()) {}

func (l cgroupLimit) exceeded() bool {
	events, _ := os.ReadFile(filepath.Join(l.folder.Name(), "memory.events"))
	kills, _ := sumFields(events, "oom_kill")
	return kills > 0
}

func (l cgroupLimit) release() {
	_ = l.folder.Close()
	_ = os.Remove(l.folder.Name()) // An empty cgroup that stays costs little.
}

func readWords(folder, name string) []string {
	text, _ := os.ReadFile(filepath.Join(folder, name))
	return strings.Fields(string(text))
}

func writeSetting(folder, name, value string) error {
	return os.WriteFile(filepath.Join(folder, name), []byte(value), 0o644)
}
