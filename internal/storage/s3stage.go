package storage

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"sync"
	"unicode/utf8"

	"golang.org/x/sync/errgroup"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/internal/storage/objects"
	"github.com/jobtracker/jobtracker/internal/storage/paths"
)

// parallelSideFiles bounds the memory that their parts take.
const parallelSideFiles = 4

// s3Stage is an attempt's pending uploads. An attempt that stages nothing makes no request.
type s3Stage struct {
	s3Committer
	ctx     context.Context
	stop    context.CancelFunc
	folder  string // Of its records.
	scratch string

	mu      sync.Mutex
	began   bool
	writers map[string]*objects.Writer
}

func (c s3Committer) stage(ctx context.Context, attempt api.AttemptKey, scratch string) (stager, error) {
	if scratch != "" {
		if err := c.store.local.mkdirAll(ctx, scratch); err != nil {
			return nil, err
		}
	}
	ctx, stop := context.WithCancel(ctx)
	return &s3Stage{s3Committer: c, ctx: ctx, stop: stop, folder: c.attemptFolder(attempt), scratch: scratch, writers: map[string]*objects.Writer{}}, nil
}

// recordOf is of one length, however long the file's name.
func recordOf(folder, name string) string {
	return paths.Join(folder, fmt.Sprintf("%.16x", sha256.Sum256([]byte(name))))
}

// begin starts the upload of a file of the output, and records it in folder before it has any part.
func (c s3Committer) begin(ctx context.Context, folder, name string) (*objects.Writer, error) {
	// To give up between the two requests would leave an upload that nobody knows of.
	steady, cancel := tidying(ctx)
	defer cancel()
	upload, err := c.client.Begin(steady, paths.Join(c.uri, name), c.uid)
	if err != nil {
		return nil, err
	}
	writer := c.client.Fill(ctx, upload)
	if err := c.putManifest(steady, recordOf(folder, name), &api.Manifest{Files: []*api.StagedFile{stagedUpload(name, writer)}}); err != nil {
		_ = c.client.Cancel(steady, upload) // It has no part, so it costs nothing if it stays.
		return nil, err
	}
	return writer, nil
}

func stagedUpload(name string, w *objects.Writer) *api.StagedFile {
	return &api.StagedFile{Name: []byte(name), Size: uint64(w.Size), Upload: w.ID, Parts: w.Parts}
}

func (s *s3Stage) dir() string { return s.scratch }

func (s *s3Stage) create(name string) (io.WriteCloser, error) {
	if err := s.reserve(name); err != nil {
		return nil, err
	}
	writer, err := s.begin(s.ctx, s.folder, name)
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	s.writers[name] = writer
	s.mu.Unlock()
	_, err = s.openRoot(s.ctx)
	return writer, err
}

func (s *s3Stage) reserve(name string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, taken := s.writers[name]; taken {
		return fmt.Errorf("the program wrote a side file %q, which is its task's own part file; give it another name", name)
	}
	if !utf8.ValidString(name) {
		return fatal(0, "side file %q cannot go to S3, since its name is not UTF-8", name)
	}
	s.began = true
	return nil
}

func (s *s3Stage) finish() ([]*api.StagedFile, error) {
	defer s.stop()
	if err := s.uploadSideFiles(); err != nil {
		return nil, err
	}
	var files []*api.StagedFile
	for name, writer := range s.writers {
		files = append(files, stagedUpload(name, writer))
	}
	return files, nil
}

func (s *s3Stage) uploadSideFiles() error {
	if s.scratch == "" {
		return nil
	}
	tree, err := s.store.local.readStaged(s.scratch)
	if err != nil {
		return err
	}
	var group errgroup.Group
	group.SetLimit(parallelSideFiles)
	for _, file := range tree.files {
		group.Go(func() error { return s.uploadSideFile(string(file.Name)) })
	}
	return group.Wait()
}

func (s *s3Stage) uploadSideFile(name string) error {
	file, err := s.store.local.openRead(paths.Join(s.scratch, name))
	if err != nil {
		return err
	}
	defer file.Close()
	writer, err := s.create(name)
	if err != nil {
		return err
	}
	if _, err := io.Copy(writer, file); err != nil {
		return err
	}
	return writer.Close()
}

func (s *s3Stage) discard() error {
	s.stop()
	if !s.began {
		return nil
	}
	ctx, cancel := tidying(s.ctx)
	defer cancel()
	return s.cancelRecorded(ctx, s.folder)
}
