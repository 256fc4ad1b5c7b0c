// Package fleet simulates trackers, to load the servers alone. Each has the real ledger and link,
// and its own TLS connections and stream; only the attempts are unreal, and succeed at once.
package fleet

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/go-hclog"
	"google.golang.org/grpc"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/internal/auth"
	"github.com/jobtracker/jobtracker/internal/config"
	"github.com/jobtracker/jobtracker/internal/locate"
	"github.com/jobtracker/jobtracker/tracker/ledger"
	"github.com/jobtracker/jobtracker/tracker/link"
)

// Fleet is a set of simulated trackers.
type Fleet struct {
	// HoldCommits keeps jobs from ending, so that the servers go on holding all their winners.
	HoldCommits atomic.Bool

	settings config.Tracker
	holder   *auth.Holder
	trackers []*tracker
	life     context.Context
	stop     context.CancelFunc
	running  sync.WaitGroup
}

type tracker struct {
	fleet  *Fleet
	link   *link.Link
	mu     sync.Mutex
	ledger *ledger.Ledger
}

// New makes an empty fleet with the credentials of a tracker.yaml.
func New(file string) (f *Fleet, err error) {
	f = &Fleet{}
	if f.settings, err = config.LoadTracker(file); err != nil {
		return nil, err
	}
	f.life, f.stop = context.WithCancel(context.Background())
	f.holder, err = auth.NewHolder(f.settings.Credentials)
	return f, err
}

// Add starts more trackers, and does not wait for them to join.
func (f *Fleet) Add(count int, slots uint32) {
	for range count {
		name := fmt.Sprintf("simulated-%04d", len(f.trackers))
		t := &tracker{fleet: f, ledger: ledger.New(&api.TrackerInfo{
			Name: name, Host: name, FolderId: name, Incarnation: 1, Capacity: &api.Resources{Slots: slots},
		})}
		// Small buffers, since one process holds the connections of thousands of machines.
		servers := locate.New(locate.Config{
			Holder: f.holder, Servers: f.settings.Servers, DialOptions: []grpc.DialOption{grpc.WithReadBufferSize(0)},
		})
		t.link, f.trackers = link.New(servers, t, hclog.NewNullLogger()), append(f.trackers, t)
		f.running.Go(func() {
			defer servers.Close()
			_ = t.link.Run(f.life) // A tracker that gives up shows as one that is not connected.
		})
	}
}

// Connected counts the trackers that have a stream to a leader, and Welcomes all the streams that they ever had.
func (f *Fleet) Connected() (connected, welcomes int) {
	for _, t := range f.trackers {
		if welcomes += int(t.link.Welcomes()); t.link.Connected() {
			connected++
		}
	}
	return connected, welcomes
}

// Close stops all trackers, with no goodbye.
func (f *Fleet) Close() {
	f.stop()
	f.running.Wait()
}

func (t *tracker) Open() *api.Report {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.ledger.Open()
}

func (t *tracker) Report(bool) *api.Report {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.ledger.Report()
}

func (t *tracker) Obey(orders *api.Orders) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	actions, err := t.ledger.Obey(orders)
	for i := 0; i < len(actions); i++ {
		held := t.fleet.HoldCommits.Load() && actions[i].Assignment.GetAttempt().GetKind() == api.TaskKind_COMMIT
		if actions[i].Verb == ledger.Start && !held {
			actions = append(actions, t.ledger.Finish(success(actions[i]))...)
		}
	}
	if t.ledger.Census().Unsent > 0 {
		t.link.Wake()
	}
	return err
}

// success is about as large as a real one.
func success(action ledger.Action) *api.Result {
	result := &api.Result{Attempt: action.Assignment.Attempt, Outcome: api.Outcome_OUTCOME_SUCCEEDED, RunUs: 50, Counters: &api.Counters{}}
	result.Counters.Add(api.Counter_CPU_MILLISECONDS, 1)
	if key := result.Attempt.Key(); key.TakesSlot() && action.Job.Spec.Output != "" {
		result.Manifest = fmt.Appendf(nil, "part-%07d, with its size and sum", key.Task)
	}
	return result
}
