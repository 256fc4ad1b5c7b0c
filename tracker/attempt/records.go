package attempt

import (
	"bytes"
	"errors"
	"io"
	"sync"

	"github.com/jobtracker/jobtracker/internal/storage"
)

// blockBytes is how much moves at once: enough to make system calls rare, and little enough to stay in the cache.
const blockBytes = 256 << 10

var blocks = sync.Pool{New: func() any { return new([blockBytes]byte) }}

var newline = []byte{'\n'}

// emit takes a record, whose bytes are valid only during the call.
type emit func(key, value []byte) error

// eachBlock hands use one run of whole lines after another.
func eachBlock(lines *storage.Lines, use func(storage.Block) error) error {
	for {
		block, err := lines.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			err = use(block)
		}
		if err != nil {
			return err
		}
	}
}

// eachLine hands use each of the lines, without its LF.
func eachLine(lines []byte, use func(line []byte) error) error {
	for len(lines) > 0 {
		end := bytes.IndexByte(lines, '\n')
		if err := use(lines[:end]); err != nil {
			return err
		}
		lines = lines[end+1:]
	}
	return nil
}

func repeat(emit emit, key, value []byte, times int) error {
	for range times {
		if err := emit(key, value); err != nil {
			return err
		}
	}
	return nil
}

// copyBlocks is io.Copy with a pooled buffer.
func copyBlocks(to io.Writer, from io.Reader) (int64, error) {
	block := blocks.Get().(*[blockBytes]byte)
	defer blocks.Put(block)
	return io.CopyBuffer(struct{ io.Writer }{to}, from, block[:])
}

// lineWriter gathers records into blocks of "key SEPARATOR value LF".
type lineWriter struct {
	to        io.Writer
	separator []byte
	block     *[blockBytes]byte
	held      int
}

func newLineWriter(to io.Writer, separator []byte) *lineWriter {
	return &lineWriter{to: to, separator: separator, block: blocks.Get().(*[blockBytes]byte)}
}

func (w *lineWriter) add(key, value []byte) error {
	size := len(key) + len(w.separator) + len(value) + 1
	if size > blockBytes-w.held {
		return w.write(key, w.separator, value, newline)
	}
	line := w.block[w.held : w.held+size]
	at := copy(line, key)
	if len(w.separator) == 1 {
		line[at] = w.separator[0]
	} else {
		copy(line[at:], w.separator)
	}
	copy(line[at+len(w.separator):], value)
	line[size-1] = '\n'
	w.held += size
	return nil
}

// write adds bytes as they are. Large pieces are not copied.
func (w *lineWriter) write(pieces ...[]byte) error {
	const large = blockBytes / 8
	for _, piece := range pieces {
		if len(piece) >= large || len(piece) > blockBytes-w.held {
			if err := w.flush(); err != nil {
				return err
			}
		}
		if len(piece) < large {
			w.held += copy(w.block[w.held:], piece)
		} else if _, err := w.to.Write(piece); err != nil {
			return err
		}
	}
	return nil
}

func (w *lineWriter) flush() (err error) {
	if w.held > 0 {
		_, err = w.to.Write(w.block[:w.held])
		w.held = 0
	}
	return err
}

// free gives the block back, without flushing it.
func (w *lineWriter) free() {
	blocks.Put(w.block)
	w.block = nil
}
