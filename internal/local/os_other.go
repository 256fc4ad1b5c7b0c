//go:build !linux

package local

import "syscall"

const holdsPorts = false

func childAttributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }
