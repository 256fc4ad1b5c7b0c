package storage

import (
	"context"
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"
	"syscall"

	"github.com/jobtracker/jobtracker/internal/storage/paths"
)

// hidden reports whether jobs pass over a file or a folder of this name.
func hidden(name string) bool {
	return strings.HasPrefix(name, "_") || strings.HasPrefix(name, ".")
}

func visible(name string) bool { return !hidden(name) }

// Glob returns what a resolved pattern matches, hidden names too, in order of name.
func (s *Store) Glob(ctx context.Context, pattern string) ([]Entry, error) {
	files, err := s.fileSystem(pattern)
	if err != nil {
		return nil, err
	}
	return glob(ctx, files, pattern, func(string) bool { return true })
}

// glob lets a wildcard match only the names that pass keep.
func glob(ctx context.Context, files fileSystem, pattern string, keep func(string) bool) ([]Entry, error) {
	globs, err := paths.Alternatives(pattern)
	if err != nil {
		return nil, err
	}
	var matches []Entry
	for _, glob := range globs {
		root, rest := paths.SplitRoot(glob)
		found, err := match(ctx, files, root, strings.FieldsFunc(rest, func(c rune) bool { return c == '/' }), keep)
		if err != nil {
			return nil, err
		}
		matches = append(matches, found...)
	}
	return slices.CompactFunc(sorted(matches), func(a, b Entry) bool { return a.URI == b.URI && a.Dir == b.Dir }), nil
}

// match returns what lies below uri at the path that parts describe.
func match(ctx context.Context, files fileSystem, uri string, parts []string, keep func(string) bool) ([]Entry, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if len(parts) == 0 {
		entry, err := files.stat(ctx, uri)
		if err != nil {
			return nil, unlessAbsent(err)
		}
		return []Entry{entry}, nil
	}
	prefix, whole := paths.LiteralPrefix(parts[0])
	if whole {
		return match(ctx, files, paths.Join(uri, prefix), parts[1:], keep)
	}
	children, err := files.list(ctx, uri, prefix, func(name string) bool {
		return keep(name) && paths.Match(parts[0], name)
	})
	if err != nil || len(parts) == 1 {
		return children, unlessAbsent(err)
	}
	var matches []Entry
	for _, child := range children {
		if child.Dir {
			found, err := match(ctx, files, child.URI, parts[1:], keep)
			if err != nil {
				return nil, err
			}
			matches = append(matches, found...)
		}
	}
	return matches, nil
}

func unlessAbsent(err error) error {
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return nil
	}
	return err
}

func sorted(entries []Entry) []Entry {
	slices.SortFunc(entries, func(a, b Entry) int { return strings.Compare(a.URI, b.URI) })
	return entries
}

// Name returns the last element of the entry's path.
func (e Entry) Name() string { return path.Base(e.URI) }
