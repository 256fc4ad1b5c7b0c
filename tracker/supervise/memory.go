package supervise

import "syscall"

// memoryLimit holds one program and its descendants to Command.MemoryBytes.
type memoryLimit interface {
	apply(*syscall.SysProcAttr) // Before the program starts.
	watch(kill func())          // Once it has started.
	exceeded() bool
	release() // Once all its processes are gone.
}

type unlimited struct{}

func (unlimited) apply(*syscall.SysProcAttr) {}
func (unlimited) watch(func())               {}
func (unlimited) exceeded() bool             { return false }
func (unlimited) release()                   {}
