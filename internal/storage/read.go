package storage

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"sync/atomic"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/internal/storage/paths"
)

// OpenSplit reads the lines that a split owns, decompressed and without a byte order mark.
// Where the mapper is given offsets as keys, a line's offset is its block's plus its index in the block.
func (s *Store) OpenSplit(ctx context.Context, split *api.Split, input *api.Input) (*Lines, error) {
	file := Entry{URI: paths.FromWire(split.GetUri()), Size: int64(split.GetFileSize()), Version: split.GetVersion()}
	start, stop := int64(split.GetStart()), int64(split.GetStart()+split.GetLength())
	lines, err := s.openLines(ctx, file, start, stop)
	if err != nil {
		return nil, err
	}
	lines.exact = !input.GetIgnoreKey() && input.GetFormat() != api.Input_KEY_VALUE
	lines.skipOver = int(min(input.GetMaxLineBytes(), MaxLineBytes))
	if input.GetFormat() == api.Input_N_LINE {
		lines.lastStart = stop - 1
		return lines, nil
	}
	// The split before ours reads the line that holds our first byte.
	lines.discarding = start > 0
	if stop < file.Size {
		lines.lastStart = stop
	}
	return lines, nil
}

func (s *Store) openLines(ctx context.Context, file Entry, start, stop int64) (*Lines, error) {
	codec, err := codecOf(file.URI)
	if err != nil {
		return nil, err
	}
	files, err := s.fileSystem(file.URI)
	if err != nil {
		return nil, err
	}
	pinned := &pinnedFile{uri: file.URI, length: stop - start}
	if pinned.stored, err = files.open(ctx, file, start, stop); err != nil {
		return nil, pinned.explain(err)
	}
	if file.Size == 0 {
		codec = api.Codec_PLAIN
	}
	if pinned.decoded, err = codecs[codec].reader(pinned); err != nil {
		pinned.stored.Close()
		return nil, pinned.damaged(err)
	}
	lines := NewLines(pinned.decoded)
	lines.file, lines.offset = pinned, start
	return lines, nil
}

// pinnedFile is an input file at the version that setup saw. It names the file in errors.
type pinnedFile struct {
	uri      string
	length   int64
	stored   io.ReadCloser
	decoded  io.ReadCloser
	consumed atomic.Int64
	readErr  error // Tells a fault of the storage from one of the content.
}

func (f *pinnedFile) Read(p []byte) (int, error) {
	n, err := f.stored.Read(p)
	f.consumed.Add(int64(n))
	if err != nil && !errors.Is(err, io.EOF) {
		f.readErr = err
	}
	return n, err
}

// finish returns what to report when the lines end with err.
func (f *pinnedFile) finish(err error) error {
	switch {
	case errors.Is(err, io.EOF) && f.readErr == nil:
		return io.EOF
	case errors.Is(err, ErrLineTooLong):
		return fatal(0, "input %s: %w; mapreduce.input.linerecordreader.line.maxlength skips long lines", f.uri, err)
	}
	return f.damaged(err)
}

func (f *pinnedFile) damaged(err error) error {
	if f.readErr != nil {
		return f.explain(f.readErr)
	}
	return fatal(0, "input %s is cut short, damaged, or not in the format that its suffix names: %w", f.uri, err)
}

func (f *pinnedFile) explain(err error) error {
	switch {
	case errors.Is(err, ErrChanged):
		return fatal(0, "input %s: %w; run the job on files that nothing is writing to", f.uri, ErrChanged)
	case errors.Is(err, fs.ErrNotExist):
		// It may be only this tracker that lacks it, so another is worth a try.
		return &verdict{fmt.Errorf("input %s was removed after the job began, or this tracker cannot see it: %w", f.uri, err),
			api.Outcome_OUTCOME_FAILED, api.Cause_CAUSE_INPUT_MISSING}
	}
	return fmt.Errorf("read input %s: %w", f.uri, err)
}

func (f *pinnedFile) close() error {
	// A decoder's Close only repeats the error of its last Read.
	f.decoded.Close()
	return f.stored.Close()
}
