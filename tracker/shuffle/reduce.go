package shuffle

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/internal/keyspec"
)

const (
	// maxFanIn bounds a merge's buffers even where memory would allow more.
	maxFanIn = 1024
	// leastShare of those buffers is counted for a segment that needs less, which bounds the number of cursors.
	leastShare = cursorBytes / 4
)

// input is one map's share of a reduce.
type input struct {
	attempt api.AttemptKey
	source  *api.Source
}

// reduceTask gathers a partition. A quarter of its memory buffers the merge.
// The rest holds fetched segments, and what does not fit goes to one file.
type reduceTask struct {
	store    *Store
	task     Task
	order    *keyspec.Order
	maps     []input
	progress func(bytes int64)
	fanIn    int
	buffers  []byte
	writer   *segmentWriter
	file     *lazyFile

	mu       sync.Mutex
	free     []byte
	fileEnd  int64
	segments []segment
}

// Fetch gathers a reduce's partition from the maps that won. It calls progress,
// from any goroutine, with each further amount that it has found, and with 0 while
// it merges ahead. The caller must Close the result.
func (s *Store) Fetch(ctx context.Context, task Task, winners []*api.Winners, progress func(bytes int64)) (*Records, error) {
	order, orderErr := keyspec.NewOrder(task.Work.GetComparator())
	maps, mapsErr := inputsOf(task.Attempt.Job, winners)
	if err := cmp.Or(orderErr, mapsErr); err != nil {
		return nil, err
	}
	memory, err := s.regions.get(task.memory())
	if err != nil {
		return nil, err
	}
	if progress == nil {
		progress = func(int64) {}
	}
	r := &reduceTask{
		store: s, task: task, order: order, maps: maps, progress: progress, file: s.file(task.Attempt, "tmp"),
		fanIn: min(max(task.memory()/4/cursorBytes, 2), maxFanIn),
	}
	r.writer = newSegmentWriter(r.file, 0, memory)
	r.buffers = memory.take(r.fanIn * cursorBytes)
	r.free = memory.take(max(task.memory()-len(r.buffers), 0))

	records := &Records{merge: merge{ctx: ctx, order: order, maps: maps}, release: func() {
		r.file.remove()
		s.regions.put(memory)
	}}
	if err = r.gather(ctx); err == nil {
		for _, s := range r.segments {
			records.size += s.length
		}
		err = r.mergeAhead(ctx)
	}
	if err != nil {
		records.Close()
		return nil, err
	}
	records.open(r.segments, r.buffers)
	return records, nil
}

func inputsOf(job uint64, pages []*api.Winners) ([]input, error) {
	var maps []input
	for _, page := range pages {
		maps = slices.Grow(maps, len(page.Tasks))
		for i, task := range page.Tasks {
			if i >= min(len(page.Numbers), len(page.Sources)) || int(page.Sources[i]) >= len(page.Trackers) {
				return nil, errors.New("the leader's list of map outputs is malformed")
			}
			attempt := api.AttemptKey{Job: job, Kind: api.TaskKind_MAP, Task: task, Number: page.Numbers[i]}
			maps = append(maps, input{attempt, page.Trackers[page.Sources[i]]})
		}
	}
	return maps, nil
}

// place finds room for a segment that is about to arrive.
func (r *reduceTask) place(origin int, length int64) segment {
	r.mu.Lock()
	defer r.mu.Unlock()
	s := segment{length: length, origin: origin}
	if length <= int64(len(r.free)) {
		s.data, r.free = r.free[:length:length], r.free[length:]
	} else {
		s.path, s.offset = r.file.path, r.fileEnd
		r.fileEnd += length
	}
	r.segments = append(r.segments, s)
	return s
}

// mergeAhead merges just enough segments that one last merge can take all. Only neighbours are merged, to keep the order of equal keys.
func (r *reduceTask) mergeAhead(ctx context.Context) error {
	r.writer.flushed = r.fileEnd
	for !r.oneMergeIsEnough() {
		var merged []segment
		rest := r.segments
		for len(rest) > 1 && len(merged)+len(rest) > r.fanIn {
			n := min(r.fanIn, len(rest), len(merged)+len(rest)-r.fanIn+1)
			s, err := r.mergeToFile(ctx, rest[:n])
			if err != nil {
				return err
			}
			merged, rest = append(merged, s), rest[n:]
		}
		r.segments = append(merged, rest...)
	}
	return nil
}

// oneMergeIsEnough holds for fanIn segments, and for more if they are small or in memory.
func (r *reduceTask) oneMergeIsEnough() bool {
	var need int64
	for _, s := range r.segments {
		need += max(s.bufferBytes(), leastShare)
	}
	return need <= int64(len(r.buffers))
}

func (r *reduceTask) mergeToFile(ctx context.Context, segments []segment) (segment, error) {
	m := merge{ctx: ctx, order: r.order, maps: r.maps}
	m.open(segments, r.buffers)
	defer m.close()
	start := r.writer.end()
	reported := start
	for c := m.next(); c != nil && r.writer.err == nil; c = m.next() {
		r.writer.add(c.key, c.value, uint64(c.repeats))
		if r.writer.flushed != reported {
			reported = r.writer.flushed
			r.progress(0)
		}
	}
	if err := r.writer.flush(); err != nil {
		return segment{}, fmt.Errorf("merge map outputs: %w", err)
	}
	return segment{path: r.file.path, offset: start, length: r.writer.end() - start, origin: ownData}, m.err
}
