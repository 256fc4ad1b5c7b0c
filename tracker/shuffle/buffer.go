package shuffle

import (
	"math"
	"math/bits"
	"unsafe"

	"github.com/jobtracker/jobtracker/internal/keyspec"
)

// buffer holds a map's records until they are spilled.
//
// A record that is identical to the latest one of its sort key only raises that
// one's count. This keeps the order of values, and makes a word count's sort as
// small as its vocabulary.
type buffer struct {
	partitioner *keyspec.Partitioner
	encoded     bool // whether sort keys differ from keys

	arena   []byte // header | key | value | sort key if encoded, each record 4-aligned
	entries []entry
	spare   []entry // the sort's other half
	latest  table

	grouping      bool
	lookups, hits int // in this window
}

type header struct {
	repeats, keyBytes, valueBytes, sortKeyBytes uint32
}

const (
	headerBytes = int(unsafe.Sizeof(header{}))
	// Grouping stops until the next spill if a window of lookups finds fewer than minHits repeats.
	groupingWindow = 32 << 10
	minHits        = groupingWindow / 32
)

// newBuffer gives an eighth of its memory, at most, to each of entries, spare and the table.
func newBuffer(memory *region, size int, partitioner *keyspec.Partitioner, encoded bool) *buffer {
	slots := 1 << (bits.Len(uint(max(size/64, 4))) - 1)
	b := &buffer{
		partitioner: partitioner,
		encoded:     encoded,
		latest:      table{slots: takeSlice[uint64](memory, slots)},
		entries:     takeSlice[entry](memory, slots/2),
		spare:       takeSlice[entry](memory, slots/2),
		arena:       memory.take(max(size-3*8*slots, 0)),
	}
	b.reset()
	return b
}

func (b *buffer) reset() {
	b.arena, b.entries = b.arena[:0], b.entries[:0]
	b.grouping, b.lookups, b.hits = true, 0, 0
	b.latest.reset()
}

// add returns false if there is no room. It needs the sort key's hash only while it is grouping.
func (b *buffer) add(key, value, sortKey []byte, hash uint32) bool {
	if !b.grouping {
		return b.append(key, value, sortKey)
	}
	if b.lookups++; b.lookups == groupingWindow {
		b.grouping, b.lookups, b.hits = b.hits >= minHits, 0, 0
	}
	slot := b.find(hash, sortKey)
	if *slot != 0 && b.repeat(slotOffset(*slot), key, value) {
		b.hits++
		return true
	}
	offset := uint32(len(b.arena))
	if !b.append(key, value, sortKey) {
		return false
	}
	b.latest.set(slot, hash, offset, b.spare)
	return true
}

// find returns the sort key's slot, or the empty one where it belongs.
func (b *buffer) find(hash uint32, sortKey []byte) *uint64 {
	slots := b.latest.slots
	for i := int(hash); ; i++ {
		slot := &slots[i&(len(slots)-1)]
		if *slot == 0 || slotHash(*slot) == hash && same(b.sortKey(slotOffset(*slot)), sortKey) {
			return slot
		}
	}
}

// repeat counts a record of the same sort key once more, if it is the same record.
func (b *buffer) repeat(offset uint32, key, value []byte) bool {
	h, heldKey, heldValue := b.record(offset)
	if !same(heldValue, value) || b.encoded && !same(heldKey, key) || h.repeats == math.MaxUint32 {
		return false
	}
	h.repeats++
	return true
}

func (b *buffer) append(key, value, sortKey []byte) bool {
	offset, size := len(b.arena), headerBytes+len(key)+len(value)
	if b.encoded {
		size += len(sortKey)
	}
	end := (offset + size + 3) &^ 3
	if end > cap(b.arena) || len(key)+len(value) > MaxRecordBytes || len(b.entries) == cap(b.entries) {
		return false
	}
	b.arena = b.arena[:end]
	*b.header(uint32(offset)) = header{1, uint32(len(key)), uint32(len(value)), uint32(len(sortKey))}
	body := b.arena[offset+headerBytes:]
	copy(body, key)
	copy(body[len(key):], value)
	if b.encoded {
		copy(body[len(key)+len(value):], sortKey)
	}
	b.entries = append(b.entries, entry{word: wordOf(sortKey), offset: uint32(offset), partition: b.partitioner.Partition(key)})
	return true
}

func (b *buffer) header(offset uint32) *header {
	return (*header)(unsafe.Pointer(&b.arena[offset]))
}

func (b *buffer) record(offset uint32) (h *header, key, value []byte) {
	h = b.header(offset)
	body := b.arena[int(offset)+headerBytes:]
	return h, body[:h.keyBytes], body[h.keyBytes : h.keyBytes+h.valueBytes]
}

func (b *buffer) sortKey(offset uint32) []byte {
	h := b.header(offset)
	start := offset + uint32(headerBytes)
	if b.encoded {
		start += h.keyBytes + h.valueBytes
	}
	return b.arena[start : start+h.sortKeyBytes]
}

// warm loads the records' cache lines together, where copying them would wait for each in turn.
//
//go:noinline
func (b *buffer) warm(entries []entry) (sum byte) {
	last := len(b.arena) - 1
	for _, e := range entries {
		at := int(e.offset)
		sum += b.arena[at] + b.arena[min(at+cacheLine, last)] + b.arena[min(at+2*cacheLine, last)]
	}
	return sum
}
