package shuffle

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/internal/keyspec"
)

// Collector takes a map's records. It is not safe for concurrent use.
type Collector struct {
	*mapTask
	buffer  *buffer
	sortKey []byte
	next    *combining // nil if spills go straight to the file

	records, bytes int64
	digest         uint64
}

// mapTask is what the collectors before and after a combiner share.
type mapTask struct {
	ctx         context.Context
	store       *Store
	task        Task
	job         *heldJob
	order       *keyspec.Order
	partitioner *keyspec.Partitioner
	memory      *region
	file        *lazyFile
	out         outputWriter
	spilled     int64
	published   bool
}

// Collect starts a map's output. The combiner may be nil. The caller must Close the result.
func (s *Store) Collect(ctx context.Context, task Task, combiner Combiner) (*Collector, error) {
	if reduces := task.Work.GetReduces(); reduces == 0 || reduces > api.MaxReduces {
		return nil, fmt.Errorf("cannot sort for %d reduces: ask for 1 to %d", reduces, api.MaxReduces)
	}
	order, orderErr := keyspec.NewOrder(task.Work.GetComparator())
	partitioner, partitionerErr := keyspec.NewPartitioner(task.Work.GetPartitioner(), task.Work.GetReduces())
	if err := cmp.Or(orderErr, partitionerErr); err != nil {
		return nil, err
	}
	memory, err := s.regions.get(task.memory())
	if err != nil {
		return nil, err
	}
	m := &mapTask{
		ctx: ctx, store: s, task: task, job: s.jobOf(task.Attempt),
		order: order, partitioner: partitioner, memory: memory, file: s.file(task.Attempt, "out"),
	}
	m.out.segmentWriter = newSegmentWriter(m.file, 0, memory)
	if combiner == nil {
		return m.collector(task.memory()), nil
	}
	c := m.collector(task.memory() / 2)
	c.next = m.combining(combiner, task.memory()/2)
	return c, nil
}

func (m *mapTask) collector(size int) *Collector {
	return &Collector{mapTask: m, buffer: newBuffer(m.memory, size, m.partitioner, m.order != nil)}
}

// Add copies one record.
func (c *Collector) Add(key, value []byte) error {
	sortKey := key
	if c.order != nil {
		c.sortKey = c.order.AppendSortKey(c.sortKey[:0], key)
		sortKey = c.sortKey
	}
	var hash uint32
	if c.buffer.grouping {
		hash = hashOf(sortKey)
	}
	if c.buffer.add(key, value, sortKey, hash) {
		return nil
	}
	return c.addAfterSpill(key, value, sortKey)
}

func (c *Collector) addAfterSpill(key, value, sortKey []byte) error {
	if len(key)+len(value) > MaxRecordBytes {
		return fmt.Errorf("a record of %d bytes is over the limit of %d MiB; print shorter lines", len(key)+len(value), MaxRecordBytes>>20)
	}
	if err := c.spill(); err != nil || c.buffer.add(key, value, sortKey, hashOf(sortKey)) {
		return err
	}
	return c.spillAlone(key, value)
}

func (c *Collector) spill() error {
	if err := c.ctx.Err(); err != nil || len(c.buffer.entries) == 0 {
		return err
	}
	defer c.buffer.reset()
	if c.next != nil {
		return c.combine()
	}
	before := c.records
	c.buffer.sorted(c.task.Work.GetReduces(), func(partition uint32, entries []entry) {
		c.write(c.out.segmentWriter, entries)
		c.out.endSegment(partition)
	})
	c.spilled += c.records - before
	return spillError(c.out.endRun())
}

func (c *Collector) write(w *segmentWriter, entries []entry) {
	for batch := range slices.Chunk(entries, 64) {
		c.buffer.warm(batch)
		for _, e := range batch {
			h, key, value := c.buffer.record(e.offset)
			c.tally(key, value, h.repeats)
			w.add(key, value, uint64(h.repeats))
		}
	}
}

// spillAlone makes a run of a record that is larger than the buffer. It passes the combiner by.
func (c *Collector) spillAlone(key, value []byte) error {
	if c.next != nil {
		if err := c.next.out.spill(); err != nil {
			return err
		}
	}
	c.tally(key, value, 1)
	c.spilled++
	c.out.add(key, value, 1)
	c.out.endSegment(c.partitioner.Partition(key))
	return spillError(c.out.endRun())
}

// tally counts records as they leave the buffer, so that repeats are hashed once.
func (c *Collector) tally(key, value []byte, repeats uint32) {
	c.records += int64(repeats)
	c.bytes += int64(repeats) * int64(len(key)+len(value))
	c.digest += uint64(repeats) * xxh3.HashSeed(value, xxh3.Hash(key))
}

func spillError(err error) error {
	if err != nil {
		return fmt.Errorf("spill sorted records: %w", err)
	}
	return nil
}

// Finish puts the output in the store. The digest is the sum of the records' hashes, before combining.
func (c *Collector) Finish() (digest uint64, err error) {
	if err = c.spill(); err == nil && c.next != nil {
		err = c.next.out.spill()
	}
	if err != nil {
		return 0, err
	}
	out, err := c.save()
	if err != nil {
		return 0, spillError(err)
	}
	err = c.store.publish(c.task.Attempt, out)
	c.published = err == nil
	return c.digest, err
}

// save writes what is still buffered: to the job's pack, if that is the whole output.
func (m *mapTask) save() (out *output, err error) {
	out = &output{job: m.job, path: m.job.pack.path, runs: m.out.runs}
	if m.out.flushed > 0 {
		out.path, err = m.file.path, errors.Join(m.out.flush(), m.file.close())
	} else if len(out.runs) > 0 {
		out.start, err = m.job.pack.add(m.out.buffer)
	}
	return out, err
}

// Count adds the built-in counters of a finished map.
func (c *Collector) Count(counters *api.Counters) {
	counters.Add(api.Counter_MAP_OUTPUT_RECORDS, c.records)
	counters.Add(api.Counter_MAP_OUTPUT_BYTES, c.bytes)
	counters.Add(api.Counter_SPILLED_RECORDS, c.spilled)
	if c.next != nil {
		counters.Add(api.Counter_COMBINE_INPUT_RECORDS, c.next.records)
		counters.Add(api.Counter_COMBINE_OUTPUT_RECORDS, c.next.out.records)
	}
}

// Close frees the memory, and discards the output unless Finish succeeded. Only Count may follow it.
func (c *Collector) Close() {
	if c.buffer == nil {
		return
	}
	if !c.published {
		c.file.remove()
	}
	if c.next != nil {
		c.next.file.remove()
		c.next.out.buffer = nil
	}
	c.buffer = nil
	c.store.regions.put(c.memory)
}
