package storage

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"sync"

	"google.golang.org/protobuf/proto"

	"github.com/jobtracker/jobtracker/api"
)

// Stage is where one attempt writes. Nothing in it is seen until a commit names the attempt.
// The attempt ends it with Finish or, on any failure, that of Finish included, with Discard.
type Stage struct {
	stager stager
	parts  []*partWriter
}

// stager is a Stage on one kind of storage.
type stager interface {
	dir() string
	create(name string) (io.WriteCloser, error)
	// finish makes all that was written durable, side files too.
	finish() ([]*api.StagedFile, error)
	discard() error
}

// Stage makes an attempt's staging folder. If the output is not a local folder, side files wait in
// scratch, a new local folder that Stage makes; with no scratch there can be none.
func (o *Output) Stage(ctx context.Context, attempt api.AttemptKey, scratch string) (*Stage, error) {
	c, err := o.committer()
	if err != nil {
		return nil, err
	}
	stager, err := c.stage(ctx, attempt, scratch)
	if err != nil {
		return nil, err
	}
	return &Stage{stager: stager}, nil
}

// Dir returns the local folder in which the attempt's program may leave side files.
func (s *Stage) Dir() string { return s.stager.dir() }

// Create adds a file, with the codec's suffix after its name. The writer is buffered; close it before Finish.
func (s *Stage) Create(name string, codec api.Codec) (io.WriteCloser, error) {
	if codec < 0 || int(codec) >= len(codecs) {
		return nil, fatal(0, "unknown output codec %d", codec)
	}
	name += codecs[codec].suffix
	if err := checkStagedName(name); err != nil {
		return nil, err
	}
	file, err := s.stager.create(name)
	if err != nil {
		return nil, err
	}
	part := &partWriter{name: name, file: file, buffer: writeBuffers.Get().(*bufio.Writer)}
	part.buffer.Reset(file)
	if part.encoder, err = codecs[codec].writer(part.buffer); err != nil {
		return nil, err
	}
	s.parts = append(s.parts, part)
	return part, nil
}

// Finish makes the staged files durable and returns their manifest, which is empty if there are none.
// It fails if any write did, so that a short file is never committed.
func (s *Stage) Finish() ([]byte, error) {
	for _, part := range s.parts {
		if err := part.Close(); err != nil {
			return nil, err
		}
	}
	files, err := s.stager.finish()
	if err != nil || len(files) == 0 {
		return nil, err
	}
	manifest, err := proto.Marshal(&api.Manifest{Files: files})
	if err == nil && len(manifest) > api.MaxManifestBytes {
		return nil, tooManySideFiles()
	}
	return manifest, err
}

// Discard removes all that the attempt staged.
func (s *Stage) Discard() error { return s.stager.discard() }

func tooManySideFiles() error {
	return fatal(0, "the list of one task's side files is past the limit of %d KiB; write fewer, or pack them in an archive", api.MaxManifestBytes>>10)
}

var writeBuffers = sync.Pool{New: func() any { return bufio.NewWriterSize(nil, bufferBytes) }}

// partWriter compresses and buffers a file, and remembers its first error.
type partWriter struct {
	name    string
	encoder io.WriteCloser
	buffer  *bufio.Writer // Nil once closed.
	file    io.WriteCloser
	err     error
}

func (w *partWriter) Write(p []byte) (int, error) {
	if w.buffer == nil {
		w.fail(fs.ErrClosed)
	}
	if w.err != nil {
		return 0, w.err
	}
	n, err := w.encoder.Write(p)
	w.fail(err)
	return n, w.err
}

func (w *partWriter) Close() error {
	if w.buffer != nil {
		w.fail(w.encoder.Close())
		w.fail(w.buffer.Flush())
		w.fail(w.file.Close())
		w.buffer.Reset(nil)
		writeBuffers.Put(w.buffer)
		w.buffer = nil
	}
	return w.err
}

func (w *partWriter) fail(err error) {
	if err != nil && w.err == nil {
		w.err = fmt.Errorf("write output %s: %w", w.name, err)
	}
}

// stagedTree is what an attempt left in a local folder.
type stagedTree struct {
	files   []*api.StagedFile
	folders []string // Relative names, the top one as ".".
	bytes   int
}

func (l localFS) readStaged(dir string) (*stagedTree, error) {
	tree := new(stagedTree)
	return tree, l.asUser(func() error { return tree.read(dir, ".") })
}

func (t *stagedTree) read(top, folder string) error {
	t.folders = append(t.folders, folder)
	children, err := os.ReadDir(path.Join(top, folder))
	for _, child := range children {
		if err == nil {
			err = t.add(top, path.Join(folder, child.Name()), child)
		}
	}
	return err
}

func (t *stagedTree) add(top, name string, entry fs.DirEntry) error {
	if t.bytes += len(name); t.bytes > api.MaxManifestBytes {
		return tooManySideFiles()
	}
	if entry.IsDir() {
		return t.read(top, name)
	}
	info, err := entry.Info()
	if err := errors.Join(err, checkStagedName(name)); err != nil {
		return err
	}
	if !info.Mode().IsRegular() {
		return fatal(0, "side file %q is a link, a pipe or a device; only files and folders are committed", name)
	}
	t.files = append(t.files, &api.StagedFile{Name: []byte(name), Size: uint64(info.Size())})
	return nil
}
