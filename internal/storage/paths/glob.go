package paths

import (
	"errors"
	"fmt"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

const (
	globCharacters = `*?[]{}\`
	// maxAlternatives bounds what the braces of one glob expand to.
	maxAlternatives = 100_000
	maxExpandBytes  = 64 << 20
)

// EscapeGlob returns the glob that matches only name.
func EscapeGlob(name string) string {
	var b strings.Builder
	for _, c := range []byte(name) {
		if strings.IndexByte(globCharacters, c) >= 0 {
			b.WriteByte('\\')
		}
		b.WriteByte(c)
	}
	return b.String()
}

// LiteralPrefix returns the text before a glob's first wildcard, and whether that is all of it.
func LiteralPrefix(glob string) (prefix string, whole bool) {
	var b strings.Builder
	for i := 0; i < len(glob); i++ {
		if c := glob[i]; c == '*' || c == '?' || c == '[' {
			return b.String(), false
		} else if c == '\\' && i+1 < len(glob) {
			i++
		}
		b.WriteByte(glob[i])
	}
	return b.String(), true
}

// indexOutsideBraces finds the first c that is neither escaped nor within braces.
func indexOutsideBraces(s string, c byte) int {
	depth := 0
	for i := 0; i < len(s); i++ {
		switch {
		case s[i] == c && depth == 0:
			return i
		case s[i] == '\\':
			i++
		case s[i] == '{':
			depth++
		case s[i] == '}' && depth > 0:
			depth--
		}
	}
	return -1
}

func splitAlternatives(list string) []string {
	var pieces []string
	for {
		comma := indexOutsideBraces(list, ',')
		if comma < 0 {
			return append(pieces, list)
		}
		pieces, list = append(pieces, list[:comma]), list[comma+1:]
	}
}

// Alternatives expands a glob's braces, which may span folders, and checks the results.
func Alternatives(pattern string) ([]string, error) {
	var globs []string
	budget := maxExpandBytes
	for pending := []string{pattern}; len(pending) > 0; {
		glob := pending[len(pending)-1]
		pending = pending[:len(pending)-1]
		open := indexOutsideBraces(glob, '{')
		if open < 0 {
			if err := checkGlob(glob); err != nil {
				return nil, err
			}
			globs = append(globs, glob)
			continue
		}
		length := indexOutsideBraces(glob[open+1:], '}')
		if length < 0 {
			return nil, errors.New(`the glob has an unclosed {; write \{ for the character itself`)
		}
		for _, choice := range splitAlternatives(glob[open+1 : open+1+length]) {
			pending = append(pending, glob[:open]+choice+glob[open+2+length:])
			if budget -= len(pending[len(pending)-1]); budget < 0 || len(pending)+len(globs) > maxAlternatives {
				return nil, fmt.Errorf("the glob's braces expand past the limit of %d names or %d MiB; use * or name a folder", maxAlternatives, maxExpandBytes>>20)
			}
		}
	}
	return globs, nil
}

func checkGlob(glob string) error {
	for part := range strings.SplitSeq(glob, "/") {
		name, whole := LiteralPrefix(part)
		if whole && name == ".." {
			return errors.New("braces cannot hold ..; give each path on its own")
		}
		if !whole && !doublestar.ValidatePattern(part) {
			return errors.New(`the glob is malformed; write \[ for the character itself`)
		}
	}
	return nil
}

// Match reports whether one element of a glob that Alternatives returned matches a name.
func Match(glob, name string) bool { return doublestar.MatchUnvalidated(glob, name) }

// Literal returns the one name that a pattern can match, if it has no wildcard or braces.
func Literal(pattern string) (name string, ok bool) {
	name, whole := LiteralPrefix(pattern)
	return name, whole && indexOutsideBraces(pattern, '{') < 0
}
