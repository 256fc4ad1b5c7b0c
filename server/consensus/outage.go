package consensus

import (
	"fmt"
	"strings"
)

// outageTimeouts is how many election time-outs pass between looks at a server that has no leader.
const outageTimeouts = 5

// explainOutages logs why a server that holds data has no leader, once for each cause.
func (n *Node) explainOutages() {
	var lacked bool
	var reported string
	for pause(n.life, outageTimeouts*n.config.ElectionTimeout, nil) {
		leader, _, _ := n.Leader()
		lacks := leader == "" && !n.folder.empty()
		if !lacks {
			reported = ""
		} else if lacked {
			if cause := n.outageCause(); cause != reported && n.life.Err() == nil {
				reported = cause
				n.log.Warn("this server has no leader", "cause", cause)
			}
		}
		lacked = lacks
	}
}

func (n *Node) outageCause() string {
	members := n.roster()
	if !members.has(n.self.id) {
		return "it was removed from the cluster; stop it, and delete its data folder"
	}
	var absent []string
	for _, a := range n.survey(n.life, members.voters()) {
		switch {
		case a.err == nil && !a.empty() && a.Cluster != n.ClusterID():
			return fmt.Sprintf("%s belongs to another cluster, as after a restore or a recovery; to join that, start this server with an empty data folder", a.member.address)
		case a.present() && !a.Leaderless && a.ID != n.self.id:
			return fmt.Sprintf("%s has one, which does not call here: this server was removed, or the leader cannot reach it", a.member.address)
		case !a.present():
			absent = append(absent, a.member.address)
		}
	}
	if len(absent) == 0 {
		return "every voter answers, but no election ends; on a slow network or disk, raise election_timeout"
	}
	return fmt.Sprintf("it needs %d of the %d voters, and these are down, out of reach or wiped: %s",
		members.majority(), len(members.voters()), strings.Join(absent, ", "))
}
