package attempt

import (
	"context"
	"io"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/tracker/shuffle"
	"github.com/jobtracker/jobtracker/tracker/supervise"
)

// Env is what one attempt needs from its tracker. An attempt asks only for what it uses,
// so folders and log files should be made on first use. The tracker removes the folders when Run returns.
type Env interface {
	// WorkDir returns the attempt's private folder, which holds the job's shipped files and belongs to User.
	// For a map or a reduce, it holds a workspace.TmpFolder too.
	WorkDir(ctx context.Context) (string, error)
	// Start runs a program as User, under the attempt's memory limit. It may be called more than once.
	Start(supervise.Command) (*supervise.Process, error)
	// Environ is the base of a program's environment: the tracker's own without credentials,
	// then the variables that name the resources held. The caller does not change it.
	Environ() []string
	// User is the system user with whose rights the job runs and touches files, or nil for the tracker's own.
	User() *supervise.User
	// Log returns the writer of one of the attempt's logs. STDERR may drop its middle; STDOUT keeps all, or fails.
	// STDOUT is asked for only when an array task prints more than fits in its result.
	Log(api.LogStream) io.Writer
	// Shuffle returns the tracker's map outputs, and the memory in which this attempt may sort.
	Shuffle() (store *shuffle.Store, memoryBytes int64)
	// Winners returns a page of ListWinners for this attempt, retrying until a leader answers or refuses.
	Winners(ctx context.Context, kind api.TaskKind, from uint32) (*api.Winners, error)
	// Chunk returns one chunk of a blob, retrying likewise.
	Chunk(ctx context.Context, hash []byte) ([]byte, error)
}
