package consensus

import (
	"context"
	"runtime"
	"sync/atomic"
)

// fault ends a node's life with the first error that it cannot carry on after.
type fault struct {
	cancel  context.CancelCauseFunc
	running atomic.Bool // from now on only the library's goroutines call avertPanic
}

func (f *fault) raise(err error) error {
	if err != nil {
		f.cancel(err)
	}
	return err
}

// avertPanic ends the calling goroutine of the library, which would panic on
// this error. The node is stopping with a clear message already.
func (f *fault) avertPanic(err error) error {
	if err != nil && f.running.Load() {
		runtime.Goexit()
	}
	return err
}
