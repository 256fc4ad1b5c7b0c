package shuffle

// Combiner shrinks one spill. It reads all partitions, one after another and each
// sorted, and may only add to out, in any order. It may use in and out from two
// goroutines, but neither once it has returned.
type Combiner func(in *Records, out *Collector) error

// combining is the second half of a map that has a combiner. Starting that once
// a spill, not once a partition, keeps its cost apart from the number of reduces.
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
	c.buffer.sorted(c.task.Work.GetReduces(), func(_ uint32, entries []entry) { c.write(next.writer, entries) })
	next.records += c.records - before
	if err := next.writer.flush(); err != nil {
		return spillError(err)
	}
	in := &Records{merge: merge{ctx: c.ctx, order: c.order}}
	defer in.Close()
	in.open([]segment{{path: next.file.path, length: next.writer.end(), origin: ownData}}, next.buffer)
	if err := next.combiner(in, next.out); err != nil {
		return err
	}
	return in.Err()
}
