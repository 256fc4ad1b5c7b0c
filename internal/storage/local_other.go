//go:build !linux

package storage

import "os"

func openFile(name string, flags int) (*os.File, error) { return os.OpenFile(name, flags, 0) }

func renameNoReplace(from, to string) error { return renameIfAbsent(from, to) }

func startWriteback(*os.File, int64, int64) {}

func uncache(*os.File, int64, int64) {}
