package consensus

import (
	"context"

	"github.com/hashicorp/raft"
)

// steward is the leader's care of the members. An empty server at a member's address
// joins without a vote; once it has caught up, its old self is removed and it gets one.
// Each step follows from the members alone, so the next leader carries on from any of them.
func (n *Node) steward(ctx context.Context, term uint64) {
	for wait := n.config.ElectionTimeout; pause(ctx, wait, n.tend); {
		wait = n.config.ElectionTimeout
		committed := n.raft.CommitIndex()
		for _, a := range n.prober.survey(ctx, n.roster().without(n.self.id), wait) {
			var err error
			switch {
			case a.err != nil || a.Address != a.member.address:
				continue
			case !a.present() && a.empty():
				err = n.admitSuccessor(ctx, a)
			case !a.present() || a.member.voter:
				continue
			case a.LastTerm == term && a.LastIndex+maxAppendEntries >= committed:
				err = n.promote(ctx, a.member)
			}
			if err != nil {
				return
			}
			wait = n.config.ElectionTimeout / silenceSteps
		}
	}
}

func (n *Node) admitSuccessor(ctx context.Context, a answer) error {
	n.changing.Lock()
	defer n.changing.Unlock()
	if members := n.roster(); !members.has(a.member.id) || members.has(a.ID) {
		return nil
	}
	n.log.Info("an empty server answers at a member's address, and joins without a vote", "address", a.Address, "id", a.ID)
	successor := member{id: a.ID, address: a.Address}
	return n.change(ctx, func() raft.IndexFuture { return n.raft.AddNonvoter(a.ID, successor.route(), 0, 0) })
}

func (n *Node) promote(ctx context.Context, m member) error {
	n.changing.Lock()
	defer n.changing.Unlock()
	selves := n.roster().at(m.address)
	if !selves.has(m.id) {
		return nil
	}
	for _, old := range selves.without(m.id) {
		if err := n.change(ctx, func() raft.IndexFuture { return n.raft.RemoveServer(old.id, 0, 0) }); err != nil {
			return err
		}
	}
	n.log.Info("a server has caught up, and gets a vote", "address", m.address, "id", m.id)
	return n.change(ctx, func() raft.IndexFuture { return n.raft.AddVoter(m.id, m.route(), 0, 0) })
}
