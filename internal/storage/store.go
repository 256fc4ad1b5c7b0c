package storage

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"strings"
	"syscall"
	"time"

	"github.com/jobtracker/jobtracker/internal/storage/paths"
)

// Store reaches every kind of storage with one user's rights. It is safe for concurrent use.
type Store struct {
	local localFS
}

// New returns a Store that makes every call on a local path within asUser, which lends it a job's rights.
// Nil leaves it the process's own.
func New(asUser func(func() error) error) *Store {
	if asUser == nil {
		asUser = func(do func() error) error { return do() }
	}
	return &Store{local: localFS{asUser}}
}

// Entry describes a file or a folder.
type Entry struct {
	URI     string
	Dir     bool
	Mode    fs.FileMode // Its permissions alone.
	Size    int64
	ModTime time.Time
	Version string // Changes when the content does.
}

// fileSystem is one kind of storage. A missing file gives fs.ErrNotExist.
type fileSystem interface {
	stat(ctx context.Context, uri string) (Entry, error)
	// list returns a folder's children whose names start with prefix and pass keep.
	list(ctx context.Context, dir, prefix string, keep func(name string) bool) ([]Entry, error)
	// walk returns the files at any depth under dir, leaving out what is hidden.
	walk(ctx context.Context, dir string) ([]Entry, error)
	// open reads that version of a file from start to its end. The caller expects to stop near stop.
	open(ctx context.Context, file Entry, start, stop int64) (io.ReadCloser, error)
	put(ctx context.Context, uri string, content io.Reader) error
	mkdirAll(ctx context.Context, uri string) error
	removeAll(ctx context.Context, uri string) error
	committer(o *Output) committer
}

func (s *Store) fileSystem(uri string) (fileSystem, error) {
	switch {
	case strings.HasPrefix(uri, "/"):
		return s.local, nil
	case strings.HasPrefix(uri, paths.S3):
		return connectS3()
	}
	return nil, fatal(0, "%q is neither an absolute path nor an s3:// URI", uri)
}

// Stat describes a file or a folder, following links.
func (s *Store) Stat(ctx context.Context, uri string) (Entry, error) {
	files, err := s.fileSystem(uri)
	if err != nil {
		return Entry{}, err
	}
	return files.stat(ctx, uri)
}

// List returns a folder's children, hidden ones too, in order of name.
func (s *Store) List(ctx context.Context, dir string) ([]Entry, error) {
	files, err := s.fileSystem(dir)
	if err != nil {
		return nil, err
	}
	entries, err := files.list(ctx, dir, "", func(string) bool { return true })
	return sorted(entries), err
}

// Open reads a file's bytes as they are stored. Reading fails with ErrChanged if the file changes meanwhile.
func (s *Store) Open(ctx context.Context, uri string) (io.ReadCloser, error) {
	files, err := s.fileSystem(uri)
	if err != nil {
		return nil, err
	}
	file, err := files.stat(ctx, uri)
	if err != nil {
		return nil, err
	}
	if file.Dir {
		return nil, fmt.Errorf("%s: %w", uri, syscall.EISDIR)
	}
	return files.open(ctx, file, 0, file.Size)
}

// Put writes a file, which appears whole or not at all. It makes missing folders, and replaces any file of that name.
func (s *Store) Put(ctx context.Context, uri string, content io.Reader) error {
	files, err := s.fileSystem(uri)
	if err != nil {
		return err
	}
	return files.put(ctx, uri, content)
}

// MkdirAll makes a folder and its parents.
func (s *Store) MkdirAll(ctx context.Context, uri string) error {
	files, err := s.fileSystem(uri)
	if err != nil {
		return err
	}
	return files.mkdirAll(ctx, uri)
}

// RemoveAll removes a file, or a folder and all that it holds.
func (s *Store) RemoveAll(ctx context.Context, uri string) error {
	files, err := s.fileSystem(uri)
	if err != nil {
		return err
	}
	return files.removeAll(ctx, uri)
}
