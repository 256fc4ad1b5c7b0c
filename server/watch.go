package server

import (
	"context"
	"slices"
	"time"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/fsm"
	"github.com/jobtracker/jobtracker/internal/wake"
)

const (
	// minUpdateGap bounds the updates of a busy job. Its end is sent at once.
	minUpdateGap = 25 * time.Millisecond
	// maxUpdateGap is how often progress is sent while no event comes.
	maxUpdateGap = 500 * time.Millisecond
)

// watcher wakes one WatchJob call.
type watcher struct {
	changed, ended wake.Signal
}

func (w *watcher) tell(event *api.Event) {
	if event.Type == api.Event_JOB_ENDED {
		w.ended.Raise()
	} else if len(w.changed) == 0 {
		w.changed.Raise()
	}
}

func (t *term) watch(job uint64) (w *watcher, stop func()) {
	w = &watcher{wake.New(), wake.New()}
	// Once the term is over, the caller's next read says so.
	_ = t.locked(func(*fsm.State) error {
		t.watchers[job] = append(t.watchers[job], w)
		return nil
	})
	return w, func() {
		_ = t.locked(func(*fsm.State) error {
			if t.watchers[job] = slices.DeleteFunc(t.watchers[job], func(other *watcher) bool { return other == w }); len(t.watchers[job]) == 0 {
				delete(t.watchers, job)
			}
			return nil
		})
	}
}

func (clientService) WatchJob(request *api.WatchJobRequest, stream api.JobTracker_WatchJobServer) error {
	ctx := stream.Context()
	c := callOf(ctx)
	w, stop := c.watch(request.Id.GetSeq())
	defer stop()
	if err := c.confirm(ctx); err != nil {
		return err
	}
	for from := request.From; ; {
		update, err := c.update(request, from)
		if err == nil {
			err = stream.Send(update)
		}
		if err != nil || update.Status.GetState().Ended() {
			return err
		}
		if from = update.Next; update.Status != nil {
			if err := c.awaitChange(ctx, w); err != nil {
				return err
			}
		}
	}
}

// update reads the status before the events, so that an ended state follows them all.
func (c *call) update(request *api.WatchJobRequest, from uint64) (*api.JobUpdate, error) {
	status, err := c.status(request.Id)
	if err != nil {
		return nil, err
	}
	update := &api.JobUpdate{Status: c.shownStatus(status), Next: status.Events}
	if request.Filter == api.EventFilter_EVENTS_NONE {
		return update, nil
	}
	page, err := c.events(status, from, request.Filter)
	if err != nil {
		return nil, err
	}
	if update.Events, update.Next = page.Events, page.Next; page.More {
		update.Status = nil
	}
	return update, nil
}

func (t *term) awaitChange(ctx context.Context, w *watcher) error {
	timer := time.NewTimer(minUpdateGap)
	defer timer.Stop()
	var changed wake.Signal
	for {
		select {
		case <-w.ended:
			return nil
		case <-changed:
			return nil
		case <-timer.C:
			if changed != nil {
				return nil
			}
			changed = w.changed
			timer.Reset(maxUpdateGap)
		case <-t.ctx.Done():
			return errDeposed
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
