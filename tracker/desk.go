package tracker

import (
	"context"
	"time"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/tracker/ledger"
)

const (
	// goodbyePatience bounds the wait for the leader to hear that the tracker is stopping.
	goodbyePatience = time.Second
	// maxReportDelay bounds how long a success waits for others to share its report.
	maxReportDelay = 50 * time.Millisecond
)

// desk is the tracker as its link sees it.
type desk struct{ *Tracker }

func (d desk) Open() *api.Report {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.ledger.Open()
}

func (d desk) Obey(orders *api.Orders) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.stopping {
		return nil
	}
	unsent := d.ledger.Census().Unsent
	actions, err := d.ledger.Obey(orders)
	if err != nil {
		return err
	}
	if orders.Revocations != nil {
		d.holder.SetRevoked(orders.Revocations.Serials)
	}
	d.spawn(d.act(actions))
	if d.ledger.Census().Unsent > unsent {
		d.link.Wake()
	}
	return nil
}

func (d desk) Report(beat bool) *api.Report {
	d.mu.Lock()
	defer d.mu.Unlock()
	report := d.ledger.Report()
	if !beat || !d.ledger.Welcomed() {
		return report
	}
	if report == nil {
		report = &api.Report{}
	}
	for key, run := range d.runs {
		if d.ledger.Wanted(key) {
			report.Progress = append(report.Progress, run.snapshot())
		}
	}
	return report
}

// act carries out the ledger's actions under the lock, and returns the runs that need a goroutine.
func (t *Tracker) act(actions []ledger.Action) (begun []*run) {
	for _, action := range actions {
		switch action.Verb {
		case ledger.Start:
			run := t.newRun(action)
			t.runs[run.key], begun = run, append(begun, run)
		case ledger.Stop:
			t.runs[action.Assignment.Attempt.Key()].cancel()
		case ledger.Purge:
			t.purge(action.Job.Id.GetSeq(), action.Over)
		}
	}
	return begun
}

func (t *Tracker) spawn(runs []*run) {
	for _, run := range runs {
		t.work.Go(func() {
			// The goroutine goes on to the attempt that takes the slot, with its stack already grown.
			for run != nil {
				run = t.finish(run.execute())
			}
		})
	}
}

// finish returns a run for the caller to execute, if the ledger has started any.
func (t *Tracker) finish(result *api.Result) *run {
	t.outcomes.count(result.Outcome)
	if result.Outcome == api.Outcome_OUTCOME_UNFIT {
		t.log.Warn("this tracker cannot run an attempt", "attempt", result.Attempt.Key(), "cause", result.Failure.GetMessage())
		t.checkDisk()
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.runs, result.Attempt.Key())
	if t.stopping {
		return nil // Reported as killed, an attempt that must run at most once would run again.
	}
	begun := t.act(t.ledger.Finish(result))
	t.reportSoon(result)
	if len(begun) == 0 {
		return nil
	}
	t.spawn(begun[1:])
	return begun[0]
}

// reportSoon lets successes gather while more tasks than that are queued, so that no slot idles for it.
// Each report costs every server a sync of its log, which is more than a short task costs.
func (t *Tracker) reportSoon(result *api.Result) {
	census := t.ledger.Census()
	switch {
	case census.Unsent >= census.Queued || result.Outcome != api.Outcome_OUTCOME_SUCCEEDED || !result.Attempt.Key().Kind.IsWork():
		t.link.Wake()
	case t.reportTimer == nil:
		t.reportTimer = time.AfterFunc(maxReportDelay, t.link.Wake)
	case census.Unsent == 1:
		t.reportTimer.Reset(maxReportDelay)
	}
}

func (t *Tracker) connect() {
	left := make(chan struct{})
	t.background(func(ctx context.Context) {
		defer close(left)
		if err := t.link.Run(ctx); err != nil {
			t.stop(err)
		}
	})
	t.onClose(func() {
		if t.config.Embedded || !t.link.Connected() {
			return
		}
		t.link.Leave()
		select {
		case <-left:
		case <-time.After(goodbyePatience):
		}
	})
}

// stopAttempts comes before the goodbye, after which the leader runs them elsewhere.
func (t *Tracker) stopAttempts() {
	t.mu.Lock()
	t.stopping = true
	for _, run := range t.runs {
		run.cancel()
	}
	t.mu.Unlock()
	t.work.Wait()
}
