package shuffle

import (
	"bytes"
	"io"
	"sync"

	"github.com/zeebo/xxh3"

	"github.com/jobtracker/jobtracker/api"
)

// Records are sorted records. Apart from Size and Done, it is not safe for concurrent use.
type Records struct {
	merge
	release func()
	size    int64

	current         *cursor
	group           groupKey
	newGroup        bool
	groups, records int64
}

// Next moves to the next record, and ends the life of the last one's bytes. When it returns false, see Err.
func (r *Records) Next() bool {
	c := r.next()
	if c == nil {
		return false
	}
	r.current = c
	if r.newGroup = r.group.change(r.winner.word, c.sortKey) || r.records == 0; r.newGroup {
		r.groups++
	}
	r.records += c.repeats
	return true
}

// Key must not be written to.
func (r *Records) Key() []byte { return r.current.key[:len(r.current.key):len(r.current.key)] }

// Value must not be written to.
func (r *Records) Value() []byte { return r.current.value[:len(r.current.value):len(r.current.value)] }

// Repeats is how many times in a row the record occurs. The next may still be the same.
func (r *Records) Repeats() int64 { return r.current.repeats }

// NewGroup reports whether the job's comparator tells the key from the one before.
func (r *Records) NewGroup() bool { return r.newGroup }

// Err is what ended the records early. It is a *FetchError if a map's output is at fault.
func (r *Records) Err() error { return r.err }

// Size is the bytes of all segments.
func (r *Records) Size() int64 { return r.size }

// Done is how much of Size has been read.
func (r *Records) Done() int64 { return min(r.loaded.Load(), r.size) }

// Count adds a reduce's built-in counters.
func (r *Records) Count(counters *api.Counters) {
	counters.Add(api.Counter_REDUCE_SHUFFLE_BYTES, r.size)
	counters.Add(api.Counter_REDUCE_INPUT_GROUPS, r.groups)
	counters.Add(api.Counter_REDUCE_INPUT_RECORDS, r.records)
}

// Close frees the memory and files.
func (r *Records) Close() {
	r.close()
	if r.release != nil {
		r.release()
	}
	r.current, r.release = nil, nil
}

const textBufferBytes = 128 << 10

var textBuffers = sync.Pool{New: func() any { return new([textBufferBytes]byte) }}

// WriteText writes the remaining records as lines of key, separator and value.
func (r *Records) WriteText(w io.Writer, separator []byte) error {
	pooled := textBuffers.Get().(*[textBufferBytes]byte)
	defer textBuffers.Put(pooled)
	text := pooled[:0]
	for r.Next() {
		c := r.current
		size := len(c.key) + len(separator) + len(c.value) + 1
		for left := c.repeats; left > 0; {
			if len(text)+size > textBufferBytes {
				if err := writeAll(w, text); err != nil {
					return err
				}
				text = text[:0]
			}
			if size > textBufferBytes {
				if err := writeAll(w, c.key, separator, c.value, []byte{'\n'}); err != nil {
					return err
				}
				left--
				continue
			}
			text = append(text, c.key...)
			if len(separator) == 1 {
				text = append(text, separator[0])
			} else {
				text = append(text, separator...)
			}
			text = append(append(text, c.value...), '\n')
			if left--; left > 0 {
				text, left = repeatLine(text, size, left)
			}
		}
	}
	if r.err != nil {
		return r.err
	}
	return writeAll(w, text)
}

// repeatLine appends as many of n copies of the last line as fit, by doubling, and returns how many did not.
func repeatLine(text []byte, size int, n int64) ([]byte, int64) {
	fit := min(n, int64((cap(text)-len(text))/size))
	start := len(text) - size
	text = text[:len(text)+int(fit)*size]
	for lines, filled := text[start:], size; filled < len(lines); {
		filled += copy(lines[filled:], lines[:filled])
	}
	return text, n - fit
}

func writeAll(w io.Writer, parts ...[]byte) error {
	for _, part := range parts {
		if len(part) == 0 {
			continue
		}
		if _, err := w.Write(part); err != nil {
			return err
		}
	}
	return nil
}

// groupKey remembers a sort key, whose own bytes do not last. A very long one is known by its 128-bit hash.
type groupKey struct {
	word uint64
	rest []byte
}

const maxGroupKeyBytes = 4 << 10

// change remembers the key, and reports whether it differs from the last.
func (g *groupKey) change(word uint64, key []byte) bool {
	changed := word != g.word
	if g.word = word; !goesOn(word) {
		return changed
	}
	rest := key[wordBytes:]
	if len(key) > maxGroupKeyBytes {
		hash := xxh3.Hash128(key).Bytes()
		rest = hash[:]
	}
	if changed = changed || !bytes.Equal(rest, g.rest); changed {
		g.rest = append(g.rest[:0], rest...)
	}
	return changed
}
