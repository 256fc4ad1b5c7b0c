package mapred

import (
	"bytes"
	"encoding/binary"
	"hash/maphash"
	"math/bits"
	"math/rand/v2"
	"unsafe"
)

// tag stands for a key in a slot. A short key is all there, so that finding it touches one cache line:
//
//	short  low = bytes 0-7          high = length+1 << 56 | bytes 8-14
//	long   low = the key's hash     high = FF << 56 | where it is in table.longKeys
//	empty  high = 0
type tag struct{ low, high uint64 }

const (
	maxShortKey = 15
	longMark    = 0xFF << 56
	firstSlots  = 1 << 10
	// batchRecords are looked up together, so that their cache misses overlap.
	batchRecords = 64
)

type slot[V any] struct {
	tag
	value V
}

// table combines the values of each key, by open addressing. When it has used its budget, it spills them all.
// What it spills depends only on what it was given, so a map that runs twice has one digest.
type table[V any] struct {
	combine     func(a, b V) V
	spill       func(key []byte, value V)
	budgetBytes int

	slots      []slot[V]
	used       int
	longKeys   []byte // Each is a uint32 length, then the key.
	extraBytes int    // What the values point to.
	batch      []slot[V]
	combined   uint64

	seed    maphash.Seed
	mask    tag
	touched uint64
}

func newTable[V any](combine func(a, b V) V, budgetBytes int, spill func(key []byte, value V)) *table[V] {
	return &table[V]{
		combine: combine, spill: spill, budgetBytes: budgetBytes,
		slots: make([]slot[V], firstSlots), batch: make([]slot[V], 0, batchRecords),
		seed: maphash.MakeSeed(), mask: tag{rand.Uint64(), rand.Uint64()},
	}
}

func (t *table[V]) add(key []byte, value V, extraBytes int) {
	if t.combined++; len(key) > maxShortKey {
		t.addLong(key, value)
	} else if t.batch = append(t.batch, slot[V]{shortTag(key), value}); len(t.batch) == batchRecords {
		t.addBatch()
	}
	if extraBytes > 0 {
		t.extraBytes += extraBytes
		t.makeRoom()
	}
}

func shortTag(key []byte) tag {
	n := len(key)
	length := uint64(n+1) << 56
	switch le := binary.LittleEndian; {
	case n >= 8:
		return tag{le.Uint64(key), length | le.Uint64(key[n-8:])>>8>>((15-n)*8&63)}
	case n >= 4:
		return tag{uint64(le.Uint32(key)) | uint64(le.Uint32(key[n-4:]))<<((n-4)*8&63), length}
	case n > 0:
		return tag{uint64(key[0]) | uint64(key[n/2])<<(n/2*8&63) | uint64(key[n-1])<<((n-1)*8&63), length}
	}
	return tag{0, length}
}

func (t *table[V]) home(key tag) int {
	if key.high >= longMark {
		key.high = 0
	}
	high, low := bits.Mul64(key.low^t.mask.low, key.high^t.mask.high)
	return int((high ^ low) * 0x9E3779B97F4A7C15 >> 32 & uint64(len(t.slots)-1))
}

func (t *table[V]) addBatch() {
	var homes [batchRecords]int
	slots, touched := t.slots, uint64(0)
	for i := range t.batch {
		homes[i] = t.home(t.batch[i].tag)
		touched += slots[homes[i]].high
	}
	t.touched = touched // Keeps the loads from being compiled away.
	for i := range t.batch {
		record, at := &t.batch[i], homes[i]
		for slots[at].tag != record.tag && slots[at].high != 0 {
			at = (at + 1) & (len(slots) - 1)
		}
		if s := &slots[at]; s.high != 0 {
			s.value = t.combine(s.value, record.value)
		} else {
			*s = *record
			t.used++
		}
	}
	t.batch = t.batch[:0]
	t.makeRoom()
}

func (t *table[V]) addLong(key []byte, value V) {
	fresh := tag{maphash.Bytes(t.seed, key), longMark | uint64(len(t.longKeys))}
	at := t.home(fresh)
	for ; t.slots[at].high != 0; at = (at + 1) & (len(t.slots) - 1) {
		if s := &t.slots[at]; s.low == fresh.low && s.high >= longMark && bytes.Equal(t.longKey(s.tag), key) {
			s.value = t.combine(s.value, value)
			return
		}
	}
	t.longKeys = append(binary.LittleEndian.AppendUint32(t.longKeys, uint32(len(key))), key...)
	t.slots[at] = slot[V]{fresh, value}
	t.used++
	t.makeRoom()
}

func (t *table[V]) longKey(key tag) []byte {
	entry := t.longKeys[key.high&^longMark:]
	return entry[4 : 4+binary.LittleEndian.Uint32(entry)]
}

// makeRoom keeps the table within its budget, and sparse enough for another batch.
func (t *table[V]) makeRoom() {
	slotBytes, otherBytes := len(t.slots)*int(unsafe.Sizeof(slot[V]{})), len(t.longKeys)+t.extraBytes
	crowded := t.used > len(t.slots)/4*3
	switch {
	case crowded && 3*slotBytes+otherBytes <= t.budgetBytes:
		t.grow()
	case crowded || otherBytes > max(t.budgetBytes-slotBytes, t.budgetBytes/4):
		t.spillAll()
	}
}

func (t *table[V]) grow() {
	old := t.slots
	t.slots = make([]slot[V], 2*len(old))
	clear(t.slots) // A page that is first read and then written costs two faults.
	for i := range old {
		if old[i].high != 0 {
			at := t.home(old[i].tag)
			for t.slots[at].high != 0 {
				at = (at + 1) & (len(t.slots) - 1)
			}
			t.slots[at] = old[i]
		}
	}
}

func (t *table[V]) spillAll() {
	short := make([]byte, 16)
	for i := range t.slots {
		if s := &t.slots[i]; s.high >= longMark {
			t.spill(t.longKey(s.tag), s.value)
		} else if s.high != 0 {
			binary.LittleEndian.PutUint64(short, s.low)
			binary.LittleEndian.PutUint64(short[8:], s.high)
			t.spill(short[:short[15]-1], s.value)
		}
	}
	clear(t.slots)
	t.used, t.longKeys, t.extraBytes = 0, t.longKeys[:0], 0
}

// finish spills the rest, and returns how many records it was given.
func (t *table[V]) finish() uint64 {
	t.addBatch()
	t.spillAll()
	return t.combined
}
