// Package datadir creates, locks and recognises the data folder of a node.
package datadir

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"
)

// Kind says which sort of node owns a folder.
type Kind string

// The kinds of folder.
const (
	Server  Kind = "server"
	Tracker Kind = "tracker"
)

// Reasons for which a folder is refused.
var (
	ErrInUse   = errors.New("in use by another process")
	ErrKind    = errors.New("belongs to something else")
	ErrVersion = errors.New("has another format version")
)

const (
	lockFile     = "LOCK"
	formatFile   = "FORMAT"
	formatLayout = "jobtracker %s %d\n"
)

// Dir is a locked data folder.
type Dir struct {
	Path string // absolute
	lock *flock.Flock
}

// Open creates the folder if need be (mode 0700), and locks it until Close or the
// process's end. It refuses a folder of another kind or format version.
func Open(path string, kind Kind, version int) (*Dir, error) {
	if path == "" {
		return nil, errors.New("no data folder was named")
	}
	dir, err := open(path, kind, version)
	if err != nil {
		return nil, fmt.Errorf("data folder %s: %w", path, err)
	}
	return dir, nil
}

func open(path string, kind Kind, version int) (*Dir, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(path, 0o700); err != nil {
		return nil, err
	}
	dir := &Dir{Path: path, lock: flock.New(filepath.Join(path, lockFile))}
	if locked, err := dir.lock.TryLock(); err != nil {
		return nil, err
	} else if !locked {
		return nil, fmt.Errorf("%w; stop that process, or give each node a folder of its own", ErrInUse)
	}
	if err := dir.claim(kind, version); err != nil {
		return nil, errors.Join(err, dir.Close())
	}
	return dir, nil
}

func (d *Dir) claim(kind Kind, version int) error {
	path := filepath.Join(d.Path, formatFile)
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		if err := WriteFile(path, fmt.Appendf(nil, formatLayout, kind, version)); err != nil {
			return err
		}
		return Sync(filepath.Dir(d.Path))
	} else if err != nil {
		return err
	}
	var foundKind Kind
	var foundVersion int
	if _, err := fmt.Fscanf(strings.NewReader(string(text)), formatLayout, &foundKind, &foundVersion); err != nil {
		return fmt.Errorf("%w: its %s file is damaged, or not jobtracker's", ErrKind, formatFile)
	}
	if foundKind != kind {
		return fmt.Errorf("%w: it is a %s's, not a %s's; give each node a folder of its own", ErrKind, foundKind, kind)
	}
	if foundVersion != version {
		return fmt.Errorf("%w: it is %d, but this jobtracker reads %d; run the release that wrote it", ErrVersion, foundVersion, version)
	}
	return nil
}

// Close releases the lock.
func (d *Dir) Close() error { return d.lock.Close() }
