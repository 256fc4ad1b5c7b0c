package shuffle

import (
	"bytes"

	"github.com/jobtracker/jobtracker/internal/keyspec"
)

// batchLines are looked up together, so that their cache misses overlap.
const batchLines = 64

// cutLine is a record that waits in a batch.
type cutLine struct {
	key, value []byte
	hash       uint32
}

// AddLines adds a record for each line of text. Only LF ends a line.
func (c *Collector) AddLines(text []byte, cut keyspec.Cut) error {
	var room [batchLines]cutLine
	for len(text) > 0 {
		var n int
		n, text = cutLines(&room, text, cut)
		if err := c.addBatch(room[:n]); err != nil {
			return err
		}
	}
	return nil
}

func cutLines(batch *[batchLines]cutLine, text []byte, cut keyspec.Cut) (n int, rest []byte) {
	separator, simple := cut.FirstByte()
	for ; n < batchLines && len(text) > 0; n++ {
		line, l := text, &batch[n]
		if end := bytes.IndexByte(text, '\n'); end >= 0 {
			line, text = text[:end], text[end+1:]
		} else {
			text = nil
		}
		if !simple {
			l.key, l.value = cut.Split(line)
		} else if at := bytes.IndexByte(line, separator); at >= 0 {
			l.key, l.value = line[:at], line[at+1:]
		} else {
			l.key, l.value = line, nil
		}
	}
	return n, text
}

func (c *Collector) addBatch(batch []cutLine) error {
	b := c.buffer
	if b.grouping && !b.encoded {
		for i := range batch {
			batch[i].hash = hashOf(batch[i].key)
		}
		b.warmLookups(batch)
		for len(batch) > 0 && b.add(batch[0].key, batch[0].value, batch[0].key, batch[0].hash) {
			batch = batch[1:]
		}
	}
	for i := range batch {
		if err := c.Add(batch[i].key, batch[i].value); err != nil {
			return err
		}
	}
	return nil
}

// warmLookups loads each line's slot, and then the record to which that points.
//
//go:noinline
func (b *buffer) warmLookups(batch []cutLine) (sum byte) {
	var offsets [batchLines]uint32
	slots, arena := b.latest.slots, b.arena[:cap(b.arena)]
	for i := range batch {
		offsets[i%batchLines] = uint32(slots[int(batch[i].hash)&(len(slots)-1)])
	}
	for _, offset := range offsets[:len(batch)] {
		if last := int(offset) + headerBytes + wordBytes; last < len(arena) {
			sum += arena[offset] + arena[last]
		}
	}
	return sum
}
