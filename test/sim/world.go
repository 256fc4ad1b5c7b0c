// Package sim runs the real state machine, scheduler, dispatch and tracker ledger on a virtual clock and
// network, all from one seed. It stands in only for Raft (servers.go), gRPC (streams.go), and the
// users' programs and storage (attempts.go). promises.go says what must hold.
package sim

import (
	"container/heap"
	"fmt"
	"io"
	"math/rand/v2"
	"runtime/debug"
	"time"
)

const (
	grace = 2 * time.Second
	// stormTime is how long jobs and faults keep coming.
	stormTime = 3 * time.Second
	// patience is how long the jobs then have to end. Nothing in a world takes a tenth of it, and it is far below any task time-out.
	patience = 120 * time.Second
)

// Weather is the set of faults that a seed meets.
type Weather int

const (
	// Failovers harms only servers and streams, so no work may be lost or repeated.
	Failovers Weather = iota
	// Everything adds lost and restarted trackers, failing and slow tasks, damaged map output, and kills.
	Everything
)

// Tally counts what happened, to show that the seeds reach the hard cases.
type Tally map[string]int

type world struct {
	rand    *rand.Rand
	weather Weather
	stormy  bool
	trace   io.Writer
	tally   Tally

	start, now time.Time
	agenda     agenda
	planned    uint64

	log      []committed
	term     uint64
	servers  []*server
	leader   *server // the one whose entries commit
	trackers []*tracker
	jobs     []*job // as submitted
	bySeq    map[uint64]*job
	requests int // that have no answer yet
}

// violation is a broken promise.
type violation string

func (w *world) require(holds bool, format string, args ...any) {
	if !holds {
		panic(violation(fmt.Sprintf(format, args...)))
	}
}

func (w *world) note(what string, details ...any) {
	w.tally[what]++
	if w.trace != nil {
		fmt.Fprintln(w.trace, append([]any{w.now.Sub(w.start), what}, details...)...)
	}
}

// Run plays one seed, and adds to tally. With a trace, it writes there what happens.
func Run(seed uint64, tally Tally, trace io.Writer) (err error) {
	start := time.Date(2027, 1, 2, 15, 30, 0, 0, time.UTC)
	w := &world{
		rand: rand.New(rand.NewPCG(seed, 0)), stormy: true, trace: trace, tally: tally, start: start, now: start, bySeq: map[uint64]*job{},
	}
	if seed%4 != 0 {
		w.weather = Everything
	}
	defer func() {
		switch failure := recover().(type) {
		case nil:
		case violation:
			err = fmt.Errorf("seed %d, at %s: %s", seed, w.now.Sub(start), failure)
		default:
			err = fmt.Errorf("seed %d, at %s: panic: %v\n%s", seed, w.now.Sub(start), failure, debug.Stack())
		}
	}()
	w.startServers()
	w.startTrackers()
	w.startClients()
	w.startFaults()
	w.runFor(stormTime)
	w.calm()
	for w.unfinished() != "" {
		w.require(w.now.Sub(start) < patience, "long after the last fault, %s", w.unfinished())
		w.runFor(100 * time.Millisecond)
	}
	w.checkEnd()
	return nil
}

func (w *world) runFor(span time.Duration) {
	end := w.now.Add(span)
	for len(w.agenda) > 0 && !w.agenda[0].at.After(end) {
		next := heap.Pop(&w.agenda).(step)
		w.now = next.at
		next.do()
	}
	w.now = end
}

func (w *world) after(delay time.Duration, do func()) {
	w.planned++
	heap.Push(&w.agenda, step{w.now.Add(delay), w.planned, do})
}

func (w *world) chance(p float64) bool { return w.rand.Float64() < p }

// harm is a chance of trouble that only the worse weather brings.
func (w *world) harm(p float64) bool { return w.stormy && w.weather == Everything && w.chance(p) }

func (w *world) upTo(limit time.Duration) time.Duration {
	return time.Duration(w.rand.Int64N(int64(limit))) + 1
}

// lag is the time that a message or a commit takes. Some are very late.
func (w *world) lag() time.Duration {
	if w.stormy && w.chance(0.03) {
		return w.upTo(80 * time.Millisecond)
	}
	return w.upTo(4 * time.Millisecond)
}

func pick[T any](w *world, from []T) T { return from[w.rand.IntN(len(from))] }

type step struct {
	at    time.Time
	order uint64
	do    func()
}

type agenda []step

func (a agenda) Len() int      { return len(a) }
func (a agenda) Swap(i, j int) { a[i], a[j] = a[j], a[i] }
func (a *agenda) Push(s any)   { *a = append(*a, s.(step)) }

func (a agenda) Less(i, j int) bool {
	if order := a[i].at.Compare(a[j].at); order != 0 {
		return order < 0
	}
	return a[i].order < a[j].order
}

func (a *agenda) Pop() any {
	last := (*a)[len(*a)-1]
	*a = (*a)[:len(*a)-1]
	return last
}
