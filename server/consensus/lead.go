package consensus

import (
	"context"
	"errors"
	"time"

	"github.com/hashicorp/raft"

	"github.com/jobtracker/jobtracker/api"
)

// view is who leads, as far as this server knows.
type view struct {
	leader  member
	term    uint64
	changed chan struct{}
}

// reign is a term in which this server leads.
type reign struct {
	ctx   context.Context
	end   context.CancelCauseFunc
	term  uint64
	ready chan struct{} // closed once all earlier entries are applied
}

func errDeposed() error {
	return api.Refuse(api.Refusal_NO_LEADER, "this server does not lead any more; try again")
}

// Leader returns the leader's address, which is empty if none is known, and the term. The
// channel closes when either changes. A server is named a moment before its duties start.
func (n *Node) Leader() (address string, term uint64, changed <-chan struct{}) {
	v := n.view.Load()
	return v.leader.address, v.term, v.changed
}

func (n *Node) currentLeader() (member, uint64) {
	for {
		term := n.raft.CurrentTerm()
		if route, _ := n.raft.LeaderWithID(); term == n.raft.CurrentTerm() {
			return memberAt(route, true), term
		}
	}
}

func (n *Node) leads(term uint64) bool {
	return n.raft.State() == raft.Leader && n.raft.CurrentTerm() == term
}

func (n *Node) publishViews() {
	for n.life.Err() == nil {
		n.publish(n.currentLeader())
		select {
		case <-n.life.Done():
		case <-n.observed:
		}
	}
	n.publish(member{}, n.raft.CurrentTerm())
}

func (n *Node) publish(leader member, term uint64) {
	old := n.view.Load()
	if old.leader.id == leader.id && old.term == term {
		return
	}
	if r := n.reign.Load(); r != nil {
		r.end(errDeposed())
	}
	if leader.id == n.self.id {
		n.beginReign(term)
	}
	n.view.Store(&view{leader, term, make(chan struct{})})
	close(old.changed)
	if leader.id == "" {
		n.watch.wake.Raise()
		return
	}
	n.watch.heard(term, time.Now())
	n.watch.electionOver(term)
	n.log.Info("a leader was elected", "leader", leader.address, "term", term)
}

func (n *Node) beginReign(term uint64) {
	r := &reign{term: term, ready: make(chan struct{})}
	r.ctx, r.end = context.WithCancelCause(n.life)
	n.reign.Store(r)
	n.workers.Go(func() {
		if n.commit(r.ctx, r, func() raft.Future { return n.raft.Barrier(0) }) == nil {
			close(r.ready)
		}
	})
}

// Lead runs duties once in each term that this server leads, after all earlier entries are applied. Its
// context ends with the term, and it must return then: the next run waits for it. Lead returns at once.
func (n *Node) Lead(duties func(ctx context.Context, term uint64)) {
	n.workers.Go(func() { n.eachTerm(duties) })
}

func (n *Node) eachTerm(duties func(ctx context.Context, term uint64)) {
	var last *reign
	for n.life.Err() == nil {
		changed := n.view.Load().changed
		if r := n.reign.Load(); r != last {
			last = r
			select {
			case <-r.ready:
				duties(r.ctx, r.term)
			case <-r.ctx.Done():
			}
		}
		select {
		case <-changed:
		case <-n.life.Done():
		}
	}
}

// Propose returns once the entry is committed and applied here. It keeps the slice. An error
// means that ctx or the term has ended, and that the entry may or may not be committed later.
func (n *Node) Propose(ctx context.Context, entry []byte) error {
	return n.commit(ctx, n.reign.Load(), func() raft.Future { return n.raft.Apply(entry, 0) })
}

func (n *Node) commit(ctx context.Context, r *reign, submit func() raft.Future) error {
	if r == nil {
		return errDeposed()
	}
	for ctx.Err() == nil && r.ctx.Err() == nil && n.leads(r.term) {
		done := make(chan error, 1)
		go func() { done <- submit().Error() }()
		select {
		case err := <-done:
			if err == nil {
				return nil
			}
			if !errors.Is(err, raft.ErrLeadershipTransferInProgress) && r.ctx.Err() == nil && n.leads(r.term) {
				return err // Only a change of members can be refused by a leader.
			}
			// A transfer may fail, and then the term goes on.
			pause(r.ctx, time.Millisecond, ctx.Done())
		case <-r.ctx.Done():
			return errDeposed()
		case <-ctx.Done():
		}
	}
	if r.ctx.Err() == nil && n.leads(r.term) {
		return ctx.Err()
	}
	r.end(errDeposed())
	return errDeposed()
}

// Confirm returns nil if this server still led at some moment during the call, so the Machine then
// holds every entry that Propose has acknowledged anywhere. It costs one round trip and no write, and
// concurrent calls share theirs. The library's VerifyLeader would count answers older than the call.
func (n *Node) Confirm(ctx context.Context) error {
	r := n.reign.Load()
	if r == nil {
		return errDeposed()
	}
	select {
	case <-r.ready:
	case <-r.ctx.Done():
	case <-ctx.Done():
		return ctx.Err()
	}
	for r.ctx.Err() == nil && n.leads(r.term) {
		if n.majorityInTerm(ctx, r) {
			return nil
		}
		if pause(r.ctx, n.config.ElectionTimeout/silenceSteps, ctx.Done()); ctx.Err() != nil && r.ctx.Err() == nil {
			return ctx.Err()
		}
	}
	return errDeposed()
}

// majorityInTerm asks whether a majority has yet to see a later term, without which nobody else can have led.
func (n *Node) majorityInTerm(ctx context.Context, r *reign) bool {
	voters := n.roster().voters()
	peers := voters.without(n.self.id)
	missing := voters.majority() - (len(voters) - len(peers))
	answers := n.prober.ask(peers)
	for left := len(peers); missing > 0 && left > 0; left-- {
		select {
		case a := <-answers:
			if a.present() && a.Term == r.term && a.Cluster == n.ClusterID() {
				missing--
			}
		case <-r.ctx.Done():
			return false
		case <-ctx.Done():
			return false
		}
	}
	return missing <= 0
}
