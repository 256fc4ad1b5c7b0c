package shuffle

import (
	"bytes"
	"encoding/binary"
	"math/bits"

	"github.com/zeebo/xxh3"
)

// Most keys that repeat are short, and of every length. Hashing or comparing them by
// the usual means mispredicts a branch on that length each time; masking two words does not.

const shortBytes = 16

// short is up to shortBytes bytes, padded with zeros.
type short struct{ low, high uint64 }

var shortMasks = func() (masks [shortBytes + 1]short) {
	for n := range masks {
		masks[n] = short{1<<(8*n) - 1, 1<<(8*max(n-8, 0)) - 1}
	}
	return masks
}()

// peek needs shortBytes of capacity.
func peek(p []byte) short {
	whole, mask := p[:shortBytes], &shortMasks[len(p)]
	return short{binary.LittleEndian.Uint64(whole) & mask.low, binary.LittleEndian.Uint64(whole[8:]) & mask.high}
}

func hashOf(sortKey []byte) uint32 {
	if len(sortKey) > shortBytes {
		return uint32(xxh3.Hash(sortKey))
	}
	var padded [shortBytes]byte
	if cap(sortKey) < shortBytes {
		sortKey = padded[:copy(padded[:], sortKey)]
	}
	s := peek(sortKey)
	high, low := bits.Mul64(s.low^0xa0761d6478bd642f, s.high^0xe7037ed1a0b428db)
	return uint32((high ^ low) * 0x9e3779b97f4a7c15 >> 32)
}

func same(a, b []byte) bool {
	if len(a) > shortBytes || min(cap(a), cap(b)) < shortBytes {
		return bytes.Equal(a, b)
	}
	return len(a) == len(b) && peek(a) == peek(b)
}
