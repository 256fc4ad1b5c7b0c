// Package array turns ranges and lists of items into a command array, and works out what a retry must run.
package array

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/jobtracker/jobtracker/api"
)

// MaxItemBytes leaves an item room in one argument, which Linux caps at 128 KiB.
const MaxItemBytes = 100 << 10

// ReadLines reads one item a line, and returns them each ended by a NUL byte.
// LF, CRLF and CR end a line; blank lines are skipped; a byte order mark selects UTF-8 or UTF-16.
// All other bytes are kept, spaces too.
func ReadLines(r io.Reader) ([]byte, error) {
	return read(transform.NewReader(r, unicode.BOMOverride(transform.Nop)), "\r\n", " \t")
}

// ReadNulls reads items that NUL bytes separate, as `find -print0` writes them. Empty ones are skipped.
func ReadNulls(r io.Reader) ([]byte, error) { return read(r, "\x00", "") }

func read(r io.Reader, ends, blank string) ([]byte, error) {
	scanner := bufio.NewScanner(r)
	scanner.Buffer(make([]byte, MaxItemBytes+1), MaxItemBytes+1)
	scanner.Split(splitAt(ends))
	var items []byte
	count := 0
	for scanner.Scan() {
		item := scanner.Bytes()
		if len(bytes.TrimLeft(item, blank)) == 0 {
			continue
		}
		if count++; bytes.IndexByte(item, 0) >= 0 {
			return nil, fmt.Errorf("item %d holds a NUL byte: give --null if such bytes separate the items, or save the list as UTF-8", count)
		}
		if count > api.MaxTasks || len(items)+len(item) >= api.MaxShippedBytes {
			return nil, fmt.Errorf("an array has at most %d items, of %d MiB in all: split the list", api.MaxTasks, api.MaxShippedBytes>>20)
		}
		items = append(append(items, item...), 0)
	}
	switch err := scanner.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return nil, fmt.Errorf("item %d is over %d KiB, which is too long for an argument", count+1, MaxItemBytes>>10)
	case err != nil:
		return nil, err
	case count == 0:
		return nil, errors.New("the list holds no items")
	}
	return items, nil
}

func splitAt(ends string) bufio.SplitFunc {
	return func(data []byte, atEOF bool) (int, []byte, error) {
		if end := bytes.IndexAny(data, ends); end >= 0 {
			return end + 1, data[:end], nil
		}
		if atEOF && len(data) > 0 {
			return len(data), data, nil
		}
		return 0, nil, nil
	}
}
