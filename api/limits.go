package api

// Limits that clients, servers and trackers all hold to.
const (
	MaxTasks    = 10_000_000 // of an array
	MaxSplits   = 1_000_000
	MaxReduces  = 100_000
	MaxLiveJobs = 200_000

	// MaxEntryBytes is the size at which a log entry is closed: much larger ones cost the leadership.
	MaxEntryBytes = 512 << 10
	MaxSpecBytes  = 1 << 20
	// MaxMessageBytes bounds a gRPC message. The largest is a setup result with its splits.
	MaxMessageBytes = 256 << 20

	ChunkBytes = 256 << 10
	// MaxShippedBytes bounds a job's blobs. Larger files are named by a storage URI.
	MaxShippedBytes = 128 << 20
	// MaxStoredChunkBytes bounds all jobs' blobs, which every server holds in memory.
	MaxStoredChunkBytes = 1 << 30

	MaxCounters         = 120 // of the user's, in an attempt and in a job
	MaxCounterNameBytes = 256
	MaxURIBytes         = 8 << 10 // a job's output, and its notification URL
	MaxNameBytes        = 1024
	MaxMessageTextBytes = 4 << 10 // a failure's message, and its input
	MaxStderrTailBytes  = 4 << 10
	MaxInlineStdout     = 8 << 10
	MaxManifestBytes    = 256 << 10
	// MaxJobManifestBytes, MaxLiveSpecBytes and MaxLiveSplitBytes bound what every server holds in memory.
	MaxJobManifestBytes = 512 << 20
	MaxLiveSpecBytes    = 1 << 30
	MaxLiveSplitBytes   = 1 << 30
	MaxUnfetchable      = 10_000
)
