// Package consensus replicates a log of opaque entries with hashicorp/raft, and
// applies it to a Machine.
//
// It adds to the library what a server needs around it:
//
//   - One mutual-TLS port for Raft, status probes and gRPC (port.go).
//   - An id minted in each data folder, and checked on each connection, so a wiped
//     server never answers as its old self (ballot.go, transport.go, steward.go).
//   - Elections that start as soon as a majority agrees that the leader is gone,
//     with the library's time-outs as the fallback (failover.go).
//   - A leader that writes its log while its followers write theirs (log.go).
//   - Checksums on all that is stored. A server that cannot trust or write its
//     folder stops (logcheck.go, snapshotfile.go).
//
// A folder holds:
//
//	ballot        the server's id, its cluster's id, its term and its vote
//	log.db        the entries, in bolt
//	N.snapshot    the Machine after entry N
package consensus
