package local

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
)

// passable lets the task user of a root tracker through to its working folder. The secrets inside have modes of their own.
const passable = 0o711

// claim makes and locks a development cluster's folder. A second cluster there would take the first's nodes for its own.
func claim(dir string) (*flock.Flock, error) {
	if err := os.MkdirAll(dir, passable); err != nil {
		return nil, err
	}
	lock := flock.New(filepath.Join(dir, "dev.lock"))
	locked, err := lock.TryLock()
	if err == nil && !locked {
		err = fmt.Errorf("%s is in use by another `jobtracker dev`; stop that one, or choose another --dir", dir)
	}
	return lock, err
}

// TempDir is os.MkdirTemp for a cluster's files.
func TempDir(parent, pattern string) (string, error) {
	dir, err := os.MkdirTemp(parent, pattern)
	if err != nil {
		return "", err
	}
	return dir, os.Chmod(dir, passable)
}
