package datadir

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"syscall"
)

// WriteFile replaces a file whole and durably. A new file gets mode 0600. An old
// one keeps its owner, and a symbolic link to it stays a link.
func WriteFile(path string, data []byte) error {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	temp, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+".*")
	if err != nil {
		return err
	}
	_, err = temp.Write(data)
	if err = cmp.Or(err, inherit(temp, path), temp.Sync(), temp.Close()); err == nil {
		err = os.Rename(temp.Name(), path)
	}
	if err != nil {
		return errors.Join(err, os.Remove(temp.Name()))
	}
	return Sync(filepath.Dir(path))
}

// inherit keeps a service's file readable by the service when root rewrites it.
func inherit(temp *os.File, path string) error {
	var old syscall.Stat_t
	if os.Geteuid() == 0 && syscall.Stat(path, &old) == nil {
		return cmp.Or(temp.Chown(int(old.Uid), int(old.Gid)), temp.Chmod(os.FileMode(old.Mode)&0o660))
	}
	return nil
}

// Sync makes a folder's entries durable.
func Sync(dir string) error {
	folder, err := os.Open(dir)
	if err != nil {
		return err
	}
	return cmp.Or(folder.Sync(), folder.Close())
}
