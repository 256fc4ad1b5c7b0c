package sim

import (
	"time"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/server/dispatch"
)

const heartbeat = 100 * time.Millisecond

// stream joins a tracker's process to a reign. Messages keep their order, but may be late or
// repeated, and a broken direction loses all that follows. Each end learns of a break in its own time.
type stream struct {
	*world
	process *process
	reign   *reign
	session *dispatch.Session

	up, down     direction
	serverClosed bool
	flushDue     bool
}

type direction struct {
	last   time.Time // when the latest message arrives
	broken bool
}

func (s *stream) send(d *direction, deliver func()) {
	if arrival := s.now.Add(s.lag()); arrival.After(d.last) {
		d.last = arrival
	}
	s.after(d.last.Sub(s.now), func() {
		if d.broken {
			return
		}
		deliver()
		if s.stormy && s.chance(0.02) {
			s.note("repeated message")
			deliver()
		}
	})
}

func (s *stream) report(report *api.Report) {
	s.send(&s.up, func() {
		switch {
		case s.serverClosed:
		case s.reign.over:
			s.closeAtServer()
		case s.session != nil:
			s.session.Hear(s.now, report)
			s.reign.pump()
		default:
			s.open(report)
		}
	})
}

func (s *stream) open(hello *api.Report) {
	var err error
	if s.session, err = s.reign.dispatch.Open(s.now, hello, s.wake); err != nil {
		s.note("stream refused", s.process.name, err)
		s.closeAtServer()
		return
	}
	s.reign.streams = append(s.reign.streams, s)
	s.reign.pump()
	s.beat()
}

func (s *stream) wake() {
	if !s.flushDue {
		s.flushDue = true
		s.after(s.lag()/4, func() {
			s.flushDue = false
			s.flush(false)
		})
	}
}

func (s *stream) beat() {
	if !s.serverClosed {
		s.after(heartbeat, func() {
			s.flush(true)
			s.beat()
		})
	}
}

func (s *stream) flush(beat bool) {
	if s.serverClosed {
		return
	}
	orders, err := s.session.Take(beat)
	if err != nil {
		s.closeAtServer()
	} else if orders != nil {
		var running []api.AttemptKey
		if orders.Welcome != nil {
			running = s.reign.state.RunningOn(s.process.name)
		}
		s.send(&s.down, func() { s.process.obey(s, orders, running) })
	}
}

func (s *stream) closeAtServer() {
	if s.serverClosed {
		return
	}
	s.serverClosed = true
	if s.session != nil && !s.reign.over {
		s.session.Hangup(s.now)
	}
	s.send(&s.down, func() { s.process.drop(s) })
}

// sever breaks one direction or both. Neither end is told.
func (s *stream) sever() {
	way := s.rand.IntN(3)
	s.up.broken, s.down.broken = s.up.broken || way != 0, s.down.broken || way != 1
	s.note("stream broken", s.process.name)
	s.after(s.upTo(200*time.Millisecond), func() { s.process.drop(s) })
	s.after(s.upTo(2*grace), s.closeAtServer)
}
