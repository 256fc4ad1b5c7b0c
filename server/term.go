package server

import (
	"context"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/fsm"
	"github.com/jobtracker/jobtracker/internal/wake"
	"github.com/jobtracker/jobtracker/server/dispatch"
)

const (
	// planInterval is how often the scheduler looks at the clock while jobs are live.
	planInterval  = 20 * time.Millisecond
	choreInterval = 5 * time.Second
	// maxBacklogBytes bounds the requests that wait for the log.
	maxBacklogBytes = 256 << 20
)

var errDeposed = api.Refuse(api.Refusal_NO_LEADER, "the leader has changed; try again")

// term is the time for which this server leads. The replica's lock guards it.
type term struct {
	*Server
	ctx    context.Context
	end    context.CancelFunc
	leader *dispatch.Leader
	work   wake.Signal
	begun  chan struct{} // closed once its first entry is applied

	// One entry is in flight at a time, and the next gathers all that comes meanwhile.
	proposed *api.Entry
	encoded  []byte

	watchers map[uint64][]*watcher // by job
	notify   wake.Signal
}

// lead starts afresh if an entry that it did not expect is applied: one that it proposed in an earlier term, say.
func (s *Server) lead(ctx context.Context, number uint64) {
	for ctx.Err() == nil && s.life.Err() == nil {
		s.runTerm(ctx, number)
	}
}

func (s *Server) runTerm(ctx context.Context, number uint64) {
	t := &term{Server: s, work: wake.New(), notify: wake.New(), begun: make(chan struct{}), watchers: map[uint64][]*watcher{}}
	t.ctx, t.end = context.WithCancel(ctx)
	r := s.replica
	r.mu.Lock()
	t.leader = dispatch.New(r.state, dispatch.Config{
		ClusterID: s.node.ClusterID(), Term: number, Address: s.config.Settings.Address,
		Grace: s.config.Settings.TrackerGrace.Duration, Servers: s.node.Addresses,
	}, time.Now())
	r.setTerm(t)
	r.mu.Unlock()

	var duties sync.WaitGroup
	duties.Go(t.doChores)
	duties.Go(t.sendNotifications)
	t.commitEntries(ctx)
	r.mu.Lock()
	r.setTerm(nil)
	r.mu.Unlock()
	duties.Wait()
}

// commitEntries waits for each entry as long as Raft's term lasts, so that none is left for a fresh start to meet.
func (t *term) commitEntries(leading context.Context) {
	timer := time.NewTimer(0)
	defer timer.Stop()
	for t.ctx.Err() == nil {
		encoded, idle := t.nextEntry()
		if encoded == nil {
			timer.Reset(idle)
			select {
			case <-t.work:
			case <-timer.C:
			case <-t.ctx.Done():
			}
			continue
		}
		began := time.Now()
		if t.node.Propose(leading, encoded) != nil {
			return
		}
		t.meters.commits.Observe(time.Since(began))
	}
}

// nextEntry returns an entry, or else how long to wait for news.
func (t *term) nextEntry() (encoded []byte, idle time.Duration) {
	_ = t.locked(func(state *fsm.State) error {
		if idle = t.leader.CheckInterval(); state.LiveJobs() > 0 {
			idle = min(idle, planInterval)
		}
		if t.proposed = t.leader.Next(time.Now()); t.proposed == nil {
			return nil
		}
		var err error
		if encoded, err = proto.Marshal(t.proposed); err != nil {
			t.stop(err) // All that it holds was decoded from the wire or made here.
			t.end()
			encoded = nil
		}
		t.encoded = encoded
		return nil
	})
	return encoded, idle
}

// applied runs under the lock, straight after the state has applied the proposed entry.
func (t *term) applied(events []*api.Event, answers []fsm.Answer) {
	first := t.leader.Scheduler() == nil
	t.proposed, t.encoded = nil, nil
	t.leader.Applied(time.Now(), events, answers)
	if first {
		close(t.begun)
	}
	for _, event := range events {
		switch event.Type {
		case api.Event_JOB_ENDED:
			t.notify.Raise()
			t.log.Debug("a job ended", "job", event.Status.Id.Name(), "state", event.Status.State)
		case api.Event_TRACKER_JOINED:
			t.log.Info("a tracker joined", "tracker", event.Tracker)
		case api.Event_TRACKER_LOST:
			t.log.Warn("a tracker was lost", "tracker", event.Tracker, "cause", event.Reason)
		}
		for _, w := range t.watchers[event.Job] {
			w.tell(event)
		}
	}
}

// locked runs work with the state to itself, unless the term is over.
func (t *term) locked(work func(*fsm.State) error) error {
	r := t.replica
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.term != t {
		return errDeposed
	}
	return work(r.state)
}

// confirm returns nil once this server is known to hold every write acknowledged before the call.
func (t *term) confirm(ctx context.Context) error {
	if err := t.await(ctx, t.begun); err != nil {
		return err
	}
	return t.node.Confirm(ctx)
}

func (t *term) await(ctx context.Context, done <-chan struct{}) error {
	select {
	case <-done:
		return nil
	case <-t.ctx.Done():
		return errDeposed
	case <-ctx.Done():
		return ctx.Err()
	}
}

// commit logs commands in order. It returns the last one's answer, or else the first refusal.
func (t *term) commit(ctx context.Context, commands ...*api.Command) (*api.JobID, error) {
	var outcome fsm.Answer
	done := make(chan struct{})
	err := t.locked(func(*fsm.State) error {
		if t.leader.Backlog() > maxBacklogBytes {
			return api.Refuse(api.Refusal_TRY_LATER, "the log is %d MiB behind its requests; try again", maxBacklogBytes>>20)
		}
		for i, command := range commands {
			t.leader.Request(command, func(answer fsm.Answer) {
				if outcome.Err == nil {
					outcome = answer
				}
				if i == len(commands)-1 {
					close(done)
				}
			})
		}
		return nil
	})
	if err != nil || len(commands) == 0 {
		return nil, err
	}
	t.work.Raise()
	if err := t.await(ctx, done); err != nil {
		return nil, err
	}
	return outcome.Job, outcome.Err
}

// doChores logs what the passing of time calls for, so that every server drops the same things.
func (t *term) doChores() {
	ticker := time.NewTicker(choreInterval)
	defer ticker.Stop()
	for {
		select {
		case <-t.ctx.Done():
			return
		case <-ticker.C:
		}
		var chores []*api.Command
		if retire := t.retirement(time.Now()); retire != nil {
			chores = append(chores, retire)
		}
		_ = t.locked(func(state *fsm.State) error {
			if state.ExpiryDue(time.Now().UnixMicro()) {
				chores = append(chores, &api.Command{Op: &api.Command_Expire{Expire: &api.Expire{}}})
			}
			return nil
		})
		_, _ = t.commit(t.ctx, chores...) // What fails is due again next time.
	}
}

// retirement drops the history that is past its limits. It is nil if there is none.
func (t *term) retirement(now time.Time) *api.Command {
	settings := t.config.Settings
	watched := map[uint64]bool{}
	_ = t.locked(func(*fsm.State) error {
		for job := range t.watchers {
			watched[job] = true
		}
		return nil
	})
	through, due := t.replica.history.Due(now, settings.HistoryAge.Duration, uint64(settings.HistoryBytes), watched)
	if !due {
		return nil
	}
	return &api.Command{Op: &api.Command_Retire{Retire: &api.Retire{Through: through}}}
}
