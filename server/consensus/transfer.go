package consensus

import (
	"context"
	"errors"

	"github.com/hashicorp/raft"

	"github.com/jobtracker/jobtracker/api"
)

// Transfer hands leadership to the voter at address or, if that is empty, to the first
// that answers and is up to date. Success ends the term, so ctx should not be the term's.
func (n *Node) Transfer(ctx context.Context, address string) error {
	term := n.raft.CurrentTerm()
	if !n.leads(term) {
		return errDeposed()
	}
	if address == n.self.address {
		return n.Confirm(ctx)
	}
	heir, err := n.chooseHeir(ctx, address)
	if err != nil {
		return err
	}
	err = await(n.life, n.raft.LeadershipTransferToServer(heir.id, heir.route()))
	if errors.Is(err, raft.ErrNotLeader) {
		return errDeposed()
	} else if err != nil {
		return api.Refuse(api.Refusal_CONFLICT, "%s did not take over (%v); try again", heir.address, err)
	}
	// The heir may need this server's vote and its log to commit its first entry.
	ctx, cancel := context.WithTimeout(ctx, n.prober.timeout)
	defer cancel()
	for {
		leader, now, changed := n.Leader()
		if leader != "" && now > term {
			if address != "" && leader != address {
				return errDeposed()
			}
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return errDeposed()
		}
	}
}

func (n *Node) chooseHeir(ctx context.Context, address string) (member, error) {
	members := n.roster()
	heirs, who := members.voters().without(n.self.id), "no other server"
	if address != "" {
		if len(members.at(address)) == 0 {
			return member{}, errNoMember(address, members)
		}
		heirs, who = heirs.at(address), "no server at "+address
	}
	committed := n.raft.CommitIndex()
	answers := n.prober.ask(heirs)
	var best answer
	for range heirs {
		select {
		case a := <-answers:
			if a.present() && a.LastIndex >= committed {
				return a.member, nil
			} else if a.present() && a.LastIndex >= best.LastIndex {
				best = a
			}
		case <-ctx.Done():
			return member{}, ctx.Err()
		}
	}
	if best.member.id == "" {
		return member{}, api.Refuse(api.Refusal_CONFLICT, "%s both answers and has a vote, so the leader stays; `jobtracker cluster status` shows them", who)
	}
	return best.member, nil
}
