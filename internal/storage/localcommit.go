package storage

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/internal/storage/paths"
)

// localCommitter publishes by one rename. The staging root, beside the output, holds:
//
//	output/            made by setup alone; commit fills it and renames it to the output
//	m_000007_0/ ...    one folder for each attempt
//
// Nothing but setup makes the root or output/, so once either is renamed, a late attempt finds nowhere to write.
type localCommitter struct {
	*Output
	fs localFS
}

const gatherName = "output"

func (l localFS) committer(o *Output) committer { return localCommitter{o, l} }

func (c localCommitter) exists(name string) (bool, error) {
	err := c.fs.asUser(func() error { _, err := os.Lstat(name); return err })
	return err == nil, unlessAbsent(err)
}

func (c localCommitter) check(context.Context) error {
	if c.amends != "" {
		found, err := c.exists(paths.Join(c.uri, markerName(c.amends)))
		if err == nil && !found {
			return c.nothingToAmend()
		}
		return err
	}
	found, err := c.exists(c.uri)
	if found {
		return outputExists(c.uri)
	}
	return err
}

func (c localCommitter) setup(context.Context) error {
	root := c.root(c.staging)
	changed := []string{root}
	err := c.fs.asUser(func() error {
		for dir := paths.Parent(root); ; dir = paths.Parent(dir) {
			changed = append(changed, dir)
			if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
				return os.MkdirAll(paths.Join(root, gatherName), folderMode)
			}
		}
	})
	if err != nil {
		return err
	}
	return c.fs.sync(changed...)
}

func (c localCommitter) cleanup(ctx context.Context, attempt api.AttemptKey) error {
	return c.fs.removeAll(ctx, c.attemptFolder(attempt))
}

func (c localCommitter) published(context.Context) (bool, error) {
	found, err := c.exists(paths.Join(c.uri, markerName(c.uid)))
	if !found {
		return false, err
	}
	err = c.fs.sync(c.uri, paths.Parent(c.uri))
	return err == nil, err
}

func (c localCommitter) publish(ctx context.Context, files []winningFile, partial bool) error {
	if found, err := c.exists(c.root(c.staging)); !found {
		return errors.Join(err, c.rootUnseen())
	}
	if err := c.check(ctx); err != nil {
		return err
	}
	if c.amends != "" {
		return c.amend(ctx, files, partial)
	}
	gathered := paths.Join(c.root(c.staging), gatherName)
	markers := []string{markerName(c.uid)}
	if !partial {
		markers = append(markers, successName)
	}
	folders, err := c.gather(ctx, files, gathered)
	if err != nil {
		return err
	}
	if err := c.touch(gathered, markers...); err != nil {
		return err
	}
	if err := c.fs.sync(folders...); err != nil {
		return err
	}
	err = c.fs.asUser(func() error { return renameNoReplace(gathered, c.uri) })
	if errors.Is(err, fs.ErrExist) {
		return outputExists(c.uri)
	} else if err != nil {
		return err
	}
	return c.fs.sync(paths.Parent(c.uri))
}

// amend adds whole files to a partial output, and then takes its marker over, so that it is amended only once.
func (c localCommitter) amend(ctx context.Context, files []winningFile, partial bool) error {
	folders, err := c.gather(ctx, files, c.uri)
	if err == nil {
		err = c.fs.sync(folders...)
	}
	if err == nil && !partial {
		err = c.moveSuccessIn()
	}
	if err != nil {
		return err
	}
	err = c.fs.asUser(func() error {
		return os.Rename(paths.Join(c.uri, markerName(c.amends)), paths.Join(c.uri, markerName(c.uid)))
	})
	if err != nil {
		return err
	}
	return c.fs.sync(c.uri)
}

// moveSuccessIn goes by way of output/, so that it fails once the root is withdrawn.
func (c localCommitter) moveSuccessIn() error {
	gathered := paths.Join(c.root(c.staging), gatherName)
	if err := c.touch(gathered, successName); err != nil {
		return err
	}
	return c.fs.asUser(func() error { return os.Rename(paths.Join(gathered, successName), paths.Join(c.uri, successName)) })
}

// gather moves the files into top, and returns the folders that it changed.
func (c localCommitter) gather(ctx context.Context, files []winningFile, top string) ([]string, error) {
	folders := map[string]bool{top: true}
	err := c.fs.asUser(func() error {
		for _, file := range files {
			to := paths.Join(top, file.name)
			if err := errors.Join(ctx.Err(), makeFolder(path.Dir(to), folders)); err != nil {
				return err
			}
			if err := moveStaged(paths.Join(c.attemptFolder(file.attempt), file.name), to, file.Size); err != nil {
				return err
			}
		}
		return nil
	})
	return slices.Collect(maps.Keys(folders)), err
}

// makeFolder makes dir and its parents, up to one that is already made.
func makeFolder(dir string, made map[string]bool) error {
	if made[dir] || dir == "/" {
		return nil
	}
	if err := makeFolder(path.Dir(dir), made); err != nil {
		return err
	}
	made[dir] = true
	if err := os.Mkdir(dir, folderMode); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

// moveStaged moves a file, unless an earlier commit has, and checks its size.
func moveStaged(from, to string, size uint64) error {
	info, err := os.Lstat(from)
	if err == nil && uint64(info.Size()) == size {
		err = os.Rename(from, to)
	}
	if errors.Is(err, fs.ErrNotExist) {
		info, err = os.Lstat(to)
	}
	if errors.Is(err, fs.ErrNotExist) || err == nil && uint64(info.Size()) != size {
		return fatal(0, "staged file %s was removed or changed after its task ended; run the job again", from)
	}
	return err
}

func (c localCommitter) touch(dir string, names ...string) error {
	for _, name := range names {
		file, err := c.fs.createNew(paths.Join(dir, name))
		if err == nil {
			err = file.Close()
		}
		if err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	return nil
}

func (c localCommitter) withdraw(_ context.Context, setup uint32) error {
	root := c.root(setup)
	away := root + "-withdrawn"
	return c.fs.asUser(func() error {
		// output/ goes first and by its own name, so that either this rename or a commit's wins.
		if err := os.Rename(paths.Join(root, gatherName), paths.Join(root, "withdrawn")); unlessAbsent(err) != nil {
			return err
		}
		if err := os.RemoveAll(away); unlessAbsent(err) != nil {
			return err
		}
		if err := os.Rename(root, away); err != nil {
			return unlessAbsent(err)
		}
		return os.RemoveAll(away)
	})
}

// renameIfAbsent can replace only an empty folder, and only one made at that very moment.
func renameIfAbsent(from, to string) error {
	if _, err := os.Lstat(to); err == nil {
		return &fs.PathError{Op: "rename", Path: to, Err: fs.ErrExist}
	}
	return os.Rename(from, to)
}
