package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/jobtracker/jobtracker/test/testbed"
)

// usage is the most that any one of some processes has held.
type usage struct {
	resident       int64
	files, sockets int
}

// watch samples the nodes' open files while work runs. Memory is the kernel's own high-water mark. It needs /proc.
func watch(nodes []*testbed.Node, work func() error) (peak usage, err error) {
	done := make(chan error, 1)
	go func() { done <- work() }()
	for {
		select {
		case err = <-done:
			for i := 0; i < len(nodes) && err == nil; i++ {
				err = peak.addMemory(nodes[i].Process().PID())
			}
			return peak, err
		case <-time.After(50 * time.Millisecond):
			for _, node := range nodes {
				peak.addFiles(node.Process().PID())
			}
		}
	}
}

func (u *usage) addMemory(pid int) error {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if err != nil {
		return err
	}
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	var kilobytes int64
	_, err = fmt.Sscan(rest, &kilobytes)
	u.resident = max(u.resident, kilobytes<<10)
	return err
}

func (u *usage) addFiles(pid int) {
	links, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid))
	sockets := 0
	for _, link := range links {
		if target, _ := os.Readlink(link); strings.HasPrefix(target, "socket:") {
			sockets++
		}
	}
	u.files, u.sockets = max(u.files, len(links)), max(u.sockets, sockets)
}
