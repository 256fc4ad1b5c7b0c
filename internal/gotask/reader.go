package gotask

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"io"
)

// ErrCutShort means that a stream ended before its writer closed it.
var ErrCutShort = errors.New("the records were cut short")

var errDamaged = errors.New("the records are damaged; something else may have written to the same stdout")

// Reader reads a stream of records.
type Reader struct {
	scanner      *bufio.Scanner
	stray        func([]byte)
	begun, ended bool
	key, value   []byte
	combined     uint64
}

// NewReader hands stray whatever comes before or after the stream.
func NewReader(from io.Reader, stray func(text []byte)) *Reader {
	r := &Reader{scanner: bufio.NewScanner(from), stray: stray}
	r.scanner.Buffer(make([]byte, bufferBytes), MaxRecordBytes+2*binary.MaxVarintLen64)
	r.scanner.Split(r.split)
	return r
}

// Next moves to the next record, and ends the life of the last one's bytes. When it returns false, see Err.
func (r *Reader) Next() bool { return r.scanner.Scan() }

// Key returns the present record's key.
func (r *Reader) Key() []byte { return r.key }

// Value returns the present record's value.
func (r *Reader) Value() []byte { return r.value }

// Combined returns what the writer gave to Close.
func (r *Reader) Combined() uint64 { return r.combined }

// Err returns nil only if the stream was whole.
func (r *Reader) Err() error {
	if err := r.scanner.Err(); err != nil || r.ended {
		return err
	}
	return ErrCutShort
}

// split takes all that it can in one call: a Scanner that is given no token reads again, or stops.
func (r *Reader) split(data []byte, atEOF bool) (advance int, token []byte, err error) {
	if !r.begun {
		if advance = r.skipToMagic(data, atEOF); !r.begun {
			return advance, nil, nil
		}
	}
	if !r.ended {
		size, err := r.parse(data[advance:])
		if advance += size; size == 0 || err != nil {
			return advance, nil, err
		} else if !r.ended {
			return advance, data[:0], nil
		}
	}
	r.pass(data[advance:])
	return len(data), nil, nil
}

func (r *Reader) skipToMagic(data []byte, atEOF bool) int {
	text, _, found := bytes.Cut(data, []byte(magic))
	if r.begun = found; found {
		r.pass(text)
		return len(text) + len(magic)
	}
	if !atEOF {
		text = data[:max(0, len(data)-len(magic))]
	}
	r.pass(text)
	return len(text)
}

func (r *Reader) pass(text []byte) {
	if len(text) > 0 {
		r.stray(text)
	}
}

// parse returns the size of the record or the end mark at the start of data, or 0 if it is not all there.
func (r *Reader) parse(data []byte) (size int, err error) {
	first, n := binary.Uvarint(data)
	second, m := binary.Uvarint(data[max(n, 0):])
	switch {
	case n < 0 || m < 0:
		return 0, errDamaged
	case n == 0 || m == 0:
		return 0, nil
	case first == 0:
		r.ended, r.combined = true, second
		return n + m, nil
	case first-1 > MaxRecordBytes || second > MaxRecordBytes-(first-1):
		return 0, errDamaged
	}
	middle := n + m + int(first-1)
	if size = middle + int(second); size > len(data) {
		return 0, nil
	}
	r.key, r.value = data[n+m:middle], data[middle:size]
	return size, nil
}
