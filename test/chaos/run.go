package main

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/test/testbed"
	"github.com/jobtracker/jobtracker/test/testbed/partition"
)

const (
	// patience bounds each wait, so that a job that never ends fails the run.
	patience    = 90 * time.Second
	jobsAtOnce  = 3
	longestCalm = 300 * time.Millisecond
)

type plan struct {
	faults          []string
	rounds, strikes int
	grace, hold     time.Duration
	seed            uint64
	out             io.Writer
}

// arena is the cluster under test.
type arena struct {
	*testbed.Cluster
	plan
	network *partition.Network
	random  *rand.Rand // for the faults alone
	diary   *os.File
	jobs    atomic.Int64 // begun so far
	want    map[string]output
	total   tally
}

// run keeps the cluster's files if a check fails.
func (p plan) run(ctx context.Context) error {
	for _, name := range p.faults {
		if !slices.Contains(faultNames(), name) {
			return fmt.Errorf("unknown fault %q; there are %v", name, faultNames())
		}
	}
	dir, err := os.MkdirTemp("", "jobtracker-chaos-")
	if err != nil {
		return err
	}
	fmt.Fprintf(p.out, "Seed %d\n", p.seed)
	a := &arena{plan: p, network: partition.New(), random: rand.New(rand.NewPCG(p.seed, 0)), want: map[string]output{}}
	defer a.network.Close()
	if err := a.play(ctx, dir); err != nil {
		return fmt.Errorf("%w\nThe seed was %d. The nodes' logs and faults.log are in %s", err, p.seed, dir)
	}
	fmt.Fprintf(p.out, "All checks held. %s\n", &a.total)
	return os.RemoveAll(dir)
}

func (a *arena) play(ctx context.Context, dir string) (err error) {
	if a.diary, err = os.Create(filepath.Join(dir, "faults.log")); err != nil {
		return err
	}
	defer a.diary.Close()
	// Small snapshots make restarts and catching up go through them.
	settings := fmt.Sprintf("tracker_grace: %s\nsnapshot_bytes: 256KiB", a.grace)
	if a.Cluster, err = a.network.Start(testbed.Options{Dir: dir, Trackers: 3, Slots: 3, ServerSettings: settings}); err != nil {
		return err
	}
	defer a.Close()
	if err := a.rehearse(ctx); err != nil {
		return fmt.Errorf("with no fault: %w", err)
	}
	for number := 1; number <= a.rounds; number++ {
		r := a.newRound(number)
		if err := r.play(ctx); err != nil {
			return fmt.Errorf("round %d: %w", number, err)
		}
		fmt.Fprintf(a.out, "Round %d: %s\n", number, &r.tally)
		a.total.add(&r.tally)
	}
	return nil
}

func (a *arena) path(name ...string) string { return filepath.Join(a.Dir, filepath.Join(name...)) }

// round is a batch of faults, with the work that meets them.
type round struct {
	*arena
	number int
	deck   []fault
	gentle bool // no fault in the deck may cost any work
	over   atomic.Bool
	tally  tally
}

func (a *arena) newRound(number int) *round {
	r := &round{arena: a, number: number}
	var rough []fault
	for _, f := range faults {
		switch {
		case !slices.Contains(a.faults, f.name):
		case f.costsWork:
			rough = append(rough, f)
		default:
			r.deck = append(r.deck, f)
		}
	}
	if r.gentle = len(rough) == 0 || number%2 == 1 && len(r.deck) > 0; !r.gentle {
		r.deck = append(r.deck, rough...)
	}
	return r
}

func (r *round) play(ctx context.Context) error {
	witnesses, err := r.newWitnesses(ctx)
	if err != nil {
		return err
	}
	group, during := errgroup.WithContext(ctx)
	group.Go(func() error {
		defer r.over.Store(true)
		return r.strikeAll(during)
	})
	witnesses.start(during, group)
	ended := make([][]*job, jobsAtOnce)
	for i := range ended {
		group.Go(func() error {
			for !r.over.Load() {
				j, err := r.runJob(during, workloads[r.jobs.Load()%int64(len(workloads))])
				if ended[i] = append(ended[i], j); err != nil {
					return err
				}
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	// Jobs are judged last, so that a late write or a forgotten result shows.
	for _, j := range slices.Concat(ended...) {
		if err := r.judge(ctx, j); err != nil {
			return fmt.Errorf("%s (%s, in %s): %w", j.status.Id.Name(), j.name, j.dir, err)
		}
	}
	return witnesses.check(ctx)
}

// strikeAll deals the deck in a new order each time through, so that even a short round meets many kinds.
func (r *round) strikeAll(ctx context.Context) error {
	for i := range r.strikes {
		if i%len(r.deck) == 0 {
			r.random.Shuffle(len(r.deck), func(a, b int) { r.deck[a], r.deck[b] = r.deck[b], r.deck[a] })
		}
		f := r.deck[i%len(r.deck)]
		if err := r.strike(ctx, f); err != nil {
			return fmt.Errorf("%s: %w", f.name, err)
		}
		r.tally.count(faultsDealt, 1)
	}
	return nil
}

func (r *round) strike(ctx context.Context, f fault) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	time.Sleep(r.upTo(longestCalm))
	before, err := r.Await(ctx, func(view *api.Cluster) bool { return view.Leader != "" })
	if err != nil {
		return err
	}
	leader := r.Node(before.Leader)
	followers := slices.DeleteFunc(slices.Clone(r.Servers), func(n *testbed.Node) bool { return n == leader })
	s := scene{r.arena, ctx, leader, followers[r.random.IntN(len(followers))], r.Trackers[r.random.IntN(len(r.Trackers))], r.upTo(r.hold)}
	r.note("%s: leader %s, follower %s, %s, for %s", f.name, s.leader.Name, s.follower.Name, s.tracker.Name, s.lasting)
	if err := f.strike(s); err != nil {
		return err
	}
	r.network.Heal()
	r.note("healed")
	if err := r.Crashed(); err != nil {
		return err
	}
	return r.Start()
}

func (a *arena) upTo(limit time.Duration) time.Duration {
	return time.Duration(a.random.Int64N(int64(limit) + 1))
}

func (a *arena) note(format string, args ...any) {
	fmt.Fprintln(a.diary, time.Now().Format("15:04:05.000"), fmt.Sprintf(format, args...))
}
