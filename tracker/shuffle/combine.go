package shuffle

// Combiner shrinks one partition of a spill, which it reads sorted.
// It may only add to out, in any order. It may use in and out from two
// goroutines, but neither once it has returned.
type Combiner func(in *Records, out *Collector) error

// combining is the second half of a map that has a combiner. That never sees two
// partitions at once: one such as `head` would keep a reduce's records at the cost of another's.
type combining struct {
	combiner Combiner
	file     *lazyFile // the spill that is being combined
	writer   *segmentWriter
	buffer   []byte
	out      *Collector
	records  int64
}

func (m *mapTask) combining(combiner Combiner, size int) *combining {
	file := m.store.file(m.task.Attempt, "tmp")
	return &combining{
		combiner: combiner,
		file:     file,
		writer:   newSegmentWriter(file, 0, m.memory),
		buffer:   m.memory.take(cursorBytes),
		out:      m.collector(size),
	}
}

func (c *Collector) combine() error {
	next, before := c.next, c.records
	next.writer.flushed = 0
	var partitions []segment
	c.buffer.sorted(c.task.Work.GetReduces(), func(_ uint32, entries []entry) {
		start := next.writer.end()
		c.write(next.writer, entries)
		partitions = append(partitions, segment{path: next.file.path, offset: start, length: next.writer.end() - start, origin: ownData})
	})
	next.records += c.records - before
	if err := next.writer.flush(); err != nil {
		return spillError(err)
	}
	for _, partition := range partitions {
		if err := c.combinePartition(partition); err != nil {
			return err
		}
	}
	return nil
}

func (c *Collector) combinePartition(partition segment) error {
	in := &Records{merge: merge{ctx: c.ctx, order: c.order}}
	defer in.Close()
	in.open([]segment{partition}, c.next.buffer)
	if err := c.next.combiner(in, c.next.out); err != nil {
		return err
	}
	return in.Err()
}
