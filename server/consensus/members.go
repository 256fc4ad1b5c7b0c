package consensus

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/internal/config"
)

// Addresses lists the members, or the configured servers until there is a log. It asks nobody.
func (n *Node) Addresses() []string {
	if members := n.roster(); len(members) > 0 {
		return members.addresses()
	}
	return slices.Clone(n.config.Servers)
}

// Members asks each member how it is, waiting one election time-out at most. It needs no leader.
func (n *Node) Members(ctx context.Context) []*api.ServerStatus {
	members := n.roster()
	if len(members) == 0 {
		members = unknownAt(n.config.Servers)
	}
	answers := n.surveyFor(ctx, members, n.config.ElectionTimeout)
	statuses := make([]*api.ServerStatus, len(answers))
	var head uint64
	for _, a := range answers {
		if a.present() && a.State == raft.Leader {
			head = max(head, a.LastIndex)
		}
	}
	for i, a := range answers {
		statuses[i] = &api.ServerStatus{Id: string(a.member.id), Address: a.member.address, Voter: a.member.voter}
		if a.present() || a.err == nil && a.member.id == "" {
			s := statuses[i]
			s.Role, s.Term, s.AppliedIndex, s.Lag = roleOf(a.State), a.Term, a.Applied, head-min(head, a.LastIndex)
		}
	}
	slices.SortStableFunc(statuses, func(a, b *api.ServerStatus) int { return cmp.Compare(a.Address, b.Address) })
	return statuses
}

func roleOf(state raft.RaftState) api.ServerStatus_Role {
	switch state {
	case raft.Leader:
		return api.ServerStatus_LEADER
	case raft.Candidate:
		return api.ServerStatus_CANDIDATE
	case raft.Follower:
		return api.ServerStatus_FOLLOWER
	default:
		return api.ServerStatus_UNREACHABLE
	}
}

func (n *Node) survey(ctx context.Context, members roster) []answer {
	return n.surveyFor(ctx, members, n.prober.timeout)
}

// surveyFor answers for this server itself, first of all.
func (n *Node) surveyFor(ctx context.Context, members roster, patience time.Duration) []answer {
	var answers []answer
	others := members.where(func(m member) bool {
		own := m.id == n.self.id || m.address == n.self.address
		if own {
			answers = append(answers, answer{member: m, status: n.status()})
		}
		return !own
	})
	return append(answers, n.prober.survey(ctx, others, patience)...)
}

// change commits one change of members.
func (n *Node) change(ctx context.Context, submit func() raft.IndexFuture) error {
	return n.commit(ctx, n.reign.Load(), func() raft.Future { return submit() })
}

// Add makes the running server at address a member. It returns once that has caught up and has
// a vote, so the majority never waits for it. It also gives a member that has moved its new address.
func (n *Node) Add(ctx context.Context, address string) error {
	if err := config.CheckAddress(address); err != nil {
		return api.Refuse(api.Refusal_INVALID, "%v", err)
	}
	id, err := n.enrol(ctx, address)
	for err == nil && !n.roster().voters().has(id) {
		if !n.roster().has(id) {
			return api.Refuse(api.Refusal_CONFLICT, "%s was removed before it had caught up", address)
		}
		pause(ctx, n.config.ElectionTimeout/silenceSteps, nil)
		err = cmp.Or(ctx.Err(), n.Confirm(ctx))
	}
	if err != nil {
		return err
	}
	// The vote counts from when it is logged; wait until it is committed too.
	return n.commit(ctx, n.reign.Load(), func() raft.Future { return n.raft.Barrier(0) })
}

func (n *Node) enrol(ctx context.Context, address string) (raft.ServerID, error) {
	if err := n.Confirm(ctx); err != nil {
		return "", err
	}
	n.changing.Lock()
	defer n.changing.Unlock()
	a := n.survey(ctx, unknownAt([]string{address}))[0]
	switch {
	case a.err != nil:
		return "", api.Refuse(api.Refusal_CONFLICT, "no server answers at %s (%v); start it first", address, a.err)
	case a.Address != address:
		return "", api.Refuse(api.Refusal_CONFLICT, "the server at %s calls itself %s; add it by that address", address, a.Address)
	case !a.empty() && a.Cluster != n.ClusterID():
		return "", api.Refuse(api.Refusal_CONFLICT, "the server at %s holds the data of another cluster, %s; start it with an empty data folder", address, a.Cluster)
	}
	defer n.tend.Raise()
	newcomer := member{id: a.ID, address: address}
	if n.roster().at(address).has(a.ID) {
		return a.ID, nil
	}
	return a.ID, n.change(ctx, func() raft.IndexFuture { return n.raft.AddNonvoter(a.ID, newcomer.route(), 0, 0) })
}

// Remove takes the server at address out of the cluster, unless too few voters that answer
// would be left. Asked to remove itself, the leader hands over and refuses with NO_LEADER,
// so that the caller tries again.
func (n *Node) Remove(ctx context.Context, address string) error {
	if err := n.Confirm(ctx); err != nil {
		return err
	}
	n.changing.Lock()
	defer n.changing.Unlock()
	members := n.roster()
	leaving := members.at(address)
	if len(leaving) == 0 {
		return errNoMember(address, members)
	}
	rest := members.voters().where(func(m member) bool { return m.address != address })
	if up := countPresent(n.survey(ctx, rest)); up < rest.majority() {
		return api.Refuse(api.Refusal_CONFLICT, "removing %s would lose the majority: %d of the %d voters left answer, and %d are needed; start or add a server first",
			address, up, len(rest), rest.majority())
	}
	if leaving.has(n.self.id) {
		return cmp.Or(n.Transfer(ctx, ""), errDeposed())
	}
	for _, m := range leaving {
		if err := n.change(ctx, func() raft.IndexFuture { return n.raft.RemoveServer(m.id, 0, 0) }); err != nil {
			return err
		}
	}
	n.log.Info("removed a server", "address", address)
	return nil
}

func errNoMember(address string, members roster) error {
	return api.Refuse(api.Refusal_NOT_FOUND, "%q is not a member; the servers are %v", address, members.addresses())
}

func countPresent(answers []answer) (count int) {
	for _, a := range answers {
		if a.present() {
			count++
		}
	}
	return count
}
