package tracker

import "golang.org/x/sys/unix"

func machineMemory() (uint64, error) { return unix.SysctlUint64("hw.memsize") }
