// Package tracker is the TaskTracker: it runs what the leader assigns, and serves map outputs and logs.
//
// The parts are in the packages below it. link carries orders and reports, ledger decides what they mean,
// attempt does the work with the help of workspace, supervise, shuffle and logs, and this package joins them.
package tracker

import (
	"context"
	"errors"
	"net"
	"path/filepath"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/internal/auth"
	"github.com/jobtracker/jobtracker/internal/config"
	"github.com/jobtracker/jobtracker/internal/datadir"
	"github.com/jobtracker/jobtracker/internal/locate"
	"github.com/jobtracker/jobtracker/tracker/ledger"
	"github.com/jobtracker/jobtracker/tracker/link"
	"github.com/jobtracker/jobtracker/tracker/logs"
	"github.com/jobtracker/jobtracker/tracker/shuffle"
	"github.com/jobtracker/jobtracker/tracker/supervise"
)

// Config describes a tracker.
type Config struct {
	Settings config.Tracker // A zero name, slots, listen address or task memory is chosen from the machine.
	DataDir  string
	Listener net.Listener // Replaces Settings.Listen. The tracker closes it.
	Logger   hclog.Logger // Nil logs nothing.
	// Embedded is for a tracker inside its one user's own command. It listens on loopback,
	// gives tasks the whole environment, and takes work however full the disk is.
	Embedded bool
}

// Tracker is a running TaskTracker.
type Tracker struct {
	config Config
	log    hclog.Logger
	info   *api.TrackerInfo

	users       taskUsers
	warnOfUsers sync.Once

	dir        *datadir.Dir
	holder     *auth.Holder
	locator    *locate.Locator
	link       *link.Link
	supervisor *supervise.Supervisor
	shuffle    *shuffle.Store
	logs       *logs.Store
	outcomes   outcomeCounters

	mu       sync.Mutex // Keeps the ledger's actions in order.
	ledger   *ledger.Ledger
	jobs     map[uint64]*job
	runs     map[api.AttemptKey]*run
	purges   map[uint64]chan struct{} // Closed when that job's files are gone.
	stopping bool
	work     sync.WaitGroup // Attempts and the removal of their files.

	reportTimer *time.Timer // Under mu. Nil until a result has waited.

	teardown []func() // Run last to first.
	stop     context.CancelCauseFunc
	done     chan struct{}
	err      error
}

var errClosed = errors.New("the tracker was closed")

// Start returns as soon as the tracker is listening. It finds the leader in the background.
func Start(config Config) (*Tracker, error) {
	ctx, stop := context.WithCancelCause(context.Background())
	t := &Tracker{
		config: config, log: config.Logger, stop: stop, done: make(chan struct{}),
		jobs: map[uint64]*job{}, runs: map[api.AttemptKey]*run{}, purges: map[uint64]chan struct{}{},
	}
	if t.log == nil {
		t.log = hclog.NewNullLogger()
	}
	if err := t.open(); err != nil {
		stop(err)
		t.close()
		return nil, err
	}
	t.log.Info("tracker started", "name", t.info.Name, "address", t.info.Address, "slots", t.info.Capacity.Slots)
	go func() {
		<-ctx.Done()
		if cause := context.Cause(ctx); !errors.Is(cause, errClosed) {
			t.err = cause
		}
		t.close()
	}()
	return t, nil
}

// Address is where other nodes reach the tracker.
func (t *Tracker) Address() string { return t.info.Address }

// Close kills the running attempts, tells the leader to count them lost, and returns Err.
func (t *Tracker) Close() error {
	t.stop(errClosed)
	<-t.done
	return t.err
}

// Done is closed once the tracker has stopped: by Close, or because the cluster will not have it.
func (t *Tracker) Done() <-chan struct{} { return t.done }

// Err says why the tracker stopped by itself. It is nil until Done.
func (t *Tracker) Err() error {
	select {
	case <-t.done:
		return t.err
	default:
		return nil
	}
}

func (t *Tracker) open() error {
	for _, step := range []func() error{t.listen, t.describe, t.openFolder, t.openShuffle, t.prepare, t.serveMetrics} {
		if err := step(); err != nil {
			return err
		}
	}
	t.serve()
	t.background(func(ctx context.Context) { t.config.Settings.Watch(ctx, t.holder, t.log) })
	t.background(t.keepHouse)
	t.connect()
	t.onClose(t.stopAttempts)
	return nil
}

func (t *Tracker) prepare() error {
	t.logs = logs.NewStore(filepath.Join(t.dir.Path, logsFolder))
	t.ledger = ledger.New(t.info)
	t.locator = locate.New(locate.Config{Holder: t.holder, Servers: t.config.Settings.Servers})
	t.onClose(t.locator.Close)
	t.link = link.New(t.locator, desk{t}, t.log)
	t.checkDisk()

	t.supervisor = supervise.New()
	t.onClose(t.supervisor.Close)
	if !t.config.Embedded {
		if err := t.supervisor.UseCgroup(); err != nil {
			t.log.Info("memory limits are enforced by sampling, not by cgroup v2", "cause", err)
		}
	}
	return nil
}

func (t *Tracker) onClose(undo func()) { t.teardown = append(t.teardown, undo) }

// background runs task until the tracker closes.
func (t *Tracker) background(task func(context.Context)) {
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		task(ctx)
	}()
	t.onClose(func() {
		cancel()
		<-ended
	})
}

func (t *Tracker) close() {
	for i := len(t.teardown) - 1; i >= 0; i-- {
		t.teardown[i]()
	}
	close(t.done)
}
