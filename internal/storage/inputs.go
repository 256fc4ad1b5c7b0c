package storage

import (
	"context"
	"errors"
	"io/fs"
	"slices"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/internal/storage/objects"
	"github.com/jobtracker/jobtracker/internal/storage/paths"
)

// inputs returns the files that patterns name: by pattern, then by name. A file named twice is there twice.
func (s *Store) inputs(ctx context.Context, patterns []string) ([]Entry, error) {
	var all []Entry
	for _, pattern := range patterns {
		found, err := s.input(ctx, pattern)
		if errors.Is(err, fs.ErrPermission) || errors.Is(err, objects.ErrNoBucket) {
			return nil, fatal(api.Cause_CAUSE_INPUT_MISSING, "input %s cannot be read: %w", pattern, err)
		}
		if err != nil {
			return nil, err
		}
		if all = append(all, found...); len(all) > api.MaxSplits {
			return nil, tooManySplits()
		}
	}
	return all, nil
}

func (s *Store) input(ctx context.Context, pattern string) ([]Entry, error) {
	if _, err := paths.Alternatives(pattern); err != nil {
		return nil, fatal(0, "input %s: %w", pattern, err)
	}
	files, err := s.fileSystem(pattern)
	if err != nil {
		return nil, err
	}
	matches, err := glob(ctx, files, pattern, visible)
	if err != nil {
		return nil, err
	}
	if len(matches) == 0 {
		return nil, missingInput(pattern)
	}
	if matches = slices.DeleteFunc(matches, func(e Entry) bool { return hidden(e.Name()) }); len(matches) == 0 {
		return nil, fatal(api.Cause_CAUSE_INPUT_MISSING, "input %s is skipped, as are all names that start with _ or a dot; rename it", pattern)
	}
	var found []Entry
	for _, entry := range matches {
		below := []Entry{entry}
		if entry.Dir {
			if below, err = files.walk(ctx, entry.URI); err != nil {
				return nil, err
			}
		}
		found = append(found, sorted(below)...)
	}
	return found, nil
}

func missingInput(pattern string) error {
	if name, whole := paths.Literal(pattern); whole {
		return fatal(api.Cause_CAUSE_INPUT_MISSING, "input %s does not exist; check the path, and that the trackers can see it", name)
	}
	return fatal(api.Cause_CAUSE_INPUT_MISSING,
		`input %s matches no files; check the glob (\ makes a wildcard ordinary), and that the trackers can see its folder`, pattern)
}

func tooManySplits() error {
	return fatal(0, "the input needs more than %d maps, the limit; join small files, or raise the split size or the lines per map", api.MaxSplits)
}
