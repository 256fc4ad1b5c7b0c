package storage

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"sync"

	"golang.org/x/sys/unix"
)

// MaxLineBytes bounds a line of input, or of what a program prints.
const MaxLineBytes = 300 << 20

// ErrLineTooLong means that a line is past MaxLineBytes.
var ErrLineTooLong = fmt.Errorf("a line is longer than %d MiB, the limit for a record", MaxLineBytes>>20)

const bufferBytes = 256 << 10

var (
	buffers       = sync.Pool{New: func() any { return new([bufferBytes]byte) }}
	byteOrderMark = []byte("\xef\xbb\xbf")
)

// Block is one or more whole lines, each ended by one LF.
type Block struct {
	Data   []byte
	Offset int64 // Of the first line, in the decompressed file.
}

// Lines cuts a stream into blocks of whole lines. LF, CRLF, a bare CR and the stream's end each end a line.
type Lines struct {
	source io.Reader
	file   *pinnedFile // Nil unless the stream is an input file.
	err    error       // What source last returned.

	pooled  *[bufferBytes]byte
	mapped  []byte // Nil until a line outgrows pooled.
	buffer  []byte
	data    []byte // What is read and not yet handed out.
	scanned int    // The length of the prefix of data that holds no line end.
	offset  int64  // Of data.

	lastStart  int64 // A line that starts later is not ours.
	maxBytes   int   // A longer line is an error,
	skipOver   int   // or, if longer than this, passed over. 0 skips none.
	exact      bool  // Offset plus a line's index in Data must be that line's offset.
	singly     bool  // A block is one line.
	discarding bool  // The current line is not wanted.
	afterCR    bool  // An LF now belongs to the previous line.
}

// NewLines reads lines from r, handing them out as soon as they are whole.
func NewLines(r io.Reader) *Lines {
	pooled := buffers.Get().(*[bufferBytes]byte)
	return &Lines{source: r, pooled: pooled, buffer: pooled[:], lastStart: math.MaxInt64, maxBytes: MaxLineBytes}
}

// Next returns the next block, which is the caller's until the next call. It returns io.EOF after the last.
func (l *Lines) Next() (Block, error) {
	for {
		if l.afterCR && len(l.data) > 0 {
			if l.afterCR = false; l.data[0] == '\n' {
				l.take(1)
			}
		}
		if l.offset > l.lastStart {
			return Block{}, l.finish(io.EOF)
		}
		end := l.blockEnd()
		if end < 0 {
			if err := l.fill(); err != nil {
				return Block{}, l.finish(err)
			}
			continue
		}
		block := Block{Offset: l.offset}
		block.Data = l.take(end + 1)
		l.afterCR = block.Data[end] == '\r'
		if l.discarding || l.skipOver > 0 && end > l.skipOver {
			l.discarding = false
			continue
		}
		if l.file != nil && block.Offset == 0 {
			block.Data = bytes.TrimPrefix(block.Data, byteOrderMark)
		}
		block.Data = foldLineEnds(block.Data)
		return block, nil
	}
}

// blockEnd returns the index in data of the line end that closes the next block, or -1.
func (l *Lines) blockEnd() int {
	if l.singly || l.discarding || l.skipOver > 0 || l.exact && l.offset == 0 {
		return l.lineEndFrom(l.scanned)
	}
	end := l.lastLineEnd()
	if end < 0 {
		return -1
	}
	if owned := l.lastStart - l.offset; owned < int64(end) {
		end = l.lineEndFrom(int(owned))
	}
	if l.exact {
		if cr := bytes.IndexByte(l.data[:end], '\r'); cr >= 0 {
			return cr
		}
	}
	return end
}

// lastLineEnd steps back through a long line by windows, since only a forward search takes many bytes at a time.
func (l *Lines) lastLineEnd() int {
	const windowBytes = 1 << 10
	for end := len(l.data); end > l.scanned; end -= windowBytes {
		start := max(end-windowBytes, l.scanned)
		if window := l.data[start:end]; bytes.IndexByte(window, '\n') >= 0 || bytes.IndexByte(window, '\r') >= 0 {
			return start + bytes.LastIndexAny(window, "\r\n")
		}
	}
	return -1
}

func (l *Lines) lineEndFrom(start int) int {
	if i := bytes.IndexAny(l.data[start:], "\r\n"); i >= 0 {
		return start + i
	}
	return -1
}

func (l *Lines) take(n int) []byte {
	taken := l.data[:n:n]
	l.data, l.scanned = l.data[n:], 0
	l.offset += int64(n)
	return taken
}

// fill adds to data, which holds no line end.
func (l *Lines) fill() error {
	if l.discarding || l.skipOver > 0 && len(l.data) > l.skipOver {
		l.discarding = true
		l.take(len(l.data))
	}
	if len(l.data) > l.maxBytes {
		return ErrLineTooLong
	}
	if err := l.makeRoom(); err != nil {
		return err
	}
	l.scanned = len(l.data)
	if l.err == nil {
		var n int
		n, l.err = l.source.Read(l.data[len(l.data):min(cap(l.data), len(l.data)+bufferBytes)])
		l.data = l.data[:len(l.data)+n]
		return nil
	}
	onlyMark := l.file != nil && l.offset == 0 && bytes.Equal(l.data, byteOrderMark)
	if !errors.Is(l.err, io.EOF) || len(l.data) == 0 || onlyMark {
		return l.err
	}
	l.data = append(l.data, '\n')
	return nil
}

// makeRoom leaves data at the start of a buffer that has space after it.
func (l *Lines) makeRoom() (err error) {
	if len(l.data) == len(l.buffer) {
		// Outside the heap, a long line costs the pages that it fills and no more, and Close returns them at once.
		if l.mapped, err = unix.Mmap(-1, 0, l.maxBytes+1, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON); err != nil {
			return fmt.Errorf("reserve memory for a long line: %w", err)
		}
		l.buffer = l.mapped
	} else if cap(l.data) == cap(l.buffer) {
		return nil
	}
	l.data = l.buffer[:copy(l.buffer, l.data)]
	return nil
}

func (l *Lines) finish(err error) error {
	if l.file != nil {
		return l.file.finish(err)
	}
	return err
}

// Consumed returns how many stored bytes of a split have been read. Any goroutine may call it.
func (l *Lines) Consumed() uint64 {
	if l.file == nil {
		return 0
	}
	return uint64(min(l.file.consumed.Load(), l.file.length))
}

// Close releases the buffer, and a split's file. It does not close the reader given to NewLines.
func (l *Lines) Close() error {
	if l.pooled == nil {
		return nil
	}
	buffers.Put(l.pooled)
	if l.mapped != nil {
		_ = unix.Munmap(l.mapped) // It fails only for what is not mapped.
	}
	l.pooled, l.buffer, l.data, l.lastStart = nil, nil, nil, -1
	if l.file != nil {
		return l.file.close()
	}
	return nil
}

// foldLineEnds turns each CRLF and bare CR into an LF, in place.
func foldLineEnds(data []byte) []byte {
	cr := bytes.IndexByte(data, '\r')
	if cr < 0 {
		return data
	}
	folded, rest := data[:cr], data[cr:]
	for len(rest) > 0 {
		rest = bytes.TrimPrefix(rest[1:], []byte{'\n'})
		folded = append(folded, '\n')
		if cr = bytes.IndexByte(rest, '\r'); cr < 0 {
			cr = len(rest)
		}
		folded, rest = append(folded, rest[:cr]...), rest[cr:]
	}
	return folded
}
