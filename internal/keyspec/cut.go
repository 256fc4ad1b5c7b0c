package keyspec

import "bytes"

// Cut says where a line's key ends. The zero value cuts at the first tab.
type Cut struct {
	Separator []byte
	Fields    int // in the key
}

// Split drops the separator after the key. A line with too few fields is all key.
func (c Cut) Split(line []byte) (key, value []byte) {
	separator := orTab(c.Separator)
	at := skipFields(line, separator, 0, max(c.Fields, 1))
	if at < 0 {
		return line, nil
	}
	return line[:at-len(separator)], line[at:]
}

// FirstByte returns the separator, if the cut is at the first occurrence of a single byte.
func (c Cut) FirstByte() (byte, bool) {
	separator := orTab(c.Separator)
	return separator[0], len(separator) == 1 && c.Fields <= 1
}

// skipFields returns the offset after the nth separator from at, or -1.
func skipFields(text, separator []byte, at, n int) int {
	for range n {
		length := bytes.Index(text[at:], separator)
		if length < 0 {
			return -1
		}
		at += length + len(separator)
	}
	return at
}

var tab = []byte{'\t'}

func orTab(separator []byte) []byte {
	if len(separator) == 0 {
		return tab
	}
	return separator
}
