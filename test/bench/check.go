package main

import (
	"bufio"
	"bytes"
	"fmt"
	"os"
	"path/filepath"

	"github.com/zeebo/xxh3"
)

// fingerprint stands for a bag of lines, however they are shared among files.
type fingerprint struct {
	lines int64
	sum   uint64
}

func (f fingerprint) String() string { return fmt.Sprintf("%d lines that hash to %x", f.lines, f.sum) }

// fingerprintOf reads a file or a folder of parts, and checks the order within each. No output is no lines.
func fingerprintOf(out string, order func(a, b []byte) int) (f fingerprint, err error) {
	paths, err := filepath.Glob(filepath.Join(out, "part-*"))
	if info, statErr := os.Stat(out); statErr == nil && !info.IsDir() {
		paths = []string{out}
	}
	if order == nil {
		order = byKey
	}
	for i := 0; i < len(paths) && err == nil; i++ {
		err = f.add(paths[i], order)
	}
	return f, err
}

func (f *fingerprint) add(path string, order func(a, b []byte) int) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	lines := bufio.NewScanner(file)
	lines.Buffer(make([]byte, megabyte), 64*megabyte)
	var last []byte
	for n := 1; lines.Scan(); n++ {
		if n > 1 && order(last, lines.Bytes()) > 0 {
			return fmt.Errorf("line %d of %s is out of order", n, path)
		}
		last = append(last[:0], lines.Bytes()...)
		f.lines, f.sum = f.lines+1, f.sum+xxh3.Hash(last)
	}
	return lines.Err()
}

func byKey(a, b []byte) int {
	keyA, _, _ := bytes.Cut(a, []byte{'\t'})
	keyB, _, _ := bytes.Cut(b, []byte{'\t'})
	return bytes.Compare(keyA, keyB)
}

func anyOrder(_, _ []byte) int { return 0 }
