package consensus

import (
	"io"
	"time"

	"github.com/hashicorp/raft"
)

// inbox stands between the network and the library's main loop. One goroutine
// passes on all messages, so it can start an election knowing that none came between.
type inbox struct {
	node      *Node
	out       chan raft.RPC
	beats     chan raft.RPC // heartbeats that were answered already
	news      chan raft.RPC // heartbeats of another term
	campaigns chan uint64   // each with the term to be ended
}

func newInbox(n *Node) *inbox {
	return &inbox{
		node: n, out: make(chan raft.RPC),
		beats: make(chan raft.RPC, 1), news: make(chan raft.RPC), campaigns: make(chan uint64),
	}
}

func (b *inbox) run(network <-chan raft.RPC) {
	for {
		select {
		case <-b.node.life.Done():
			return
		case rpc := <-network:
			if b.screen(rpc) {
				b.pass(rpc)
			}
		case rpc := <-b.beats:
			b.pass(rpc)
		case rpc := <-b.news:
			b.pass(rpc)
		case term := <-b.campaigns:
			b.campaign(term)
		}
	}
}

func (b *inbox) pass(rpc raft.RPC) {
	select {
	case b.out <- rpc:
	case <-b.node.life.Done():
	}
}

// heartbeat answers the present leader at once, even while the main loop waits for the disk.
func (b *inbox) heartbeat(rpc raft.RPC) {
	n, request := b.node, rpc.Command.(*raft.AppendEntriesRequest)
	n.heardFromLeader(request.Term)
	if request.Term != n.raft.CurrentTerm() || n.raft.State() != raft.Follower {
		select {
		case b.news <- rpc:
		case <-n.life.Done():
		}
		return
	}
	rpc.Respond(&raft.AppendEntriesResponse{Term: request.Term, Success: true}, nil)
	select {
	case b.beats <- raft.RPC{Command: request, RespChan: make(chan raft.RPCResponse, 1)}:
	default:
	}
}

// screen notes what a message says of the leader, and reports whether the library should have it.
func (b *inbox) screen(rpc raft.RPC) bool {
	n := b.node
	switch request := rpc.Command.(type) {
	case *raft.AppendEntriesRequest:
		n.heardFromLeader(request.Term)
		b.skipCompacted(request)
	case *raft.RequestVoteRequest:
		if own := n.status(); request.Term >= own.Term && compareLogs(status{LastTerm: request.LastLogTerm, LastIndex: request.LastLogIndex}, own) >= 0 {
			n.watch.awaitElection(request.Term, n.config.ElectionTimeout)
		}
	case *raft.TimeoutNowRequest:
		n.watch.awaitElection(n.raft.CurrentTerm()+1, n.config.ElectionTimeout)
	case *raft.InstallSnapshotRequest:
		// The library would go back to an older snapshot, and then miss the entries after it.
		if request.Term == n.raft.CurrentTerm() && request.LastLogIndex <= min(n.folder.log.snapshotIndex(), n.raft.AppliedIndex()) {
			_, err := io.Copy(io.Discard, rpc.Reader)
			rpc.Respond(&raft.InstallSnapshotResponse{Term: request.Term, Success: true}, err)
			return false
		}
		n.folder.snapshots.offered.Store(request.LastLogIndex)
	}
	return true
}

// skipCompacted drops from a repeated request the entries that are in a snapshot by
// now. They are committed, so they match, but the library would refuse them as unknown.
func (b *inbox) skipCompacted(request *raft.AppendEntriesRequest) {
	log := b.node.folder.log
	// Only what this request proves to match may be taken as committed.
	request.LeaderCommitIndex = min(request.LeaderCommitIndex, request.PrevLogEntry+uint64(len(request.Entries)))
	if first := log.extent().first; first > 1 && request.PrevLogEntry < first {
		request.Entries = request.Entries[min(first-request.PrevLogEntry, uint64(len(request.Entries))):]
		request.PrevLogEntry, request.PrevLogTerm = first, log.termOf(first)
	}
}

// campaign starts an election as a transfer of leadership does. Raft's checks of terms and logs all still hold.
func (b *inbox) campaign(term uint64) {
	n := b.node
	if n.raft.State() != raft.Follower || n.raft.CurrentTerm() != term || !n.leaderless() {
		return
	}
	n.watch.awaitElection(term+1, n.config.ElectionTimeout)
	b.pass(raft.RPC{
		Command:  &raft.TimeoutNowRequest{RPCHeader: raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax}},
		RespChan: make(chan raft.RPCResponse, 1),
	})
}

func (n *Node) heardFromLeader(term uint64) {
	if term >= n.raft.CurrentTerm() {
		n.watch.heard(term, time.Now())
	}
}
