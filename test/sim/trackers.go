package sim

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/tracker/ledger"
)

// suspectAfter is the silence after which a tracker looks for another leader.
const suspectAfter = 3 * heartbeat

// tracker is a machine with a data folder.
type tracker struct {
	*world
	name        string
	slots       uint32
	incarnation uint64
	process     *process // nil while it is down
	cutOff      bool     // from the servers and the other trackers, but not from storage
}

// process is one incarnation of a tracker.
type process struct {
	*tracker
	ledger  *ledger.Ledger
	stream  *stream
	heard   time.Time
	told    map[api.AttemptKey]bool
	running map[api.AttemptKey]*attempt
	outputs map[api.AttemptKey]uint64 // digests of map outputs
}

func (w *world) startTrackers() {
	for i := range 1 + w.rand.IntN(4) {
		t := &tracker{world: w, name: fmt.Sprint("tracker-", i), slots: 1 + w.rand.Uint32N(3)}
		w.trackers = append(w.trackers, t)
		t.boot()
	}
}

func (t *tracker) boot() {
	if t.process != nil {
		return
	}
	t.incarnation++
	t.process = &process{
		tracker: t, told: map[api.AttemptKey]bool{}, running: map[api.AttemptKey]*attempt{}, outputs: map[api.AttemptKey]uint64{},
		ledger: ledger.New(&api.TrackerInfo{
			Name: t.name, FolderId: t.name, Address: t.name, Incarnation: t.incarnation, Capacity: &api.Resources{Slots: t.slots},
		}),
	}
	t.process.beat()
}

// crash takes the attempts and map outputs with it.
func (t *tracker) crash(downFor time.Duration) {
	if p := t.process; p != nil {
		t.note("tracker crash", t.name)
		p.drop(p.stream)
		t.process = nil
		t.after(downFor, t.boot)
	}
}

func (t *tracker) isolate(span time.Duration) {
	t.note("tracker cut off", t.name)
	t.cutOff = true
	if p := t.process; p != nil && p.stream != nil {
		p.stream.sever()
	}
	t.after(span, func() { t.cutOff = false })
}

func (p *process) alive() bool { return p.process == p }

func (p *process) beat() {
	if !p.alive() {
		return
	}
	if s := p.stream; s != nil && (p.now.Sub(p.heard) > suspectAfter || !s.reign.leads() && p.leader != nil && p.chance(0.7)) {
		p.drop(s)
	}
	if p.stream == nil {
		p.connect()
	} else {
		p.report(true)
	}
	p.after(heartbeat, p.beat)
}

// connect may well find a leader that does not know that it has been replaced.
func (p *process) connect() {
	s := pick(p.world, p.servers)
	if p.leader != nil && (s.reign == nil || s.reign.over || p.chance(0.5)) {
		s = p.leader
	}
	if !p.alive() || p.stream != nil || p.cutOff || s.reign == nil {
		return
	}
	p.stream, p.heard = &stream{world: p.world, process: p, reign: s.reign}, p.now
	p.stream.report(p.ledger.Open())
}

func (p *process) drop(s *stream) {
	if s != nil && p.stream == s {
		p.stream = nil
		s.send(&s.up, s.closeAtServer)
		p.after(p.lag(), p.connect)
	}
}

// obey is given, with a welcome, what the log had running here when it was sent.
func (p *process) obey(s *stream, orders *api.Orders, running []api.AttemptKey) {
	if p.stream != s {
		return
	}
	p.heard = p.now
	for _, id := range slices.Concat(orders.Acks, orders.Kills) {
		p.checkMayForget(id.Key())
	}
	actions, err := p.ledger.Obey(orders)
	if err != nil {
		p.note("stale orders", p.name)
		p.drop(s)
		return
	}
	for _, assignment := range orders.Launches {
		p.told[assignment.Attempt.Key()] = true
	}
	for _, key := range running {
		p.require(p.told[key], "the log has %s of job %d running on %s, which even after reconciliation has never heard of it", key, key.Job, p.name)
	}
	p.act(actions)
}

func (p *process) act(actions []ledger.Action) {
	for _, action := range actions {
		switch action.Verb {
		case ledger.Start:
			p.begin(action)
		case ledger.Stop:
			p.running[action.Assignment.Attempt.Key()].stop()
		case ledger.Purge:
			maps.DeleteFunc(p.outputs, func(key api.AttemptKey, _ uint64) bool { return key.Job == action.Job.Id.Seq })
		}
	}
	p.report(false)
}

func (p *process) report(beat bool) {
	if p.stream == nil {
		return
	}
	report := p.ledger.Report()
	if report == nil && beat {
		report = &api.Report{}
	}
	if beat && p.ledger.Welcomed() {
		for _, key := range slices.SortedFunc(maps.Keys(p.running), api.AttemptKey.Compare) {
			report.Progress = append(report.Progress, p.running[key].progress())
		}
	}
	if report != nil {
		p.stream.report(report)
	}
}

func (w *world) trackerNamed(name string) *tracker {
	return w.trackers[slices.IndexFunc(w.trackers, func(t *tracker) bool { return t.name == name })]
}
