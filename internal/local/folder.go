package local

import "os"

// passable lets the task user of a root tracker through to its working folder. The secrets inside have modes of their own.
const passable = 0o711

// TempDir is os.MkdirTemp for a cluster's files.
func TempDir(parent, pattern string) (string, error) {
	dir, err := os.MkdirTemp(parent, pattern)
	if err != nil {
		return "", err
	}
	return dir, os.Chmod(dir, passable)
}
