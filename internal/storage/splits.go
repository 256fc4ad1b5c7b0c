package storage

import (
	"cmp"
	"context"
	"errors"
	"io"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/internal/storage/paths"
)

const (
	// Hadoop's values for a local file system. They decide what each map sees, so outputs depend on them.
	defaultMaps = 2
	blockBytes  = 32 << 20
	splitSlop   = 1.1

	// minSharedBytes is the least that a split shrinks to so as to fill a cluster.
	minSharedBytes = 8 << 20
	// plentyOfMaps is the number past which splits grow rather than multiply.
	plentyOfMaps = 100_000

	maxSplitListBytes = api.MaxMessageBytes / 2
)

// Splits lists a job's input and cuts it into what each map reads, in input order.
func (s *Store) Splits(ctx context.Context, job *api.MapReduce, clusterSlots uint32) ([]*api.Split, error) {
	input := job.GetInput()
	files, err := s.inputs(ctx, input.GetPatterns())
	if err != nil {
		return nil, err
	}
	var total uint64
	for _, file := range files {
		total += uint64(file.Size)
	}
	size := splitSize(job, total, uint64(clusterSlots))
	var list splitList
	for _, file := range files {
		codec, err := codecOf(file.URI)
		switch {
		case err != nil:
		case input.GetFormat() == api.Input_N_LINE:
			err = s.cutByLines(ctx, &list, file, codec, input.GetLinesPerMap())
		case codec != api.Codec_PLAIN:
			err = list.add(file, 0, uint64(file.Size))
		default:
			err = list.cutBySize(file, size)
		}
		if err != nil {
			return nil, err
		}
	}
	return list.splits, nil
}

func splitSize(job *api.MapReduce, total, slots uint64) uint64 {
	input := job.GetInput()
	block := max(blockBytes, total/plentyOfMaps)
	// A map-only job has a part for each split, so its splits must not depend on the cluster.
	if input.GetMapsHint() == 0 && job.GetReduces() > 0 && slots > 0 && total > 0 {
		waves := divideUp(total, block*slots)
		block = max(divideUp(total, waves*slots), minSharedBytes)
	}
	size := min(total/uint64(cmp.Or(input.GetMapsHint(), defaultMaps)), block, cmp.Or(input.GetMaxSplitBytes(), block))
	return max(size, input.GetMinSplitBytes(), 1)
}

func divideUp(a, b uint64) uint64 { return (a + b - 1) / b }

type splitList struct {
	splits []*api.Split
	bytes  int
}

func (l *splitList) add(file Entry, start, length uint64) error {
	split := &api.Split{Uri: paths.ToWire(file.URI), Start: start, Length: length, FileSize: uint64(file.Size), Version: file.Version}
	l.splits = append(l.splits, split)
	if len(l.splits) > api.MaxSplits {
		return tooManySplits()
	}
	if l.bytes += len(split.Uri) + len(split.Version); l.bytes > maxSplitListBytes {
		return fatal(0, "the names of the input's splits take more than %d MiB, the limit; join small files or shorten their paths", maxSplitListBytes>>20)
	}
	return nil
}

func (l *splitList) cutBySize(file Entry, size uint64) error {
	start, end := uint64(0), uint64(file.Size)
	for ; float64(end-start)/float64(size) > splitSlop; start += size {
		if err := l.add(file, start, size); err != nil {
			return err
		}
	}
	return l.add(file, start, end-start)
}

// cutByLines makes splits that each start at a line, and end where the next starts.
func (s *Store) cutByLines(ctx context.Context, list *splitList, file Entry, codec api.Codec, perMap uint32) error {
	if codec != api.Codec_PLAIN {
		return fatal(0, "input %s is compressed, so NLineInputFormat cannot cut it; decompress it first", file.URI)
	}
	lines, err := s.openLines(ctx, file, 0, file.Size)
	if err != nil {
		return err
	}
	defer lines.Close()
	lines.singly = true
	var start, count uint64
	for ; ; count++ {
		line, err := lines.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err == nil && count > 0 && count%uint64(max(perMap, 1)) == 0 {
			err = list.add(file, start, uint64(line.Offset)-start)
			start = uint64(line.Offset)
		}
		if err != nil {
			return err
		}
	}
	if count == 0 {
		return nil
	}
	return list.add(file, start, uint64(file.Size)-start)
}
