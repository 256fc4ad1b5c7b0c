// Package keyspec holds Hadoop's rules for keys: where a line is cut into key
// and value, which reducer gets a key, how keys are ordered, and which fields
// a field selection keeps.
package keyspec

import (
	"bytes"
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"sync"
)

// maxRanges bounds the -k options of a spec, since each may copy the whole key.
const maxRanges = 256

// position is F.C in a -k option. Both count from 1; in an end, 0 means "the last".
type position struct{ field, char int }

type flags struct{ numeric, reverse bool }

// keyRange is one -k option.
type keyRange struct {
	start, end position
	flags
}

var (
	flagsPattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^-([nr]*)(k.*)?$`) })
	rangePattern = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^(\d{1,9})(?:\.(\d{1,9}))?([nr]*)(?:,(\d{1,9})(?:\.(\d{1,9}))?([nr]*))?$`)
	})
)

// parseRanges reads options as sort(1) spells them. A blank spec has no ranges.
func parseRanges(spec string) ([]keyRange, error) {
	words := strings.Fields(spec)
	var ranges []keyRange
	var global string
	for i := 0; i < len(words); i++ {
		option := flagsPattern().FindStringSubmatch(words[i])
		if option == nil || words[i] == "-" {
			return nil, fmt.Errorf("bad key spec %q: unknown option %q; use -n, -r and -kF[.C][nr][,F[.C][nr]]", spec, words[i])
		}
		global += option[1]
		text, isRange := strings.CutPrefix(option[2], "k")
		if !isRange {
			continue
		}
		if text == "" && i+1 < len(words) {
			i++
			text = words[i]
		}
		r, ok := parseRange(text)
		if !ok {
			return nil, fmt.Errorf("bad key spec %q: cannot read %q; write -kF[.C][nr][,F[.C][nr]], counting fields and bytes from 1", spec, "-k"+text)
		}
		ranges = append(ranges, r)
	}
	if len(ranges) > maxRanges {
		return nil, fmt.Errorf("bad key spec: it has %d -k options, and the limit is %d", len(ranges), maxRanges)
	}
	if len(ranges) == 0 && len(words) > 0 {
		ranges = []keyRange{{start: position{1, 1}}}
	}
	for i := range ranges {
		ranges[i].flags = cmp.Or(ranges[i].flags, parseFlags(global))
	}
	return ranges, nil
}

func parseRange(text string) (keyRange, bool) {
	m := rangePattern().FindStringSubmatch(text)
	if m == nil {
		return keyRange{}, false
	}
	number := func(digits string) int {
		n, _ := strconv.Atoi(digits) // Absent is 0.
		return n
	}
	r := keyRange{
		start: position{number(m[1]), number(cmp.Or(m[2], "1"))},
		end:   position{number(m[4]), number(m[5])},
		flags: parseFlags(m[3] + m[6]),
	}
	return r, r.start.field > 0 && r.start.char > 0
}

func parseFlags(letters string) flags {
	return flags{numeric: strings.Contains(letters, "n"), reverse: strings.Contains(letters, "r")}
}

// of returns the bytes of key that the range names, and false if it starts at or past the key's end.
func (r *keyRange) of(key, separator []byte) ([]byte, bool) {
	field := skipFields(key, separator, 0, r.start.field-1)
	start := field + r.start.char - 1
	if field < 0 || start >= len(key) {
		return nil, false
	}
	if r.end.field == 0 {
		return key[start:], true
	}
	if r.end.field >= r.start.field {
		field = skipFields(key, separator, field, r.end.field-r.start.field)
	} else {
		field = skipFields(key, separator, 0, r.end.field-1)
	}
	end := len(key)
	if field >= 0 && r.end.char > 0 {
		end = min(end, field+r.end.char)
	} else if field >= 0 {
		if length := bytes.Index(key[field:], separator); length >= 0 {
			end = field + length
		}
	}
	return key[start:max(start, end)], true
}
