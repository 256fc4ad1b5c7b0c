package storage

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"syscall"

	"golang.org/x/sync/errgroup"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/internal/storage/paths"
)

const (
	writebackBytes = 4 << 20
	// cachedBytes of a part's end stay in the page cache. More would push out the map outputs that are yet to be read.
	cachedBytes   = 16 << 20
	parallelSyncs = 16
)

// localStage is an attempt's folder within the staging root.
type localStage struct {
	fs      localFS
	folder  string
	created map[string]*localPart
}

func (c localCommitter) stage(_ context.Context, attempt api.AttemptKey, _ string) (stager, error) {
	folder := c.attemptFolder(attempt)
	err := c.fs.asUser(func() error { return os.Mkdir(folder, folderMode) })
	if errors.Is(err, fs.ErrNotExist) {
		return nil, c.rootUnseen()
	}
	if errors.Is(err, fs.ErrPermission) {
		return nil, unfit("%w; every tracker must run tasks as the same user", err)
	}
	return &localStage{fs: c.fs, folder: folder, created: map[string]*localPart{}}, err
}

func (s *localStage) dir() string { return s.folder }

func (s *localStage) create(name string) (io.WriteCloser, error) {
	file, err := s.fs.createNew(paths.Join(s.folder, name))
	if err != nil {
		return nil, err
	}
	s.created[name] = &localPart{file: file}
	return s.created[name], nil
}

// finish syncs the files and the folders that lead to them all at once, so that they share a journal commit.
func (s *localStage) finish() ([]*api.StagedFile, error) {
	// Most maps stage nothing, and this is the cheapest way to see that.
	if len(s.created) == 0 && s.fs.asUser(func() error { return syscall.Rmdir(s.folder) }) == nil {
		return nil, nil
	}
	tree, err := s.fs.readStaged(s.folder)
	if err != nil {
		return nil, err
	}
	names := []string{paths.Parent(s.folder)}
	for _, folder := range tree.folders {
		names = append(names, paths.Join(s.folder, folder))
	}
	intact := 0
	for _, file := range tree.files {
		if part := s.created[string(file.Name)]; part == nil {
			names = append(names, paths.Join(s.folder, string(file.Name)))
		} else if uint64(part.written) == file.Size {
			intact++
		}
	}
	if intact != len(s.created) {
		return nil, fmt.Errorf("the program changed or removed its task's own part file in %s; give side files other names", s.folder)
	}
	var group errgroup.Group
	for _, part := range s.created {
		group.Go(func() error { return errors.Join(part.file.Sync(), part.file.Close()) })
	}
	return tree.files, errors.Join(s.fs.sync(names...), group.Wait())
}

func (s *localStage) discard() error {
	for _, part := range s.created {
		part.file.Close()
	}
	return s.fs.removeAll(context.Background(), s.folder)
}

// localPart stays open until finish, whose fsync then sees every write error.
type localPart struct {
	file             *os.File
	written, flushed int64
}

func (p *localPart) Write(data []byte) (int, error) {
	n, err := p.file.Write(data)
	if p.written += int64(n); p.written-p.flushed >= 2*writebackBytes {
		// The page still being filled is left alone: a write to it would wait for the disk.
		length := (p.written - p.flushed) / writebackBytes * writebackBytes
		startWriteback(p.file, p.flushed, length)
		if p.flushed >= cachedBytes {
			uncache(p.file, p.flushed-cachedBytes, length)
		}
		p.flushed += length
	}
	return n, err
}

func (*localPart) Close() error { return nil }

// sync makes files and folders durable, side by side.
func (l localFS) sync(names ...string) error {
	var group errgroup.Group
	group.SetLimit(parallelSyncs)
	for _, name := range names {
		group.Go(func() error {
			file, err := l.openRead(name)
			if err != nil {
				return err
			}
			defer file.Close()
			// Some network file systems cannot sync a folder, and have no need to.
			if err := file.Sync(); !errors.Is(err, syscall.EINVAL) && !errors.Is(err, errors.ErrUnsupported) {
				return err
			}
			return nil
		})
	}
	return group.Wait()
}
