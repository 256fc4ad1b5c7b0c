package local

import "syscall"

// Linux lets a server listen on a port to which an idle socket is bound.
const holdsPorts = true

func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}
