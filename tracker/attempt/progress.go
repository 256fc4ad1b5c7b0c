package attempt

import (
	"sync/atomic"

	"github.com/jobtracker/jobtracker/api"
)

// Progress is written by a running attempt and may be read at any time. The zero value means queued.
type Progress struct {
	phase       atomic.Int32
	done, total atomic.Uint64
	status      atomic.Pointer[string]
}

// Snapshot returns the progress so far. The caller fills in the attempt's id and its running time.
func (p *Progress) Snapshot() *api.Progress {
	snapshot := &api.Progress{Phase: api.Progress_Phase(p.phase.Load()), DoneBytes: p.done.Load(), TotalBytes: p.total.Load()}
	if status := p.status.Load(); status != nil {
		snapshot.Status = *status
	}
	return snapshot
}

func (p *Progress) enter(phase api.Progress_Phase, totalBytes uint64) {
	p.done.Store(0)
	p.total.Store(totalBytes)
	p.phase.Store(int32(phase))
}

// fed keeps the input's size, which the leader may not have seen yet and needs to compare reduces.
func (p *Progress) fed() { p.enter(api.Progress_COMPUTING, p.total.Load()) }
