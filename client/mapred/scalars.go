package mapred

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/bits"
	"strings"
)

// zeroMark begins 0. An integer of n bytes begins with zeroMark+n, or with zeroMark-1-n if it is negative.
const zeroMark = 0x80

func appendInteger(to []byte, n uint64, negative bool) []byte {
	length := (bits.Len64(n) + 7) / 8
	mark := zeroMark + length
	if negative {
		length = (bits.Len64(^n) + 7) / 8
		mark = zeroMark - 1 - length
	}
	to = append(to, byte(mark))
	for i := length - 1; i >= 0; i-- {
		to = append(to, byte(n>>(8*i)))
	}
	return to
}

func readInteger(data []byte) (n uint64, rest []byte) {
	length := int(data[0]) - zeroMark
	if length < 0 {
		n, length = math.MaxUint64, -1-length
	}
	for _, b := range data[1 : 1+length] {
		n = n<<8 | uint64(b)
	}
	return n, data[1+length:]
}

const signBit = 1 << 63

func appendFloat(to []byte, x float64, isKey bool) []byte {
	if isKey && x == 0 {
		x = 0 // -0 is the same key.
	}
	if n := math.Float64bits(x); n&signBit != 0 {
		return binary.BigEndian.AppendUint64(to, ^n)
	}
	return binary.BigEndian.AppendUint64(to, math.Float64bits(x)|signBit)
}

func readFloat(data []byte) float64 {
	n := binary.BigEndian.Uint64(data)
	if n&signBit == 0 {
		return math.Float64frombits(^n)
	}
	return math.Float64frombits(n &^ signBit)
}

const zero, escapedZero, stringEnd = "\x00", "\x00\xff", "\x00\x00"

func appendString(to []byte, text string, last bool) []byte {
	if last {
		return append(to, text...)
	}
	return append(append(to, strings.ReplaceAll(text, zero, escapedZero)...), stringEnd...)
}

func readString(data []byte, last bool) (text string, rest []byte) {
	if last {
		return string(data), nil
	}
	escaped, rest, _ := bytes.Cut(data, []byte(stringEnd))
	return strings.ReplaceAll(string(escaped), escapedZero, zero), rest
}
