package consensus

import (
	"cmp"
	"context"
	"errors"
	"os"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"github.com/jobtracker/jobtracker/internal/auth"
)

// status is what a server says of itself to another.
type status struct {
	ID         raft.ServerID  `json:"id"`
	Address    string         `json:"address"`
	Cluster    string         `json:"cluster"`
	State      raft.RaftState `json:"state"`
	Term       uint64         `json:"term"`
	LastIndex  uint64         `json:"last_index"`
	LastTerm   uint64         `json:"last_term"`
	Applied    uint64         `json:"applied"`
	Leaderless bool           `json:"leaderless"`         // it has lost its leader, and awaits no other
	Founders   []string       `json:"founders,omitempty"` // those with which it would start a cluster
}

func (s status) empty() bool { return s.LastIndex == 0 }

// compareLogs is Raft's order of logs: the greater may lead the lesser.
func compareLogs(a, b status) int {
	return cmp.Or(cmp.Compare(a.LastTerm, b.LastTerm), cmp.Compare(a.LastIndex, b.LastIndex))
}

// answer is what came from a member's address.
type answer struct {
	member member
	status
	err error
}

// present reports whether the member itself answered.
func (a answer) present() bool { return a.err == nil && a.ID == a.member.id }

// prober asks other servers for their status, over one standing connection each.
type prober struct {
	life    context.Context
	holder  *auth.Holder
	timeout time.Duration

	mu    sync.Mutex
	lines map[string]*line
}

// line has one question in flight. All who ask meanwhile share the next, so
// each answer is newer than its question, and a frozen peer costs one connection.
type line struct {
	conn    *peerConn
	busy    bool
	waiting []question
}

type question struct {
	member member
	reply  chan<- answer // has room
}

func newProber(life context.Context, config Config) *prober {
	return &prober{life: life, holder: config.Holder, timeout: 4 * config.ElectionTimeout, lines: map[string]*line{}}
}

// ask sends one answer for each member, as they come.
func (p *prober) ask(members roster) <-chan answer {
	replies := make(chan answer, len(members))
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, m := range members {
		l := p.lines[m.address]
		if l == nil {
			l = new(line)
			p.lines[m.address] = l
		}
		l.waiting = append(l.waiting, question{m, replies})
		if !l.busy {
			l.busy = true
			go p.work(m.address, l)
		}
	}
	return replies
}

// survey returns an answer for each member, in order, waiting no longer than patience.
func (p *prober) survey(ctx context.Context, members roster, patience time.Duration) []answer {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	answers := make([]answer, len(members))
	replies := make([]<-chan answer, len(members))
	for i, m := range members {
		answers[i], replies[i] = answer{member: m, err: os.ErrDeadlineExceeded}, p.ask(roster{m})
	}
	for i, reply := range replies {
		select {
		case answers[i] = <-reply:
		case <-ctx.Done():
			if len(reply) > 0 {
				answers[i] = <-reply
			}
		}
	}
	return answers
}

func (p *prober) work(address string, l *line) {
	for {
		p.mu.Lock()
		questions := l.waiting
		l.waiting, l.busy = nil, len(questions) > 0
		p.mu.Unlock()
		if len(questions) == 0 {
			return
		}
		standing := l.conn != nil
		found, err := p.exchange(address, l)
		if err != nil && standing && !timedOut(err) {
			found, err = p.exchange(address, l) // The peer may have restarted.
		}
		for _, q := range questions {
			q.reply <- answer{q.member, found, err}
		}
	}
}

func (p *prober) exchange(address string, l *line) (found status, err error) {
	deadline := time.Now().Add(p.timeout)
	if l.conn == nil {
		ctx, cancel := context.WithDeadline(p.life, deadline)
		defer cancel()
		if l.conn, err = dialPeer(ctx, p.life, p.holder, address, protocolStatus); err != nil {
			return found, err
		}
	}
	if err = cmp.Or(l.conn.SetDeadline(deadline), writeFrame(l.conn, struct{}{})); err == nil {
		err = readFrame(l.conn, &found)
	}
	if err != nil {
		_ = l.conn.Close()
		l.conn = nil
	}
	return found, err
}

func timedOut(err error) bool {
	return errors.Is(err, os.ErrDeadlineExceeded) || errors.Is(err, context.DeadlineExceeded)
}

// serveStatus falls silent as soon as the node stops. Its connections close one by one, and a
// follower that has seen one go must not be told on another that it still has a leader.
func (n *Node) serveStatus(conn *peerConn) {
	defer conn.Close()
	for readFrame(conn, new(struct{})) == nil && n.life.Err() == nil && writeFrame(conn, n.status()) == nil {
	}
}

func (n *Node) status() status {
	last := n.folder.log.extent().last
	own := status{
		ID: n.self.id, Address: n.self.address, Cluster: n.ClusterID(),
		State: n.raft.State(), Term: n.raft.CurrentTerm(),
		LastIndex: last, LastTerm: n.folder.log.termOf(last), Applied: n.raft.AppliedIndex(),
		Leaderless: n.leaderless(),
	}
	if own.empty() {
		own.Founders = n.founders()
	}
	return own
}
