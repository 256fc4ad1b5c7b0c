package storage

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/internal/storage/paths"
)

const (
	fileMode   = 0o666
	folderMode = 0o777
)

// localFS is this machine's file tree. Each call that takes a path runs within asUser.
type localFS struct {
	asUser func(func() error) error
}

func localEntry(uri string, info fs.FileInfo) (Entry, error) {
	if !info.IsDir() && !info.Mode().IsRegular() {
		return Entry{}, fatal(0, "%s is a pipe, a socket or a device; save its content to a file", uri)
	}
	return Entry{URI: uri, Dir: info.IsDir(), Mode: info.Mode().Perm(), Size: info.Size(), ModTime: info.ModTime(), Version: localVersion(info)}, nil
}

func localVersion(info fs.FileInfo) string { return strconv.FormatInt(info.ModTime().UnixNano(), 36) }

func (l localFS) stat(_ context.Context, uri string) (Entry, error) {
	var info fs.FileInfo
	if err := l.asUser(func() (err error) { info, err = os.Stat(uri); return }); err != nil {
		return Entry{}, err
	}
	return localEntry(uri, info)
}

// openRead does not wait on a named pipe that has taken a file's place.
func (l localFS) openRead(name string) (file *os.File, err error) {
	err = l.asUser(func() error { file, err = openFile(name, os.O_RDONLY|syscall.O_NONBLOCK); return err })
	return file, err
}

func (l localFS) list(_ context.Context, dir, prefix string, keep func(string) bool) ([]Entry, error) {
	folder, err := l.openRead(dir)
	if err != nil {
		return nil, err
	}
	defer folder.Close()
	return l.children(folder, func(name string) bool { return strings.HasPrefix(name, prefix) && keep(name) })
}

func (l localFS) children(folder *os.File, keep func(string) bool) (entries []Entry, err error) {
	names, err := folder.Readdirnames(0)
	if err != nil {
		return nil, err
	}
	err = l.asUser(func() error {
		for _, name := range slices.DeleteFunc(names, func(name string) bool { return !keep(name) }) {
			uri := paths.Join(folder.Name(), name)
			info, err := os.Stat(uri)
			if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ELOOP) {
				return fatal(api.Cause_CAUSE_INPUT_MISSING, "%s is a broken link, or was just removed", uri)
			} else if err != nil {
				return err
			}
			entry, err := localEntry(uri, info)
			if err != nil {
				return err
			}
			entries = append(entries, entry)
		}
		return nil
	})
	return entries, err
}

func (l localFS) walk(ctx context.Context, dir string) ([]Entry, error) {
	return l.walkBelow(ctx, dir, nil, nil)
}

func (l localFS) walkBelow(ctx context.Context, dir string, ancestors []fs.FileInfo, files []Entry) ([]Entry, error) {
	folder, err := l.openRead(dir)
	if err != nil {
		return nil, err
	}
	info, statErr := folder.Stat()
	children, err := l.children(folder, visible)
	if err := errors.Join(statErr, err, folder.Close(), ctx.Err()); err != nil {
		return nil, err
	}
	if slices.ContainsFunc(ancestors, func(above fs.FileInfo) bool { return os.SameFile(above, info) }) {
		return nil, fatal(0, "%s links to a folder that holds it; remove the link", dir)
	}
	for _, child := range children {
		if !child.Dir {
			files = append(files, child)
		} else if files, err = l.walkBelow(ctx, child.URI, append(ancestors, info), files); err != nil {
			return nil, err
		}
		if len(files) > api.MaxSplits {
			return nil, tooManySplits()
		}
	}
	return files, nil
}

func (l localFS) open(ctx context.Context, file Entry, start, _ int64) (io.ReadCloser, error) {
	opened, err := l.openRead(file.URI)
	if err != nil {
		return nil, err
	}
	reader := &localReader{ctx: ctx, file: opened, want: file, offset: start}
	if err := reader.check(); err != nil {
		opened.Close()
		return nil, err
	}
	return reader, nil
}

// localReader hands out no byte until it has seen that the file is still the version wanted.
type localReader struct {
	ctx    context.Context
	file   *os.File
	want   Entry
	offset int64
}

func (r *localReader) Read(p []byte) (int, error) {
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	n, err := r.file.ReadAt(p, r.offset)
	r.offset += int64(n)
	if err := r.check(); err != nil {
		return 0, err
	}
	if r.offset > r.want.Size || errors.Is(err, io.EOF) && r.offset < r.want.Size {
		return 0, ErrChanged
	}
	return n, err
}

func (r *localReader) check() error {
	info, err := r.file.Stat()
	if err == nil && (!info.Mode().IsRegular() || info.Size() != r.want.Size || localVersion(info) != r.want.Version) {
		return ErrChanged
	}
	return err
}

func (r *localReader) Close() error { return r.file.Close() }

func (l localFS) createNew(name string) (file *os.File, err error) {
	err = l.asUser(func() error {
		file, err = os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, fileMode)
		return err
	})
	return file, err
}

func (l localFS) put(ctx context.Context, uri string, content io.Reader) error {
	if err := l.mkdirAll(ctx, paths.Parent(uri)); err != nil {
		return err
	}
	temporary := paths.Join(paths.Parent(uri), ".jobtracker-put-"+rand.Text())
	file, err := l.createNew(temporary)
	if err != nil {
		return fmt.Errorf("write %s: %w", uri, errors.Unwrap(err))
	}
	_, err = io.Copy(file, content)
	if err = errors.Join(err, file.Sync(), file.Close()); err == nil {
		err = l.asUser(func() error { return os.Rename(temporary, uri) })
	}
	if err != nil {
		return errors.Join(err, l.removeAll(ctx, temporary))
	}
	return l.sync(paths.Parent(uri))
}

func (l localFS) mkdirAll(_ context.Context, uri string) error {
	return l.asUser(func() error { return os.MkdirAll(uri, folderMode) })
}

func (l localFS) removeAll(_ context.Context, uri string) error {
	return l.asUser(func() error { return os.RemoveAll(uri) })
}
