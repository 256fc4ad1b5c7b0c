package attempt

import "syscall"

const ioctlBytesWaiting = 0x4004667f // FIONREAD

func newPipe(bool) (fds [2]int, err error) {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	if err = syscall.Pipe(fds[:]); err == nil {
		syscall.CloseOnExec(fds[readEnd])
		syscall.CloseOnExec(fds[writeEnd])
	}
	return fds, err
}
