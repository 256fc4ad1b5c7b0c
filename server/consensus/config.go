package consensus

import (
	"errors"
	"io"
	"math"
	"net"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"github.com/jobtracker/jobtracker/internal/auth"
)

// ErrDamaged means that a data folder or a backup does not hold what was written to it.
var ErrDamaged = errors.New("damaged")

// Config describes one server. Restore and Recover ignore Listener.
type Config struct {
	Dir      string       // for this package alone, in a folder that the caller has locked; made if need be
	Address  string       // HOST:PORT, as others reach it
	Servers  []string     // those of a new cluster; once there is a log, it names the members
	Listener net.Listener // plain TCP; closed by Close, and by an Open that fails
	Holder   *auth.Holder
	Logger   hclog.Logger

	ElectionTimeout time.Duration // how long a leader may be silent
	SnapshotBytes   int64         // how much is logged between snapshots, at least

	Join       bool          // never start a cluster: wait to be added to one
	Embedded   bool          // never fsync: the folder does not outlive the process
	FsyncDelay time.Duration // added to each fsync, to imitate a slow disk

	onSync func(path string) error // see disk
}

// Machine is the replicated state. Its methods are called from one goroutine at a time.
type Machine interface {
	// Apply takes a committed entry, which it may keep but not change. Indexes rise, with gaps.
	Apply(index uint64, entry []byte)
	// Snapshot must be quick, since Apply waits for it.
	Snapshot() (Snapshot, error)
	// Restore replaces all state with what a Snapshot persisted. The bytes have passed their checksum.
	Restore(io.Reader) error
}

// Snapshot is a Machine at one moment. Its methods run beside Apply.
type Snapshot interface {
	Persist(io.Writer) error
	Release()
}

// maxAppendEntries bounds a message to 16 MiB, given entries of 512 KiB.
const maxAppendEntries = 32

func (c Config) raft(id raft.ServerID) *raft.Config {
	// The library's timers only back up failover.go, so they must not fire first.
	fallback := 2 * c.ElectionTimeout
	return &raft.Config{
		ProtocolVersion:    raft.ProtocolVersionMax,
		LocalID:            id,
		Logger:             libraryLogger(c.Logger),
		NoLegacyTelemetry:  true,
		HeartbeatTimeout:   fallback,
		ElectionTimeout:    fallback,
		LeaderLeaseTimeout: fallback,
		CommitTimeout:      c.ElectionTimeout / 4,
		MaxAppendEntries:   maxAppendEntries,
		// The log decides when to take a snapshot and how much to keep, by bytes.
		SnapshotInterval:  time.Hour,
		SnapshotThreshold: math.MaxUint64,
		TrailingLogs:      0,
	}
}

// libraryLogger shows the library's lines only when debugging: it reports each
// retry as an error, and this package says once what an operator needs to know.
func libraryLogger(log hclog.Logger) hclog.Logger {
	if log.IsDebug() {
		return log.Named("raft")
	}
	return hclog.NewNullLogger()
}
