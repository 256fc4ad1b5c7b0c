package web

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/client"
	"github.com/jobtracker/jobtracker/internal/web/timeline"
)

const (
	// catchUpTime is how long a page waits for a history. After that it shows what has been read, and reading goes on.
	catchUpTime = 400 * time.Millisecond
	// Histories are kept up to both limits. An attempt takes two events, and about 50 bytes here.
	maxHistories  = 32
	maxKeptEvents = 2 * api.MaxTasks
)

// histories keeps the attempts of the jobs last looked at, so that a page costs the cluster only the new events.
type histories struct {
	ctx     context.Context // Reading outlasts the request that began it.
	cluster *client.Client

	mu   sync.Mutex
	kept []*history // The latest used is first.
}

type history struct {
	uid    string
	events uint64 // As the job's status last said. Guarded by histories.mu.
	ctx    context.Context
	drop   context.CancelFunc

	mu      sync.Mutex
	table   *timeline.Table
	next    uint64   // The first event that the table lacks.
	lastUs  int64    // The time of the last that it has.
	reading *reading // Nil while nothing reads.
}

// reading is one pass from a table's end to its history's.
type reading struct {
	done chan struct{}
	err  error
}

func newHistories(ctx context.Context, cluster *client.Client) *histories {
	return &histories{ctx: ctx, cluster: cluster}
}

// read says what part of the job's events its table holds: 1 if all. It lends use the table, with the time up to which
// that is true, so that an attempt whose end has not been read does not pass for a straggler.
func (hs *histories) read(ctx context.Context, status *api.JobStatus, use func(table *timeline.Table, asOfUs int64)) (float64, error) {
	h := hs.find(status)
	ctx, cancel := context.WithTimeout(ctx, catchUpTime)
	defer cancel()
	// A pass that began before the status was taken may stop short of it, so there can be a second.
	for range 2 {
		if pass := h.catchUp(hs.cluster, status); pass != nil {
			select {
			case <-ctx.Done():
			case <-pass.done:
				if pass.err != nil {
					return 0, pass.err
				}
			}
		}
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.next >= status.Events {
		use(h.table, cmp.Or(status.EndedUs, nowUs()))
		return 1, nil
	}
	use(h.table, h.lastUs)
	return float64(h.next) / float64(status.Events), nil
}

func (hs *histories) find(status *api.JobStatus) *history {
	hs.mu.Lock()
	defer hs.mu.Unlock()
	var h *history
	if i := slices.IndexFunc(hs.kept, func(h *history) bool { return h.uid == status.Uid }); i >= 0 {
		h = hs.kept[i]
		hs.kept = slices.Delete(hs.kept, i, i+1)
	} else {
		h = &history{uid: status.Uid, table: timeline.NewTable(status.Id)}
		h.ctx, h.drop = context.WithCancel(hs.ctx)
	}
	h.events = status.Events
	older, events := hs.kept, h.events
	hs.kept = []*history{h}
	for _, other := range older {
		if len(hs.kept) == maxHistories || events+other.events > maxKeptEvents {
			other.drop()
			continue
		}
		hs.kept, events = append(hs.kept, other), events+other.events
	}
	return h
}

// catchUp returns the pass under way, or nil if the table is as new as the status.
func (h *history) catchUp(cluster *client.Client, status *api.JobStatus) *reading {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.next >= status.Events {
		return nil
	}
	if h.reading == nil {
		pass, from := &reading{done: make(chan struct{})}, h.next
		h.reading = pass
		go func() {
			defer close(pass.done)
			pass.err = h.fetch(cluster, status.Id, from)
			h.mu.Lock()
			defer h.mu.Unlock()
			h.reading = nil
		}()
	}
	return h.reading
}

func (h *history) fetch(cluster *client.Client, job *api.JobID, from uint64) error {
	for {
		page, err := cluster.HistoryPage(h.ctx, &api.GetHistoryRequest{Id: job, From: from})
		if err != nil {
			return err
		}
		h.mu.Lock()
		for _, event := range page.Events {
			h.table.Add(event)
			h.lastUs = event.TimeUs
		}
		h.next, from = page.Next, page.Next
		h.mu.Unlock()
		if !page.More {
			return nil
		}
	}
}
