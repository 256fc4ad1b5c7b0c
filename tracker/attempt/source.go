package attempt

import (
	"bytes"
	"context"
	"io"
	"strconv"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/internal/keyspec"
	"github.com/jobtracker/jobtracker/internal/storage"
	"github.com/jobtracker/jobtracker/tracker/shuffle"
)

// source is the records that a mapper, combiner or reducer reads, once, in one of two forms.
type source interface {
	// each hands use every record, or a run of identical ones.
	each(ctx context.Context, use func(key, value []byte, times int) error) error
	// writeText writes them as a program reads them.
	writeText(ctx context.Context, to io.Writer, separator []byte) error
}

// splitSource is a map's input.
type splitSource struct {
	*run
	lines  *storage.Lines
	format *api.Input
}

func (s *splitSource) eachBlock(ctx context.Context, use func(storage.Block) error) error {
	s.progress.enter(api.Progress_FEEDING, s.assignment.GetSplit().GetLength())
	defer s.progress.fed()
	return eachBlock(s.lines, func(block storage.Block) error {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		s.count(api.Counter_MAP_INPUT_RECORDS, int64(bytes.Count(block.Data, newline)))
		s.count(api.Counter_MAP_INPUT_BYTES, int64(len(block.Data)))
		err := use(block)
		s.progress.done.Store(s.lines.Consumed())
		return err
	})
}

// keyless reports whether the mapper gets lines just as they are.
func (s *splitSource) keyless() bool {
	return s.format.GetIgnoreKey() && s.format.GetFormat() != api.Input_KEY_VALUE
}

func (s *splitSource) each(ctx context.Context, use func(key, value []byte, times int) error) error {
	cut := keyspec.Cut{Separator: s.format.GetKeyValueSeparator(), Fields: 1}
	var key, value []byte
	return s.eachBlock(ctx, func(block storage.Block) error {
		offset := block.Offset
		return eachLine(block.Data, func(line []byte) error {
			switch {
			case s.format.GetFormat() == api.Input_KEY_VALUE:
				key, value = cut.Split(line)
			case s.keyless():
				value = line
			default:
				key, value = strconv.AppendInt(key[:0], offset, 10), line
				offset += int64(len(line)) + 1
			}
			return use(key, value, 1)
		})
	})
}

func (s *splitSource) writeText(ctx context.Context, to io.Writer, separator []byte) error {
	if s.keyless() {
		return s.eachBlock(ctx, func(block storage.Block) error {
			_, err := to.Write(block.Data)
			return err
		})
	}
	if s.format.GetIgnoreKey() {
		separator = nil
	}
	lines := newLineWriter(to, separator)
	defer lines.free()
	err := s.each(ctx, func(key, value []byte, _ int) error {
		if s.format.GetIgnoreKey() {
			key = nil
		}
		return lines.add(key, value)
	})
	if err != nil {
		return err
	}
	return lines.flush()
}

// sortedSource is a reducer's or a combiner's input.
type sortedSource struct {
	records  *shuffle.Records
	progress *Progress
}

// check is called every so often.
func (s sortedSource) check(ctx context.Context) error {
	s.progress.done.Store(uint64(s.records.Done()))
	return context.Cause(ctx)
}

func (s sortedSource) each(ctx context.Context, use func(key, value []byte, times int) error) error {
	const recordsPerCheck = 1024
	defer s.progress.fed()
	for n := 0; s.records.Next(); n++ {
		if n%recordsPerCheck == 0 {
			if err := s.check(ctx); err != nil {
				return err
			}
		}
		if err := use(s.records.Key(), s.records.Value(), int(s.records.Repeats())); err != nil {
			return err
		}
	}
	return s.records.Err()
}

func (s sortedSource) writeText(ctx context.Context, to io.Writer, separator []byte) error {
	defer s.progress.fed()
	return s.records.WriteText(writerFunc(func(text []byte) (int, error) {
		if err := s.check(ctx); err != nil {
			return 0, err
		}
		return to.Write(text)
	}), separator)
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(data []byte) (int, error) { return f(data) }
