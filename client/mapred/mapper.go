package mapred

import (
	"bufio"
	"bytes"
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/jobtracker/jobtracker/internal/gotask"
)

const (
	defaultCombineBytes = 64 << 20
	inputBlockBytes     = 128 << 10
)

// Mapper is handed to a step's Map function.
type Mapper[K comparable, V any] struct {
	*Task
	keys   *codec[K]
	values *codec[V]
	file   string
	sorted bool      // The step has reduces.
	table  *table[V] // Nil if it does not combine.
}

// File returns the input that is being read, as file:/path or s3://bucket/key.
func (m *Mapper[K, V]) File() string { return m.file }

// Emit adds a record. It keeps nothing that the key or the value points to.
func (m *Mapper[K, V]) Emit(key K, value V) {
	switch {
	case m.table != nil:
		extraBytes := 0
		if m.values.points {
			value, extraBytes = m.values.clone(value)
		}
		m.table.add(m.keys.view(key), value, extraBytes)
	case m.sorted:
		m.note(m.out.Add(m.keys.encode(key), m.values.encode(value)))
	default:
		m.writeLine(m.values.appendText(m.keys.appendText(m.line, key), value))
	}
}

// run returns how many records went into combining.
func (m *Mapper[K, V]) run(s Step[K, V], in io.Reader) (combined uint64, err error) {
	if m.sorted = s.reduces() > 0; s.Combine != nil {
		m.table = newTable(s.Combine, cmp.Or(s.CombineBytes, defaultCombineBytes), func(key []byte, value V) {
			m.note(m.out.Add(key, m.values.encode(value)))
		})
	}
	blocks := bufio.NewScanner(in)
	blocks.Buffer(make([]byte, inputBlockBytes), gotask.MaxRecordBytes+1)
	blocks.Split(wholeLines)
	for m.err == nil && blocks.Scan() {
		// One string a block, rather than one a line.
		for text := blocks.Text(); text != ""; {
			end := strings.IndexByte(text, '\n')
			if err := s.Map(m, text[:end]); err != nil {
				return 0, fmt.Errorf("%w\nin the line %.200q", err, text[:end])
			}
			text = text[end+1:]
		}
	}
	if m.table != nil {
		combined = m.table.finish()
	}
	return combined, blocks.Err()
}

// wholeLines relies on the tracker, which ends every line.
func wholeLines(data []byte, _ bool) (advance int, token []byte, err error) {
	if bytes.IndexByte(data, '\n') < 0 { // Far quicker than LastIndexByte over a huge line.
		return 0, nil, nil
	}
	end := bytes.LastIndexByte(data, '\n') + 1
	return end, data[:end], nil
}
