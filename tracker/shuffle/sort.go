package shuffle

import (
	"encoding/binary"
	"math/bits"
)

// entry stands for a record while it is sorted.
type entry struct {
	word      uint64
	offset    uint32
	partition uint32
}

// A word is the first wordBytes bytes of a key, padded with zeros, and then the
// key's length, or longer if it goes on. Words order as their keys do, and equal
// words mean equal keys unless both go on.
const (
	wordBytes = 7
	longer    = wordBytes + 1
)

func wordOf(key []byte) uint64 {
	n := len(key)
	switch {
	case n > wordBytes:
		return binary.BigEndian.Uint64(key)&^0xff | longer
	case n >= 4:
		return uint64(binary.BigEndian.Uint32(key))<<32 | uint64(binary.BigEndian.Uint32(key[n-4:]))<<(64-8*n) | uint64(n)
	case n > 0:
		return uint64(key[0])<<56 | uint64(key[n/2])<<(56-8*(n/2)) | uint64(key[n-1])<<(64-8*n) | uint64(n)
	}
	return 0
}

func goesOn(word uint64) bool { return byte(word) == longer }

// sorted yields each partition's entries in order. Every step is stable.
func (b *buffer) sorted(partitions uint32, yield func(partition uint32, entries []entry)) {
	ends := make([]uint32, partitions)
	for _, e := range b.entries {
		ends[e.partition]++
	}
	startsFromCounts(ends)
	for _, e := range b.entries {
		b.spare[ends[e.partition]] = e
		ends[e.partition]++
	}
	start := uint32(0)
	for partition, end := range ends {
		if entries := b.spare[start:end]; len(entries) > 0 {
			b.sortFrom(0, entries, b.entries)
			yield(uint32(partition), entries)
		}
		start = end
	}
}

func startsFromCounts(counts []uint32) (largest uint32) {
	var total uint32
	for i, count := range counts {
		counts[i], total, largest = total, total+count, max(largest, count)
	}
	return largest
}

// sortFrom sorts entries whose keys agree before depth, and whose words begin there.
func (b *buffer) sortFrom(depth int, entries, scratch []entry) {
	if len(entries) > smallBucket {
		distribute(entries, scratch)
	}
	insertionSort(entries)
	for start, end := 0, 1; start < len(entries); start, end = end, end+1 {
		word := entries[start].word
		for end < len(entries) && entries[end].word == word {
			end++
		}
		if ties := entries[start:end]; len(ties) > 1 && goesOn(word) {
			b.sortFrom(b.deepen(depth+wordBytes, ties), ties, scratch)
		}
	}
}

// deepen skips all that the keys share from depth on, and loads their words from where they part.
func (b *buffer) deepen(depth int, entries []entry) int {
	shared := b.sortKey(entries[0].offset)[depth:]
	for i := 1; i < len(entries) && len(shared) > 0; i++ {
		shared = shared[:commonPrefix(shared, b.sortKey(entries[i].offset)[depth:])]
	}
	depth += len(shared)
	for i := range entries {
		entries[i].word = wordOf(b.sortKey(entries[i].offset)[depth:])
	}
	return depth
}

func commonPrefix(a, b []byte) int {
	n, i := min(len(a), len(b)), 0
	for ; i+8 <= n; i += 8 {
		if diff := binary.LittleEndian.Uint64(a[i:]) ^ binary.LittleEndian.Uint64(b[i:]); diff != 0 {
			return i + bits.TrailingZeros64(diff)/8
		}
	}
	for i < n && a[i] == b[i] {
		i++
	}
	return i
}

// smallBucket is the size below which moving entries one by one beats another pass.
const smallBucket = 16

// distribute is a radix sort, on the highest eight bits in which words differ, that stops at small buckets.
func distribute(entries, scratch []entry) {
	var differ uint64
	for _, e := range entries {
		differ |= e.word ^ entries[0].word
	}
	if differ == 0 {
		return
	}
	shift := uint(max(bits.Len64(differ)-8, 0)) % 64
	var ends [256]uint32
	for _, e := range entries {
		ends[byte(e.word>>shift)]++
	}
	largest := startsFromCounts(ends[:])
	for _, e := range entries {
		end := &ends[byte(e.word>>shift)]
		scratch[*end] = e
		*end++
	}
	copy(entries, scratch)
	if largest <= smallBucket {
		return
	}
	start := uint32(0)
	for _, end := range &ends {
		if end-start > smallBucket {
			distribute(entries[start:end], scratch)
		}
		start = end
	}
}

func insertionSort(entries []entry) {
	for i := 1; i < len(entries); i++ {
		e, j := entries[i], i
		for ; j > 0 && entries[j-1].word > e.word; j-- {
			entries[j] = entries[j-1]
		}
		entries[j] = e
	}
}
