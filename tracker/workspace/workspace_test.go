package workspace

import (
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/test/must"
)

// source serves one chunk, and local files.
type source struct {
	chunk   []byte
	fetches atomic.Int32
}

func (s *source) Chunk(context.Context, []byte) ([]byte, error) {
	s.fetches.Add(1)
	return s.chunk, nil
}

func (s *source) Open(_ context.Context, uri string) (io.ReadCloser, error) { return os.Open(uri) }

func (s *source) FreeBytes() int64 { return 1 << 30 }

func blobFile(name string, content []byte) *api.ShippedFile {
	hash := sha256.Sum256(content)
	return &api.ShippedFile{Name: name, Source: &api.ShippedFile_Blob{Blob: &api.Blob{Chunks: [][]byte{hash[:]}}}}
}

func newWorkspace(t *testing.T, from *source, files ...*api.ShippedFile) *Workspace {
	return New(Config{Dir: filepath.Join(t.TempDir(), "job"), Files: files, Source: from})
}

func TestFilesAreFetchedOnceForAllAttempts(t *testing.T) {
	packed := filepath.Join(t.TempDir(), "lib.tar")
	if err := os.WriteFile(packed, tarOf(member{name: "a/b", content: "packed"}), 0o600); err != nil {
		t.Fatal(err)
	}
	from := &source{chunk: []byte("plain")}
	w := newWorkspace(t, from, blobFile("script", from.chunk),
		&api.ShippedFile{Name: "lib", SourceName: "lib.TAR", Archive: true, Source: &api.ShippedFile_Uri{Uri: packed}})
	var attempts sync.WaitGroup
	var dirs sync.Map
	for range 8 {
		attempts.Go(func() {
			dir := must.Get(w.Take(t.Context()))
			if _, shared := dirs.LoadOrStore(dir, true); shared {
				t.Errorf("two attempts have %s", dir)
			}
			for name, want := range map[string]string{"script": "plain", "lib/a/b": "packed"} {
				path := filepath.Join(dir, name)
				if got, mode := string(must.Get(os.ReadFile(path))), must.Get(os.Stat(path)).Mode(); got != want || mode != sharedMode {
					t.Errorf("%s holds %q with mode %v", name, got, mode)
				}
			}
		})
	}
	attempts.Wait()
	if n := from.fetches.Load(); n != 1 {
		t.Errorf("the chunk was fetched %d times", n)
	}
}

func TestOnlyAnUntouchedFolderIsReused(t *testing.T) {
	w := newWorkspace(t, &source{}, blobFile("f", nil))
	dir := must.Get(w.Take(t.Context()))
	if !w.Reuse(dir) || must.Get(w.Take(t.Context())) != dir {
		t.Error("an untouched folder was not reused")
	}
	for name, touch := range map[string]func(dir string) error{
		"a new file":     func(dir string) error { return os.WriteFile(filepath.Join(dir, "x"), nil, 0o600) },
		"a removed file": func(dir string) error { return os.Remove(filepath.Join(dir, "f")) },
		"a new mode":     func(dir string) error { return os.Chmod(dir, 0o500) },
		"its removal":    os.RemoveAll,
	} {
		dir := must.Get(w.Take(t.Context()))
		if err := touch(dir); err != nil {
			t.Fatal(err)
		}
		if w.Reuse(dir) {
			t.Errorf("a folder was reused after %s", name)
		}
		if err := Remove(dir); err != nil {
			t.Errorf("after %s: %v", name, err)
		}
	}
}

func TestAFolderIsReusedOnlyWithItsTmpEmpty(t *testing.T) {
	w := New(Config{Dir: filepath.Join(t.TempDir(), "job"), Tmp: true})
	dir := must.Get(w.Take(t.Context()))
	if !w.Reuse(dir) || must.Get(w.Take(t.Context())) != dir {
		t.Error("an untouched folder was not reused")
	}
	if err := os.WriteFile(filepath.Join(dir, TmpFolder, "x"), nil, 0o600); err != nil || w.Reuse(dir) {
		t.Errorf("a folder was reused with a file in tmp, or %v", err)
	}
}

func TestFailedFetchIsTriedAgain(t *testing.T) {
	from := &source{chunk: []byte("wrong")}
	w := newWorkspace(t, from, blobFile("f", []byte("right")))
	if _, err := w.Take(t.Context()); err == nil || !strings.Contains(err.Error(), "damaged") {
		t.Fatalf("got %v, want a damaged chunk", err)
	}
	from.chunk = []byte("right")
	if got := must.Get(os.ReadFile(filepath.Join(must.Get(w.Take(t.Context())), "f"))); string(got) != "right" {
		t.Errorf("got %q", got)
	}
}

func TestNameMustBeOneElement(t *testing.T) {
	for _, name := range []string{"", ".", "..", "../x", "a/b", "/x"} {
		w := newWorkspace(t, &source{}, blobFile(name, nil))
		if _, err := w.Take(t.Context()); err == nil || !strings.Contains(err.Error(), "single path element") {
			t.Errorf("%q: got %v", name, err)
		}
		if _, err := os.Stat(w.config.Dir); !errors.Is(err, os.ErrNotExist) {
			t.Errorf("%q left the job's folder: %v", name, err)
		}
	}
}
