package dispatch

import (
	"time"

	"github.com/jobtracker/jobtracker/api"
)

// grantsPerMessage keeps orders well within a message's limit. Further grants go ahead, in messages of their own.
const grantsPerMessage = api.MaxMessageBytes / 2 / api.MaxSpecBytes

// Session is one stream from a tracker.
type Session struct {
	leader  *Leader
	contact *contact
	wake    func()

	hello    *api.Report // until it is reconciled
	unfit    string
	up       bool // the scheduler may use it
	jobs     map[uint64]bool
	outbox   *api.Orders
	urgent   bool          // the outbox must not wait for a heartbeat
	interval time.Duration // the heartbeat that the tracker was last told
	err      error         // why it is closed
}

// Open takes the first report of a stream. Wake is called whenever Take may have something new.
func (l *Leader) Open(now time.Time, report *api.Report, wake func()) (*Session, error) {
	hello := report.GetHello()
	info := hello.GetInfo()
	if info.GetName() == "" {
		return nil, api.Refuse(api.Refusal_INVALID, "a stream must open with the tracker's name")
	}
	if hello.ClusterId != l.config.ClusterID {
		report = &api.Report{Hello: &api.Hello{Info: info, Stream: hello.Stream}, Fitness: report.Fitness}
	} else if hello.Term > l.config.Term {
		return nil, api.Refuse(api.Refusal_NOT_LEADER, "this server led term %d, and the tracker has seen term %d", l.config.Term, hello.Term)
	}
	contact, err := l.admit(now, hello)
	if err != nil {
		return nil, err
	}
	session := &Session{
		leader: l, contact: contact, wake: wake, hello: report, unfit: report.GetFitness().GetUnfit(), jobs: map[uint64]bool{},
	}
	contact.session = session
	l.queue.push(pending{command: &api.Command{Op: &api.Command_JoinTracker{JoinTracker: info}}, session: session})
	session.record(report.Results)
	return session, nil
}

// Hear takes a later report, and says whether Next may have something to do.
func (s *Session) Hear(now time.Time, report *api.Report) (news bool) {
	if s.err != nil {
		return false
	}
	l, contact := s.leader, s.contact
	contact.heard = now
	s.record(report.Results)
	if report.Goodbye {
		l.lose(now, contact, "it was stopped")
		return true
	}
	if report.Fitness != nil {
		s.unfit = report.Fitness.Unfit
	}
	if s.hello == nil && (report.Fitness != nil || !s.up) {
		s.rise(now)
		news = true
	}
	if s.up && len(report.Progress) > 0 {
		l.scheduler.Progress(now, contact.info.Name, report.Progress)
	}
	return news || len(report.Results) > 0
}

// Take returns the orders to send, or nil. With beat, a heartbeat is due. An error closes the stream.
func (s *Session) Take(beat bool) (*api.Orders, error) {
	switch {
	case s.err != nil:
		return nil, s.err
	case s.hello != nil && beat:
		return &api.Orders{Term: s.leader.config.Term}, nil
	case s.hello != nil || !s.urgent && !beat:
		return nil, nil
	}
	orders := s.later()
	if jobs := orders.Jobs; len(jobs) > grantsPerMessage {
		rest := orders
		orders = &api.Orders{Welcome: rest.Welcome, Revocations: rest.Revocations, Jobs: jobs[:grantsPerMessage]}
		rest.Welcome, rest.Revocations, rest.Jobs = nil, nil, jobs[grantsPerMessage:]
		s.wake()
	} else {
		s.outbox, s.urgent = nil, false
	}
	orders.Term = s.leader.config.Term
	if interval := s.leader.Heartbeat(); interval != s.interval {
		s.interval, orders.HeartbeatMs = interval, interval.Milliseconds()
	}
	return orders, nil
}

// Hangup says that the stream has ended. The tracker keeps its attempts for its grace period.
func (s *Session) Hangup(now time.Time) {
	s.close(now, api.Refuse(api.Refusal_TRY_LATER, "the stream was closed"))
}

func (s *Session) close(now time.Time, why error) {
	if s.err != nil {
		return
	}
	s.fall(now)
	s.err, s.outbox, s.contact.session = why, nil, nil
	s.wake()
}

func (s *Session) rise(now time.Time) {
	s.up = true
	s.leader.scheduler.TrackerUp(now, s.contact.info.Name, s.unfit)
}

func (s *Session) fall(now time.Time) {
	if s.up {
		s.up = false
		s.leader.scheduler.TrackerDown(now, s.contact.info.Name)
	}
}

// post returns orders that are sent at once.
func (s *Session) post() *api.Orders {
	if !s.urgent {
		s.urgent = true
		s.wake()
	}
	return s.later()
}

// later returns orders that go with the next ones, or with a heartbeat. Messages cost a busy leader more than commands do.
func (s *Session) later() *api.Orders {
	if s.outbox == nil {
		s.outbox = &api.Orders{}
	}
	return s.outbox
}

func (s *Session) acknowledge(id *api.AttemptID) {
	orders := s.later()
	orders.Acks = append(orders.Acks, id)
}

func (s *Session) kill(id *api.AttemptID) {
	orders := s.post()
	orders.Kills = append(orders.Kills, id)
}

func (s *Session) purge(job uint64) {
	delete(s.jobs, job)
	orders := s.later()
	orders.Purges = append(orders.Purges, job)
}

// welcomed returns the session of a tracker that is connected and reconciled, or nil.
func (l *Leader) welcomed(name string) *Session {
	if contact := l.contacts[name]; contact != nil && contact.session != nil && contact.session.hello == nil {
		return contact.session
	}
	return nil
}
