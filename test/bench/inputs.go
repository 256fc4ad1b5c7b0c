package main

import (
	"bufio"
	"errors"
	"fmt"
	"math/rand"
	"os"
	"os/exec"
	"path/filepath"
)

// lines makes a source of lines, each appended to the buffer that it is given.
type lines func(*rand.Rand) func([]byte) []byte

// input is generated from a fixed seed. The zero value is no input.
type input struct {
	lines      lines
	bytes      int
	files      int    // 0 is one file, not in a folder
	compressor string // gzip or bzip2
}

func (in input) size(b *bench) int { return max(in.bytes/b.shrink, min(in.bytes, 2<<10)) }

func (in input) sizeSuffix(b *bench) string {
	switch size := in.size(b); {
	case size == 0:
		return ""
	case size < megabyte:
		return fmt.Sprintf(", %d kB", size>>10)
	default:
		return fmt.Sprintf(", %d MB", size/megabyte)
	}
}

func (in input) make(b *bench) (path string, err error) {
	path = b.path("in")
	if in.lines == nil {
		return path, nil
	}
	next := in.lines(rand.New(rand.NewSource(1)))
	if in.files > 0 {
		files := max(in.files/b.shrink, 1)
		err = os.Mkdir(path, 0o755)
		for i := 0; i < files && err == nil; i++ {
			err = writeLines(filepath.Join(path, fmt.Sprintf("part-%05d", i)), in.size(b)/files, next)
		}
		return path, err
	}
	if err = writeLines(path, in.size(b), next); err != nil || in.compressor == "" {
		return path, err
	}
	return path + map[string]string{"gzip": ".gz", "bzip2": ".bz2"}[in.compressor], b.execute(exec.Command(in.compressor, path))
}

func writeLines(path string, size int, next func([]byte) []byte) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	out := bufio.NewWriterSize(file, min(size, megabyte))
	var line []byte
	for written := 0; written < size; written += len(line) {
		line = next(line[:0])
		_, _ = out.Write(line) // Flush reports it.
	}
	return errors.Join(out.Flush(), file.Close())
}

const alphanumerics = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"

func appendRandom(line []byte, random *rand.Rand, n int) []byte {
	for range n {
		line = append(line, alphanumerics[random.Intn(len(alphanumerics))])
	}
	return line
}

// text is lines of 5 to 15 words, drawn from 500,000 by Zipf's law.
func text(random *rand.Rand) func([]byte) []byte {
	words := make([][]byte, 500_000)
	for i := range words {
		words[i] = make([]byte, 3+random.Intn(8))
		for j := range words[i] {
			words[i][j] = byte('a' + random.Intn(26))
		}
	}
	zipf := rand.NewZipf(random, 1.1, 1, uint64(len(words)-1))
	return func(line []byte) []byte {
		for range 5 + random.Intn(11) {
			line = append(append(line, words[zipf.Uint64()]...), ' ')
		}
		line[len(line)-1] = '\n'
		return line
	}
}

// sortRecords is lines of 100 bytes, with a key of 10.
func sortRecords(random *rand.Rand) func([]byte) []byte {
	row := -1
	return func(line []byte) []byte {
		row++
		line = fmt.Appendf(appendRandom(line, random, 10), "\t%016d", row)
		for len(line) < 99 {
			line = appendRandom(line, random, 1)
			line = append(line, line[len(line)-1])
		}
		return append(line, '\n')
	}
}

// shaped is lines of a key that begins with prefix and ends at random, and a random value.
func shaped(prefix string, keyBytes, valueBytes int) lines {
	return func(random *rand.Rand) func([]byte) []byte {
		return func(line []byte) []byte {
			line = appendRandom(append(line, prefix...), random, keyBytes)
			return append(appendRandom(append(line, '\t'), random, valueBytes), '\n')
		}
	}
}

// scores is lines of a name, a number and a comment.
func scores(random *rand.Rand) func([]byte) []byte {
	return func(line []byte) []byte {
		line = fmt.Appendf(appendRandom(line, random, 8), "\t%d\t", random.Intn(2_000_000)-1_000_000)
		return append(appendRandom(line, random, 30), '\n')
	}
}
