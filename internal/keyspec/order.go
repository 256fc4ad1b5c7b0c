package keyspec

import (
	"bytes"
	"encoding/binary"
	"math"

	"github.com/jobtracker/jobtracker/api"
)

// Order is a KeyFieldBasedComparator, as an encoding: two keys compare as their
// sort keys do, byte by byte. So a key is parsed once, not at each comparison.
//
// A sort key is the encodings of the ranges, none of which is a prefix of another:
//
//	missing   00
//	text      01 bytes 00                 00 is written 01 01, and 01 as 01 02
//	negative  01 ^magnitude
//	zero      02
//	positive  03 magnitude                the count of whole digits, 1+each pair of digits, 00
//
// A reversed range has all its bits inverted.
type Order struct {
	ranges    []keyRange
	separator []byte
}

const (
	tagMissing  = 0
	tagText     = 1
	tagNegative = 1
	tagZero     = 2
	tagPositive = 3
)

// NewOrder returns nil if keys are simply ordered as unsigned bytes.
func NewOrder(spec *api.Comparator) (*Order, error) {
	ranges, err := parseRanges(spec.GetKeySpec())
	if len(ranges) == 0 {
		return nil, err
	}
	return &Order{ranges: ranges, separator: orTab(spec.GetFieldSeparator())}, nil
}

// AppendSortKey appends the key's encoding to dst.
func (o *Order) AppendSortKey(dst, key []byte) []byte {
	for i := range o.ranges {
		r, start := &o.ranges[i], len(dst)
		switch part, present := r.of(key, o.separator); {
		case !present:
			dst = append(dst, tagMissing)
		case r.numeric:
			dst = appendNumber(dst, part)
		default:
			dst = appendText(dst, part)
		}
		if r.reverse {
			invert(dst[start:])
		}
	}
	return dst
}

func appendText(dst, text []byte) []byte {
	dst = append(dst, tagText)
	plain := 0
	for i, b := range text {
		if b <= 1 {
			dst = append(append(dst, text[plain:i]...), 1, b+1)
			plain = i + 1
		}
	}
	return append(append(dst, text[plain:]...), 0)
}

func appendNumber(dst, text []byte) []byte {
	text, negative := bytes.CutPrefix(text, []byte{'-'})
	for len(text) > 0 && text[0] == '0' {
		text = text[1:]
	}
	whole := leadingDigits(text)
	var fraction []byte
	if rest := text[len(whole):]; len(rest) > 0 && rest[0] == '.' {
		fraction = bytes.TrimRight(leadingDigits(rest[1:]), "0")
	}
	switch {
	case len(whole) == 0 && len(fraction) == 0:
		return append(dst, tagZero)
	case negative:
		start := len(dst) + 1
		dst = appendMagnitude(append(dst, tagNegative), whole, fraction)
		invert(dst[start:])
		return dst
	}
	return appendMagnitude(append(dst, tagPositive), whole, fraction)
}

func appendMagnitude(dst, whole, fraction []byte) []byte {
	if len(whole) < math.MaxUint8 {
		dst = append(dst, byte(len(whole)))
	} else {
		dst = binary.BigEndian.AppendUint32(append(dst, math.MaxUint8), uint32(len(whole)))
	}
	return append(appendDigitPairs(appendDigitPairs(dst, whole), fraction), 0)
}

func appendDigitPairs(dst, digits []byte) []byte {
	for ; len(digits) >= 2; digits = digits[2:] {
		dst = append(dst, 1+(digits[0]-'0')*10+(digits[1]-'0'))
	}
	if len(digits) == 1 {
		dst = append(dst, 1+(digits[0]-'0')*10)
	}
	return dst
}

func leadingDigits(text []byte) []byte {
	for i, b := range text {
		if b < '0' || b > '9' {
			return text[:i]
		}
	}
	return text
}

func invert(encoded []byte) {
	for i := range encoded {
		encoded[i] = ^encoded[i]
	}
}
