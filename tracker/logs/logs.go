// Package logs keeps what attempts print, in bounded space, and lets it be followed.
//
//	JOB-UID/m_000003_0.stderr        the first HeadBytes
//	JOB-UID/m_000003_0.stderr.tail   if there was more: the offset of what follows, in 8 bytes, and the last TailBytes
//	JOB-UID/m_000003_0.stdout        all of it
//
// An attempt that prints nothing has no file.
package logs

import (
	"fmt"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/jobtracker/jobtracker/api"
)

// The limits of one attempt's logs.
const (
	HeadBytes      = 4 << 20
	TailBytes      = 1 << 20
	MaxStdoutBytes = 4 << 30
)

const tailSuffix = ".tail"

// ErrTooLong fails an attempt whose stdout cannot be kept whole.
var ErrTooLong = fmt.Errorf("the task printed more than %s; give the job an output folder", humanize.IBytes(MaxStdoutBytes))

// ID names an attempt across clusters.
type ID struct {
	JobUID  string
	Attempt api.AttemptKey
}

// Store is a tracker's logs. It is safe for concurrent use.
type Store struct {
	dir     string
	created time.Time

	mu     sync.Mutex
	live   map[ID]*Attempt
	kept   shelf
	aside  shelf           // Past the limit of bytes, but unread.
	unread map[string]bool // Stdouts, by name.
}

// NewStore does no I/O. Call Adopt for the logs of earlier processes.
func NewStore(dir string) *Store {
	return &Store{dir: dir, created: time.Now(), live: map[ID]*Attempt{}, unread: map[string]bool{}}
}

// Attempt is the logs of a running attempt.
type Attempt struct {
	store *Store
	id    ID

	mu      sync.Mutex
	streams [2]stream     // By api.LogStream.
	changed chan struct{} // Made when someone waits.
	ended   bool
}

// Begin opens an attempt's logs for writing and following, until End.
func (s *Store) Begin(id ID) *Attempt {
	a := &Attempt{store: s, id: id}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.live[id] = a
	return a
}

// Writer returns one of the logs. Writes to STDERR never fail: a log is not worth a task.
func (a *Attempt) Writer(which api.LogStream) io.Writer { return writer{a, which} }

// End puts the rest on disk, and ends those who follow.
func (a *Attempt) End() {
	a.mu.Lock()
	for which := range a.streams {
		a.finish(api.LogStream(which))
	}
	a.ended = true
	a.announce()
	a.mu.Unlock()

	a.store.mu.Lock()
	defer a.store.mu.Unlock()
	delete(a.store.live, a.id)
}

func (a *Attempt) announce() {
	if a.changed != nil {
		close(a.changed)
		a.changed = nil
	}
}

// name is relative to the store. Escaping and the prefix keep any uid inside it.
func (id ID) name(which api.LogStream) string {
	return filepath.Join("job-"+url.PathEscape(id.JobUID), id.Attempt.String()+"."+strings.ToLower(which.String()))
}

// create holds the lock that keeps Trim from removing the folder in between.
func (s *Store) create(name string) (*os.File, error) {
	path := filepath.Join(s.dir, name)
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	return os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
}
