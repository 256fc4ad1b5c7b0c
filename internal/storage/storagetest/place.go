// Package storagetest holds what must be true on every kind of storage, as tests that a caller points at one.
package storagetest

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"maps"
	"path"
	"strings"
	"testing"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/internal/storage"
	"github.com/jobtracker/jobtracker/internal/storage/paths"
)

// Store has the process's own rights.
var Store = storage.New(nil)

// Place is an empty folder that belongs to one test.
type Place struct {
	*testing.T
	Root string
}

// Files maps relative names to contents.
type Files = map[string]string

// Run runs the whole suite, each test in a new place.
func Run(t *testing.T, newPlace func(*testing.T) Place) {
	for _, tests := range []map[string]func(Place){inputTests, outputTests} {
		for name, test := range tests {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				test(newPlace(t))
			})
		}
	}
}

// Must ends the test on an error.
func (p Place) Must(err error) {
	p.Helper()
	if err != nil {
		p.Fatal(err)
	}
}

// URI names something within the place.
func (p Place) URI(name string) string { return paths.Join(p.Root, name) }

// Write adds files.
func (p Place) Write(files Files) {
	p.Helper()
	for name, content := range files {
		p.Must(Store.Put(p.Context(), p.URI(name), strings.NewReader(content)))
	}
}

// Read returns all the files below a folder, hidden ones too.
func (p Place) Read(folder string) Files {
	p.Helper()
	entries, err := Store.List(p.Context(), p.URI(folder))
	if !errors.Is(err, fs.ErrNotExist) {
		p.Must(err)
	}
	files := Files{}
	for _, entry := range entries {
		if entry.Dir {
			for name, content := range p.Read(path.Join(folder, entry.Name())) {
				files[entry.Name()+"/"+name] = content
			}
			continue
		}
		file, err := Store.Open(p.Context(), entry.URI)
		p.Must(err)
		content, err := io.ReadAll(file)
		p.Must(errors.Join(err, file.Close()))
		files[entry.Name()] = string(content)
	}
	return files
}

// Holds checks the files below a folder, apart from the empty markers of the commit protocol.
func (p Place) Holds(folder string, want Files) {
	p.Helper()
	got := p.Read(folder)
	maps.DeleteFunc(got, func(name, content string) bool {
		return content == "" && strings.HasPrefix(path.Base(name), ".jobtracker-")
	})
	if !maps.Equal(got, want) {
		p.Fatalf("%s holds %.200q, want %.200q", p.URI(folder), got, want)
	}
}

// Fails checks how an error would end an attempt, and that it says each of the words.
func (p Place) Fails(err error, outcome api.Outcome, cause api.Cause, words ...string) {
	p.Helper()
	if gotOutcome, gotCause := storage.Classify(err); err == nil || gotOutcome != outcome || gotCause != cause {
		p.Fatalf("got %v (%v, %v), want %v, %v", err, gotOutcome, gotCause, outcome, cause)
	}
	for _, word := range words {
		if !strings.Contains(err.Error(), word) {
			p.Fatalf("%q does not say %q", err, word)
		}
	}
}

// Splits cuts the files that globs name into splits of at most so many bytes. 0 leaves files of a few megabytes whole.
func (p Place) Splits(maxBytes uint64, globs ...string) ([]*api.Split, error) {
	input := &api.Input{MapsHint: 1, MaxSplitBytes: maxBytes}
	for _, glob := range globs {
		input.Patterns = append(input.Patterns, paths.Join(paths.EscapeGlob(p.Root), glob))
	}
	return Store.Splits(p.Context(), &api.MapReduce{Input: input}, 0)
}

// ReadSplits returns the lines that the maps of those splits are given.
func ReadSplits(ctx context.Context, splits []*api.Split) (string, error) {
	var text bytes.Buffer
	for _, split := range splits {
		if err := EachBlock(ctx, split, &api.Input{IgnoreKey: true}, func(block storage.Block) { text.Write(block.Data) }); err != nil {
			return "", err
		}
	}
	return text.String(), nil
}

// EachBlock reads one split to its end.
func EachBlock(ctx context.Context, split *api.Split, input *api.Input, use func(storage.Block)) error {
	lines, err := Store.OpenSplit(ctx, split, input)
	if err != nil {
		return err
	}
	defer lines.Close()
	for {
		block, err := lines.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		use(block)
	}
}
