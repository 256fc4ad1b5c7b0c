package tracker

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/jobtracker/jobtracker/internal/datadir"
	"github.com/jobtracker/jobtracker/tracker/workspace"
)

// The data folder. Only the identity and the logs are of use to a later process.
const (
	folderVersion = 1

	identityFile  = "IDENTITY"
	logsFolder    = "logs"
	shuffleFolder = "shuffle"
	workFolder    = "work"

	identityLayout = "%s %d\n"
)

func (t *Tracker) openFolder() (err error) {
	if t.dir, err = datadir.Open(t.config.DataDir, datadir.Tracker, folderVersion); err != nil {
		return err
	}
	t.onClose(func() { _ = t.dir.Close() }) // The lock goes with the descriptor in any case.
	if err := t.incarnate(); err != nil {
		return fmt.Errorf("data folder %s: %w", t.dir.Path, err)
	}
	t.onClose(func() { t.remove(t.workDir()) })
	return nil
}

// checkUnused keeps a tracker from taking for its own, and removing, someone's folder of the same name.
func checkUnused(dir string) error {
	for _, name := range []string{logsFolder, shuffleFolder, workFolder} {
		if _, err := os.Lstat(filepath.Join(dir, name)); err == nil {
			return fmt.Errorf("it already holds %q, which a tracker would empty; name a new or empty folder", name)
		}
	}
	return nil
}

// incarnate counts this start durably, so that no two processes of one folder can be confused.
func (t *Tracker) incarnate() error {
	path := filepath.Join(t.dir.Path, identityFile)
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		if err := checkUnused(t.dir.Path); err != nil {
			return err
		}
		t.info.FolderId = rand.Text()
	} else if err != nil {
		return err
	} else if _, err := fmt.Sscanf(string(text), identityLayout, &t.info.FolderId, &t.info.Incarnation); err != nil {
		return fmt.Errorf("its %s file is damaged; empty the folder, and the tracker joins as a new one", identityFile)
	}
	t.info.Incarnation++
	// Old files go first: they may be what has filled the disk.
	t.remove(t.workDir())
	t.remove(filepath.Join(t.dir.Path, shuffleFolder))
	text = fmt.Appendf(nil, identityLayout, t.info.FolderId, t.info.Incarnation)
	if t.config.Embedded { // Its cluster ends with the process.
		return os.WriteFile(path, text, 0o600)
	}
	return datadir.WriteFile(path, text)
}

func (t *Tracker) workDir() string {
	return filepath.Join(t.dir.Path, workFolder)
}

// openPassage lets a task user pass through to its job's folder, but list and read nothing on the way.
func (t *Tracker) openPassage() error {
	if err := os.MkdirAll(t.workDir(), 0o700); err != nil {
		return err
	}
	for _, dir := range []string{t.workDir(), t.dir.Path} {
		info, err := os.Stat(dir)
		if err != nil {
			return err
		}
		if err := os.Chmod(dir, info.Mode()|0o011); err != nil {
			return err
		}
	}
	return nil
}

func (t *Tracker) remove(dir string) {
	if err := workspace.Remove(dir); err != nil {
		t.log.Warn("cannot remove a folder", "error", err)
	}
}
