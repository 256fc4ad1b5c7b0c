package keyspec

import (
	"bytes"
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/jobtracker/jobtracker/api"
)

// maxSelected bounds the fields that a list names, since an absent one still prints a separator.
const maxSelected = 100_000

// Selection is Hadoop's FieldSelectionMapReduce. It is not safe for concurrent use.
type Selection struct {
	DropsOpenKeys bool // The spec has an N- among its keys, which selects nothing.

	separator  []byte         // joins fields
	pattern    *regexp.Regexp // cuts fields; nil if literal does
	literal    []byte
	key, value fieldList
	fields     [][]byte
}

// fieldList is one side of a spec.
type fieldList struct {
	listed []int
	from   int // of the open range, or -1
	joined []byte
}

// NewSelection reads a spec such as "2,1:0,3-".
func NewSelection(spec *api.FieldSelection) (*Selection, error) {
	separator := cmp.Or(spec.GetSeparator(), "\t")
	pattern, err := regexp.Compile(separator)
	if err != nil {
		return nil, fmt.Errorf("bad field separator %q, which is a regular expression: %w", separator, err)
	}
	s := &Selection{separator: []byte(separator), pattern: pattern}
	if literal, whole := pattern.LiteralPrefix(); whole && literal != "" && !strings.ContainsAny(separator, "^$") {
		s.pattern, s.literal = nil, []byte(literal)
	}
	keys, values, _ := strings.Cut(spec.GetSpec(), ":")
	if err := cmp.Or(s.key.parse(keys), s.value.parse(values)); err != nil {
		return nil, fmt.Errorf("bad field selection %q: %w; write KEYS:VALUES, each a list of N, A-B or N-, counting from 0", spec.GetSpec(), err)
	}
	// Hadoop passes over an open range among the keys. We do too, unless that would leave nothing at all.
	if s.DropsOpenKeys = s.key.from >= 0 && (len(s.key.listed) > 0 || !s.value.empty()); s.DropsOpenKeys {
		s.key.from = -1
	}
	return s, nil
}

func (l *fieldList) parse(list string) error {
	l.from = -1
	for item := range strings.SplitSeq(list, ",") {
		if item = strings.TrimSpace(item); item == "" {
			continue
		}
		firstText, lastText, isRange := strings.Cut(item, "-")
		first, firstErr := strconv.ParseUint(cmp.Or(firstText, "0"), 10, 31)
		last, lastErr := strconv.ParseUint(cmp.Or(lastText, firstText, "0"), 10, 31)
		switch {
		case firstErr != nil || lastErr != nil || last < first:
			return fmt.Errorf("cannot read %q", item)
		case isRange && lastText == "":
			l.from = int(first)
		case len(l.listed)+int(last-first) >= maxSelected:
			return fmt.Errorf("it names more than %d fields", maxSelected)
		default:
			for field := first; field <= last; field++ {
				l.listed = append(l.listed, int(field))
			}
		}
	}
	return nil
}

// Select cuts each part into fields, numbered on from one part to the next.
// If the spec names no key, the value is the key. The results last until the next call.
func (s *Selection) Select(parts ...[]byte) (key, value []byte) {
	s.fields = s.fields[:0]
	for _, part := range parts {
		s.cut(part)
	}
	key, value = s.key.join(s.fields, s.separator), s.value.join(s.fields, s.separator)
	if s.key.empty() {
		return value, nil
	}
	return key, value
}

// OneSided reports whether the spec names only keys or only values. A reducer then writes no separator after them.
func (s *Selection) OneSided() bool { return s.key.empty() || s.value.empty() }

func (l *fieldList) empty() bool { return len(l.listed) == 0 && l.from < 0 }

// cut is Java's String.split: empty fields at the end vanish, unless the text is empty.
func (s *Selection) cut(text []byte) {
	before := len(s.fields)
	if s.pattern == nil {
		for field := range bytes.SplitSeq(text, s.literal) {
			s.fields = append(s.fields, field)
		}
	} else {
		start := 0
		for _, match := range s.pattern.FindAllIndex(text, -1) {
			if match[1] > 0 {
				s.fields, start = append(s.fields, text[start:match[0]]), match[1]
			}
		}
		s.fields = append(s.fields, text[start:])
	}
	for len(text) > 0 && len(s.fields) > before && len(s.fields[len(s.fields)-1]) == 0 {
		s.fields = s.fields[:len(s.fields)-1]
	}
}

// join ends each field with the separator and then, as Hadoop does, drops only the last character.
func (l *fieldList) join(fields [][]byte, separator []byte) []byte {
	l.joined = l.joined[:0]
	for _, i := range l.listed {
		if i < len(fields) {
			l.joined = append(l.joined, fields[i]...)
		}
		l.joined = append(l.joined, separator...)
	}
	for i := l.from; i >= 0 && i < len(fields); i++ {
		l.joined = append(append(l.joined, fields[i]...), separator...)
	}
	_, last := utf8.DecodeLastRune(l.joined)
	return l.joined[:len(l.joined)-last]
}
