package tracker

import "golang.org/x/sys/unix"

func machineMemory() (uint64, error) {
	var info unix.Sysinfo_t
	err := unix.Sysinfo(&info)
	return info.Totalram * uint64(info.Unit), err
}
