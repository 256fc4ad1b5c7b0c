// Package dispatch is what a leader does in one term: it gathers commands into entries, reconciles each
// tracker's report with the log, and turns committed events into orders.
//
// It has no I/O, clock or goroutines, so the simulation drives the same code as the server. The caller must:
//   - make a Leader once all earlier entries are applied, and keep calls from overlapping;
//   - propose what Next returns, and call Applied right after the state has applied it;
//   - drop the Leader if any other entry is applied.
package dispatch

import (
	"time"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/fsm"
	"github.com/jobtracker/jobtracker/server/scheduler"
)

// commandsPerSource bounds what clients, trackers and the scheduler each put in one entry. A request waits
// for two entries at most, so this keeps it short while tasks keep the log busy.
const commandsPerSource = 1024

// Config describes a term.
type Config struct {
	ClusterID string
	Term      uint64
	Address   string
	Grace     time.Duration   // how long a tracker may be silent
	Servers   func() []string // today's members
}

// Leader is one term's memory. Nothing in it needs to survive: the next leader relearns it.
type Leader struct {
	config    Config
	state     *fsm.State
	scheduler *scheduler.Scheduler // nil until the term's first entry is applied

	requests queue // from clients, which go first
	queue    queue // from trackers, and about them
	inFlight []pending

	contacts map[string]*contact
	holders  map[uint64][]*Session // by job: whom to tell when it is over
	liveness liveness
}

// New begins a term. Each tracker's grace period starts now.
func New(state *fsm.State, config Config, now time.Time) *Leader {
	l := &Leader{
		config: config, state: state,
		contacts: map[string]*contact{}, holders: map[uint64][]*Session{},
		liveness: liveness{began: now, checked: now},
	}
	for tracker := range state.Trackers() {
		l.expect(now, tracker.Info.Name)
	}
	l.Request(&api.Command{Op: &api.Command_BeginTerm{BeginTerm: &api.BeginTerm{
		ClusterId: config.ClusterID, Term: config.Term, Leader: config.Address,
	}}}, nil)
	return l
}

// Scheduler is for its views. It is nil until the term's first entry is applied.
func (l *Leader) Scheduler() *scheduler.Scheduler { return l.scheduler }

// Request puts a command in line for the log. Done is called from Applied, unless the term ends first.
func (l *Leader) Request(command *api.Command, done func(fsm.Answer)) {
	l.requests.push(pending{command: command, done: done})
}

// Backlog is the size of the requests that wait for an entry.
func (l *Leader) Backlog() int { return l.requests.bytes }

func (l *Leader) enqueue(command *api.Command) { l.queue.push(pending{command: command}) }

// Next returns the entry to propose, or nil if there is nothing to log. Call it after
// each other call that reports news, and every few tens of milliseconds while jobs are live.
func (l *Leader) Next(now time.Time) *api.Entry {
	l.checkSilence(now)
	l.inFlight = l.requests.take(nil, api.MaxEntryBytes/2)
	l.inFlight = l.queue.take(l.inFlight, api.MaxEntryBytes)
	var planned []*api.Command
	if l.scheduler != nil {
		var recalls []scheduler.Recall
		limit := commandsPerSource
		if len(l.queue.items) > 0 {
			limit /= 2 // Results must gain on launches, or they would only wait here longer.
		}
		planned, recalls = l.scheduler.Plan(now, limit)
		for _, recall := range recalls {
			if session := l.welcomed(recall.Tracker); session != nil {
				orders := session.post()
				orders.Recalls = append(orders.Recalls, recall.Attempt.ID())
			}
		}
	}
	if len(l.inFlight)+len(planned) == 0 {
		return nil
	}
	commands := make([]*api.Command, 0, len(l.inFlight)+len(planned))
	for _, item := range l.inFlight {
		commands = append(commands, item.command)
	}
	return &api.Entry{Version: api.FormatVersion, TimeUs: now.UnixMicro(), Commands: append(commands, planned...)}
}

// Applied takes what the state made of Next's entry. Only now may trackers and clients hear of it.
func (l *Leader) Applied(now time.Time, events []*api.Event, answers []fsm.Answer) {
	if l.scheduler == nil {
		l.scheduler = scheduler.New(l.state, now)
	} else {
		l.scheduler.Observe(now, events)
	}
	for _, event := range events {
		l.announce(event)
	}
	for i, item := range l.inFlight {
		switch {
		case item.done != nil:
			item.done(answers[i])
		case item.session == nil:
		case item.command.GetJoinTracker() != nil:
			l.joined(now, item.session, answers[i].Err)
		default:
			item.session.acknowledge(item.command.GetEndAttempt().Attempt)
		}
	}
	l.inFlight = nil
}

// announce tells trackers of an event. One that is not connected learns from reconciliation.
func (l *Leader) announce(event *api.Event) {
	switch event.Type {
	case api.Event_ATTEMPT_LAUNCHED:
		if session := l.welcomed(event.Tracker); session != nil && l.state.RunsOn(event.Attempt.Key(), event.Tracker) {
			l.assign(session, event.Attempt.Key())
		}
	case api.Event_ATTEMPT_ENDED:
		if event.KillReason == api.KillReason_KILL_NONE {
			return
		}
		if session := l.welcomed(event.Tracker); session != nil {
			session.kill(event.Attempt)
		}
	case api.Event_JOB_ENDED:
		for _, session := range l.holders[event.Job] {
			session.purge(event.Job)
		}
		delete(l.holders, event.Job)
	case api.Event_TRACKER_LOST:
		l.forget(event.Tracker)
	case api.Event_CREDENTIAL_REVOKED:
		for name := range l.contacts {
			if session := l.welcomed(name); session != nil {
				session.post().Revocations = l.revocations()
			}
		}
	}
}

func (l *Leader) assign(session *Session, key api.AttemptKey) {
	job, orders := l.state.Job(key.Job), session.post()
	if l.hold(session, key.Job) {
		orders.Jobs = append(orders.Jobs, job.Grant())
	}
	assignment := job.Assignment(key)
	if key.Kind == api.TaskKind_SETUP {
		assignment.ClusterSlots = l.scheduler.Slots()
	}
	orders.Launches = append(orders.Launches, assignment)
}

// hold notes that a tracker knows a job, and reports whether that is news.
func (l *Leader) hold(session *Session, job uint64) bool {
	if session.jobs[job] {
		return false
	}
	session.jobs[job], l.holders[job] = true, append(l.holders[job], session)
	return true
}

func (l *Leader) revocations() *api.Revocations {
	return &api.Revocations{Serials: l.state.Cluster().Revoked}
}
