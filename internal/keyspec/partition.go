package keyspec

import (
	"math"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/jobtracker/jobtracker/api"
)

// Partitioner sends each key to the reducer that Hadoop would.
type Partitioner struct {
	reduces   uint32
	byFields  bool
	ranges    []keyRange
	separator []byte
}

// NewPartitioner makes a KeyFieldBasedPartitioner, or the default one from a nil spec.
func NewPartitioner(spec *api.Partitioner, reduces uint32) (*Partitioner, error) {
	ranges, err := parseRanges(spec.GetKeySpec())
	if err != nil {
		return nil, err
	}
	return &Partitioner{reduces: reduces, byFields: spec != nil, ranges: ranges, separator: orTab(spec.GetFieldSeparator())}, nil
}

// Partition returns the key's reducer.
func (p *Partitioner) Partition(key []byte) uint32 {
	switch {
	case p.reduces <= 1:
		return 0
	case p.byFields:
		return p.hashFields(key) & math.MaxInt32 % p.reduces
	}
	return hashBytes(1, key) & math.MaxInt32 % p.reduces
}

func (p *Partitioner) hashFields(key []byte) (h uint32) {
	if !utf8.Valid(key) {
		key = recodeAsJava(key)
	}
	if len(p.ranges) == 0 {
		return hashUTF16(key)
	}
	for i := range p.ranges {
		part, _ := p.ranges[i].of(key, p.separator)
		h = hashBytes(h, part)
	}
	return h
}

// hashBytes is h = 31h + b over signed bytes, four at a time to shorten the chain of multiplications.
func hashBytes(h uint32, text []byte) uint32 {
	signed := func(b byte) uint32 { return uint32(int8(b)) }
	for ; len(text) >= 4; text = text[4:] {
		h = h*(31*31*31*31) + (signed(text[0])*(31*31*31) + signed(text[1])*(31*31) + signed(text[2])*31 + signed(text[3]))
	}
	for _, b := range text {
		h = 31*h + signed(b)
	}
	return h
}

// hashUTF16 is Java's String.hashCode.
func hashUTF16(text []byte) (h uint32) {
	for _, r := range string(text) {
		if utf16.RuneLen(r) == 2 {
			high, low := utf16.EncodeRune(r)
			h, r = 31*h+uint32(high), low
		}
		h = 31*h + uint32(r)
	}
	return h
}

// recodeAsJava replaces each malformed sequence by one U+FFFD, where Go would replace each byte.
func recodeAsJava(text []byte) []byte {
	valid := make([]byte, 0, len(text)+8)
	for len(text) > 0 {
		r, size := utf8.DecodeRune(text)
		if r == utf8.RuneError && size == 1 {
			size = malformedLength(text)
		}
		valid, text = utf8.AppendRune(valid, r), text[size:]
	}
	return valid
}

// malformedLength counts the bytes that could still have begun a character.
func malformedLength(text []byte) int {
	var head [utf8.UTFMax]byte
	available := copy(head[:], text)
	if head[0] == 0xed { // Java takes an encoded surrogate as one fault.
		head[0] = 0xe1
	}
	for n := 1; n <= available; n++ {
		if utf8.Valid(head[:n]) {
			return n
		}
		if utf8.FullRune(head[:n]) {
			return max(n-1, 1)
		}
	}
	return available
}
