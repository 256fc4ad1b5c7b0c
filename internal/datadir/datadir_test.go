package datadir

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/jobtracker/jobtracker/test/must"
)

func TestFolderHasOneOwnerOfOneKind(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new", "folder")
	refused := func(kind Kind, version int, want error) {
		t.Helper()
		if _, err := Open(path, kind, version); !errors.Is(err, want) {
			t.Errorf("as a %s's of version %d: got %v, want %v", kind, version, err, want)
		}
	}
	dir := must.Get(Open(path, Server, 1))
	if mode := must.Get(os.Stat(path)).Mode().Perm(); mode != 0o700 {
		t.Errorf("the folder's mode is %v", mode)
	}
	refused(Server, 1, ErrInUse)
	must.OK(t, dir.Close())
	refused(Tracker, 1, ErrKind)
	refused(Server, 2, ErrVersion)
	must.OK(t, must.Get(Open(path, Server, 1)).Close()) // The refusals left no lock and no change.

	must.OK(t, os.WriteFile(filepath.Join(path, formatFile), []byte("something else"), 0o600))
	refused(Server, 1, ErrKind)
}

func TestWriteFileKeepsALinkAndLeavesNothingElse(t *testing.T) {
	dir := t.TempDir()
	target, link := filepath.Join(dir, "target"), filepath.Join(dir, "link")
	must.OK(t, WriteFile(target, []byte("old")))
	must.OK(t, os.Symlink("target", link))
	must.OK(t, WriteFile(link, []byte("new")))
	if text, mode := must.Get(os.ReadFile(target)), must.Get(os.Stat(target)).Mode(); string(text) != "new" || mode != 0o600 {
		t.Errorf("the target holds %q with mode %v", text, mode)
	}

	must.OK(t, os.Mkdir(filepath.Join(dir, "folder"), 0o700))
	if WriteFile(filepath.Join(dir, "folder"), nil) == nil {
		t.Error("a folder was replaced")
	}
	if entries := must.Get(os.ReadDir(dir)); len(entries) != 3 {
		t.Errorf("files were left behind: %v", entries)
	}
}
