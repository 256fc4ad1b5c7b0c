// Package workspace gives each attempt a private working folder that holds its job's shipped files.
//
//	JOB/files/NAME   fetched or unpacked once a job; the tracker's, and read-only
//	JOB/N/NAME       an attempt's folder: a hard link to each file, a symbolic link to each archive
package workspace

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/tracker/supervise"
)

const filesFolder = "files"

// TmpFolder is the name, in an attempt's folder, of its own temporary folder.
const TmpFolder = "tmp"

// untouched is the time given to a fresh folder. Any change to its entries moves it.
var untouched = time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)

// Config describes one job's workspace.
type Config struct {
	Dir    string // Made on first use.
	Files  []*api.ShippedFile
	User   *supervise.User // Who works in it. Nil means the tracker's own user.
	Source Source
	Tmp    bool // Each folder holds an empty TmpFolder, unless a file has that name.
}

// Workspace is safe for concurrent use.
type Workspace struct {
	config   Config
	fetching chan struct{} // Held by the attempt that fetches for all.

	mu      sync.Mutex
	fetched bool
	made    int
	spare   []string
}

// New does no I/O.
func New(config Config) *Workspace {
	config.Tmp = config.Tmp && !slices.ContainsFunc(config.Files, func(file *api.ShippedFile) bool { return file.Name == TmpFolder })
	return &Workspace{config: config, fetching: make(chan struct{}, 1)}
}

// Take returns a folder that holds what the Config names and nothing else.
func (w *Workspace) Take(ctx context.Context) (string, error) {
	w.mu.Lock()
	if last := len(w.spare) - 1; last >= 0 {
		defer w.mu.Unlock()
		dir := w.spare[last]
		w.spare = w.spare[:last]
		return dir, nil
	}
	w.made++
	dir, fetched := filepath.Join(w.config.Dir, strconv.Itoa(w.made)), w.fetched
	w.mu.Unlock()
	if !fetched {
		if err := w.fetchOnce(ctx); err != nil {
			return "", err
		}
	}
	if err := w.furnish(dir); err != nil {
		return "", fmt.Errorf("make the working folder: %w", errors.Join(err, Remove(dir)))
	}
	return dir, nil
}

// Reuse keeps a folder for the job's next attempt, if its last left it as it was.
// That saves short tasks a good part of their cost. Otherwise the caller removes it.
func (w *Workspace) Reuse(dir string) bool {
	if !isUntouched(dir) || w.config.Tmp && !isUntouched(filepath.Join(dir, TmpFolder)) {
		return false
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.spare = append(w.spare, dir)
	return true
}

func isUntouched(dir string) bool {
	info, err := os.Lstat(dir)
	return err == nil && info.Mode() == fs.ModeDir|0o700 && info.ModTime().Equal(untouched)
}

// fetchOnce does not remember a failure: it may be the attempt's own, such as a kill.
func (w *Workspace) fetchOnce(ctx context.Context) error {
	select {
	case w.fetching <- struct{}{}:
		defer func() { <-w.fetching }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if w.fetched {
		return nil
	}
	if err := w.fetch(ctx); err != nil {
		return errors.Join(err, Remove(w.config.Dir))
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.fetched = true
	return nil
}

func (w *Workspace) fetch(ctx context.Context) error {
	if err := os.MkdirAll(w.config.Dir, 0o700); err != nil {
		return err
	}
	if user := w.config.User; user != nil {
		if err := admit(user, w.config.Dir); err != nil {
			return err
		}
	}
	if len(w.config.Files) == 0 {
		return nil
	}
	folder := filepath.Join(w.config.Dir, filesFolder)
	if err := errors.Join(os.Mkdir(folder, 0o755), os.Chmod(folder, 0o755)); err != nil {
		return err
	}
	for _, file := range w.config.Files {
		if err := w.place(ctx, file, folder); err != nil {
			return fmt.Errorf("shipped file %q: %w", file.Name, err)
		}
	}
	return nil
}

// admit lets the user's group, and nobody else, pass through the job's folder.
func admit(user *supervise.User, dir string) error {
	if err := errors.Join(os.Chown(dir, -1, int(user.GID)), os.Chmod(dir, 0o710)); err != nil {
		return err
	}
	return user.Do(func() error {
		if _, err := os.Stat(dir); err != nil {
			return fmt.Errorf("the task user %s cannot reach the tracker's data folder; let it pass through the folders above (chmod o+x): %w", user.Name, err)
		}
		return nil
	})
}

// furnish hands the folder over last, so the user cannot turn the tracker's steps elsewhere.
func (w *Workspace) furnish(dir string) error {
	if err := os.Mkdir(dir, 0o700); err != nil {
		return err
	}
	for _, file := range w.config.Files {
		link := os.Link
		if file.Archive {
			link = os.Symlink
		}
		if err := link(filepath.Join(w.config.Dir, filesFolder, file.Name), filepath.Join(dir, file.Name)); err != nil {
			return err
		}
	}
	if w.config.Tmp {
		tmp := filepath.Join(dir, TmpFolder)
		if err := errors.Join(os.Mkdir(tmp, 0o700), w.handOver(tmp)); err != nil {
			return err
		}
	}
	return w.handOver(dir)
}

func (w *Workspace) handOver(dir string) error {
	if err := os.Chtimes(dir, time.Time{}, untouched); err != nil || w.config.User == nil {
		return err
	}
	return os.Chown(dir, int(w.config.User.UID), int(w.config.User.GID))
}

// Remove removes a tree, even if a task has made parts of it read-only.
func Remove(dir string) error {
	if err := os.RemoveAll(dir); !errors.Is(err, fs.ErrPermission) {
		return err
	}
	return errors.Join(chmodFolders(filepath.Dir(dir), filepath.Base(dir), 0o700), os.RemoveAll(dir))
}

// chmodFolders changes the folder name in parent, and those below it. It follows no link out of parent.
func chmodFolders(parent, name string, mode fs.FileMode) error {
	root, err := os.OpenRoot(parent)
	if err != nil {
		return err
	}
	defer root.Close()
	// filepath's walk, unlike that of io/fs, takes names that are not UTF-8.
	return filepath.WalkDir(filepath.Join(parent, name), func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() {
			return err
		}
		inside, err := filepath.Rel(parent, path)
		if err != nil {
			return err
		}
		return root.Chmod(inside, mode)
	})
}
