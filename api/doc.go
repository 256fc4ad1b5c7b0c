// Package api is the wire contract and the stored formats, in protobuf, with the ids,
// limits and errors that both ends must agree on. `make generate` rebuilds the generated files.
package api

// FormatVersion is the newest format of log entries and snapshots that this build knows.
const FormatVersion = 1

// LeaderHeader is the response header in which a follower names the leader that it passed a call to.
const LeaderHeader = "jobtracker-leader"
