package workspace

import (
	"context"
	"errors"
	"fmt"
	"io"
	"syscall"

	"github.com/dustin/go-humanize"
)

// The limits of one shipped file or archive.
const (
	MaxUnpackedBytes  = 32 << 30
	MaxArchiveEntries = 1_000_000
)

// ErrTooLarge refuses a file or an archive that is past the limits.
var ErrTooLarge = errors.New("it is too large")

const copyStepBytes = 4 << 20

// limits counts what one file or archive has put on the disk.
type limits struct {
	bytes, freeBytes int64
	entries          int

	usedBytes   int64
	usedEntries int
}

func (l *limits) countEntry() error {
	if l.usedEntries++; l.usedEntries > l.entries {
		return fmt.Errorf("%w: it has over %d entries; put it on shared storage, unpacked", ErrTooLarge, l.entries)
	}
	return nil
}

// check says whether so many more bytes may be written.
func (l *limits) check(more int64) error {
	switch {
	case more > l.bytes-l.usedBytes:
		return fmt.Errorf("%w: it takes over %s; let tasks read it from shared storage", ErrTooLarge, humanize.IBytes(uint64(l.bytes)))
	case more > l.freeBytes-l.usedBytes:
		return fmt.Errorf("it takes more than the %s that this tracker can spare: %w", humanize.IBytes(uint64(max(l.freeBytes, 0))), syscall.ENOSPC)
	}
	return nil
}

func (l *limits) copy(ctx context.Context, out io.Writer, in io.Reader) error {
	for ctx.Err() == nil {
		n, err := io.Copy(out, io.LimitReader(in, copyStepBytes))
		if err == nil {
			err = l.check(n)
		}
		if l.usedBytes += n; err != nil || n < copyStepBytes {
			return err
		}
	}
	return ctx.Err()
}
