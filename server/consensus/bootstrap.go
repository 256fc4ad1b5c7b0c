package consensus

import (
	"fmt"
	"slices"
	"time"
)

// founders are the servers with which this one would start a cluster: none, if it only joins.
func (n *Node) founders() []string {
	if n.config.Join || !slices.Contains(n.config.Servers, n.self.address) {
		return nil
	}
	return slices.Sorted(slices.Values(n.config.Servers))
}

// bootstrap runs until the log has an entry. When every listed server says that it is
// empty, the first of them starts the cluster. The others take its id when it calls.
func (n *Node) bootstrap() {
	began, reported := time.Now(), ""
	for wait := time.Millisecond; n.folder.empty(); wait = min(wait*5/4, n.config.ElectionTimeout/4) {
		members, obstacle := n.gatherFounders()
		if obstacle == "" {
			// A start that was cut short may have left a term, with which the library would refuse.
			err := n.folder.ballot.update(func(b *ballot) { *b = ballot{ID: b.ID, Cluster: mintID()} })
			if err == nil {
				err = await(n.life, n.raft.BootstrapCluster(members.configuration()))
			}
			if err != nil {
				_ = n.fault.raise(fmt.Errorf("start a new cluster: %w", err))
				return
			}
			n.log.Info("started a new cluster", "id", n.ClusterID(), "servers", members.addresses())
			n.watch.wake.Raise()
			return
		}
		if obstacle != reported && time.Since(began) > time.Second {
			reported = obstacle
			n.log.Info("this server is empty, and waits", "for", obstacle)
		}
		if !pause(n.life, wait, nil) {
			return
		}
	}
}

// gatherFounders returns the members of a new cluster, or what this server is waiting for.
func (n *Node) gatherFounders() (members roster, obstacle string) {
	founders := n.founders()
	if len(founders) == 0 {
		return nil, "`jobtracker cluster add " + n.self.address + "`"
	}
	for _, a := range n.survey(n.life, unknownAt(founders)) {
		switch {
		case a.err == nil && !a.empty():
			return nil, fmt.Sprintf("the leader of the cluster at %s to take it in, which needs a majority of the old servers; "+
				"a server that was never a member needs `jobtracker cluster add %s`", a.member.address, n.self.address)
		case a.err != nil:
			obstacle = fmt.Sprintf("%s, since a new cluster needs every listed server: %v", a.member.address, a.err)
		case a.Address != a.member.address || !slices.Equal(a.Founders, founders):
			obstacle = fmt.Sprintf("%s to list the same servers: it calls itself %s, and would start a cluster of %v", a.member.address, a.Address, a.Founders)
		}
		members = append(members, member{a.ID, a.member.address, true})
	}
	if obstacle == "" && founders[0] != n.self.address {
		obstacle = founders[0] + " to start the cluster"
	}
	return members, obstacle
}

// unknownAt stands for whichever servers answer at the addresses.
func unknownAt(addresses []string) (members roster) {
	for _, address := range addresses {
		members = append(members, member{address: address})
	}
	return members
}
