package shuffle

// table finds the latest record of a sort key, by linear probing. A slot is
// hash<<32 | offset+1, or 0. It starts small, to stay in the cache, and doubles in place.
type table struct {
	slots []uint64
	used  int
}

const firstSlots = 1 << 10

func slotHash(slot uint64) uint32   { return uint32(slot >> 32) }
func slotOffset(slot uint64) uint32 { return uint32(slot) - 1 }

func (t *table) reset() {
	t.slots, t.used = t.slots[:min(cap(t.slots), firstSlots)], 0
	clear(t.slots)
}

func (t *table) set(slot *uint64, hash, offset uint32, scratch []entry) {
	if *slot == 0 {
		t.used++
	}
	*slot = uint64(hash)<<32 | uint64(offset+1)
	if t.used > len(t.slots)/2 {
		t.grow(scratch)
	}
}

// grow always has room, since a buffer holds at most half as many records as its table has slots.
func (t *table) grow(scratch []entry) {
	held := scratch[:0]
	for _, slot := range t.slots {
		if slot != 0 {
			held = append(held, entry{word: slot})
		}
	}
	t.slots = t.slots[:2*len(t.slots)]
	clear(t.slots)
	mask := uint32(len(t.slots) - 1)
	for _, e := range held {
		i := slotHash(e.word) & mask
		for t.slots[i] != 0 {
			i = (i + 1) & mask
		}
		t.slots[i] = e.word
	}
}
