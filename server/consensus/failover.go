package consensus

import (
	"cmp"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"github.com/jobtracker/jobtracker/internal/wake"
)

// silenceSteps is how many ticks make an election time-out. Silence is counted
// in ticks, so that a server that was itself paused does not blame its leader.
const silenceSteps = 10

// leaderWatch is a follower's opinion of its leader.
//
// The leader is lost when it has been silent for an election time-out, or when it
// hung up and no longer answers. Servers with no leader compare notes. Once they
// are a majority, the one with the best log campaigns, and the others wait for it.
// A false alarm on a minority therefore deposes nobody, and votes do not split.
type leaderWatch struct {
	hangUp wake.Signal // a Raft connection to this server has closed
	wake   wake.Signal // there may be no leader now

	mu            sync.Mutex
	silence       int
	goneTerm      uint64    // whose leader no longer answers
	lastWords     time.Time // until when its messages may have been under way already
	electionTerm  uint64    // of the latest election that it has heard of
	electionUntil time.Time // until when that is given to finish
	decidedTerm   uint64    // the latest whose leader it has known
}

func (w *leaderWatch) heard(term uint64, now time.Time) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.silence = 0
	if term != w.goneTerm || now.After(w.lastWords) {
		w.goneTerm = 0
	}
}

func (w *leaderWatch) tick() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.silence++; w.silence == silenceSteps {
		w.wake.Raise()
	}
}

func (w *leaderWatch) markGone(term uint64, lastWords time.Time) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.goneTerm, w.lastWords = term, lastWords
	w.wake.Raise()
}

func (w *leaderWatch) awaitElection(term uint64, patience time.Duration) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.electionTerm, w.electionUntil = max(w.electionTerm, term), time.Now().Add(patience)
}

// electionOver lets a leader that dies young be replaced at once, even if word of its election comes late.
func (w *leaderWatch) electionOver(term uint64) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.decidedTerm = term
}

func (n *Node) leaderless() bool {
	_, leader := n.raft.LeaderWithID()
	term := n.raft.CurrentTerm()
	w := &n.watch
	w.mu.Lock()
	defer w.mu.Unlock()
	if leader == n.self.id || w.electionTerm > w.decidedTerm && time.Now().Before(w.electionUntil) {
		return false
	}
	return leader == "" || w.silence >= silenceSteps || w.goneTerm == term
}

// countSilence also keeps a connection to each peer standing, so that a failover waits for no handshake.
func (n *Node) countSilence() {
	for step := 0; pause(n.life, n.config.ElectionTimeout/silenceSteps, nil); step++ {
		n.watch.tick()
		if step%(4*silenceSteps) == 0 {
			n.prober.ask(n.roster().without(n.self.id))
		}
	}
}

// checkHangUps learns within a round trip that the leader's process has died.
func (n *Node) checkHangUps() {
	for {
		select {
		case <-n.life.Done():
			return
		case <-n.watch.hangUp:
		}
		leader, term := n.currentLeader()
		if leader.id == "" || leader.id == n.self.id {
			continue
		}
		a := n.prober.survey(n.life, roster{leader}, n.config.ElectionTimeout)[0]
		if !timedOut(a.err) && (!a.present() || a.State != raft.Leader) {
			n.watch.markGone(term, time.Now().Add(n.config.ElectionTimeout/4))
		}
	}
}

// elect campaigns whenever this server is the one that should.
func (n *Node) elect() {
	const soon = 500 * time.Microsecond
	idle := n.config.ElectionTimeout / 2
	for wait := soon; ; {
		if !n.leaderless() {
			wait = soon
			if !pause(n.life, idle, n.watch.wake) {
				return
			}
			continue
		}
		if own := n.status(); n.shouldCampaign(own) {
			select {
			case n.inbox.campaigns <- own.Term:
			case <-n.life.Done():
			}
		}
		if !pause(n.life, wait, n.watch.wake) {
			return
		}
		wait = min(wait*5/4, idle)
	}
}

func (n *Node) shouldCampaign(own status) bool {
	voters := n.roster().voters()
	if own.State != raft.Follower || !voters.has(own.ID) {
		return false
	}
	lost, _ := n.currentLeader()
	peers := n.prober.survey(n.life, voters.without(own.ID).without(lost.id), n.config.ElectionTimeout/4)
	return isBestPlaced(own, peers, voters.majority())
}

// isBestPlaced reports whether a majority has no leader, and own is the first among them.
func isBestPlaced(own status, peers []answer, majority int) bool {
	agreed := 1
	for _, peer := range peers {
		if !peer.present() || peer.Cluster != own.Cluster && !peer.empty() {
			continue
		}
		if peer.Term > own.Term || peer.State == raft.Leader && peer.Term == own.Term {
			return false
		}
		if !peer.Leaderless {
			continue
		}
		// Only a follower can be made to campaign, so it wins a tie.
		if cmp.Or(compareLogs(peer.status, own), cmp.Compare(own.State, peer.State), cmp.Compare(own.ID, peer.ID)) > 0 {
			return false
		}
		agreed++
	}
	return agreed >= majority
}
