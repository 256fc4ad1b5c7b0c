package attempt

import "golang.org/x/sys/unix"

const ioctlBytesWaiting = unix.TIOCINQ

const largePipeBytes = 1 << 20

func newPipe(large bool) (fds [2]int, err error) {
	if err = unix.Pipe2(fds[:], unix.O_CLOEXEC); err == nil && large {
		// Past the user's quota this is refused, and the pipe is merely slower.
		_, _ = unix.FcntlInt(uintptr(fds[readEnd]), unix.F_SETPIPE_SZ, largePipeBytes)
	}
	return fds, err
}
