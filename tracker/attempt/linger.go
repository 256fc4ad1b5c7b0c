package attempt

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/jobtracker/jobtracker/tracker/supervise"
)

const (
	// lingerPause is how long the children of a program that has exited may sleep before they are ended.
	lingerPause = 250 * time.Millisecond
	// lingerLooks bounds, in such pauses, how long they may work or print.
	lingerLooks = 40
)

// linger lets children that hold an exited program's pipes finish their output, as those of `tee >(sort)` must.
// It does not wait for one that only sleeps. Time in which the tracker is not reading is not held against them.
func (p *plumbing) linger(ctx context.Context, program *program, process *supervise.Process, readers *sync.WaitGroup) error {
	drained := make(chan struct{})
	go func() {
		readers.Wait()
		close(drained)
	}()
	ticker := time.NewTicker(lingerPause)
	defer ticker.Stop()
	for looks, before := 0, p.stdout.moves.Load(); looks < lingerLooks; {
		select {
		case <-drained:
			return nil
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-ticker.C:
		}
		busy, now := process.Busy(), p.stdout.moves.Load()
		printing := now != before
		stalled := !printing && now%2 == 0
		if !p.draining.Load() || !busy && !printing && !stalled && p.stdout.waiting() == 0 {
			return nil
		}
		if before = now; !stalled {
			looks++
		}
	}
	// They may yet have output to give, so ending them cannot count as a success.
	return fmt.Errorf("%v exited, but its background processes were still at work %v later; end it with `wait`, or stop them", program, lingerLooks*lingerPause)
}
