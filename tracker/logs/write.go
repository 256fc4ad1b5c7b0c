package logs

import (
	"encoding/binary"
	"fmt"
	"os"

	"github.com/jobtracker/jobtracker/api"
)

// stream is one log. Offsets count every byte printed, kept or not.
type stream struct {
	file *os.File
	head uint64 // Bytes in the file.
	size uint64 // Bytes printed.
	tail []byte // Ends at size.
}

type writer struct {
	*Attempt
	which api.LogStream
}

func (w writer) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.ended {
		return 0, os.ErrClosed
	}
	defer w.announce()
	s := &w.streams[w.which]
	if w.which == api.LogStream_STDOUT {
		return w.keepAll(s, p)
	}
	rest := p
	if s.size == s.head && s.head < HeadBytes {
		n, _ := w.extendHead(s, p[:min(uint64(len(p)), HeadBytes-s.head)]) // On a full disk, the tail begins here.
		rest = p[n:]
	}
	s.size += uint64(len(rest))
	if s.tail = append(s.tail, lastBytes(rest)...); len(s.tail) > 2*TailBytes {
		s.tail = append(s.tail[:0], lastBytes(s.tail)...)
	}
	return len(p), nil
}

func (w writer) keepAll(s *stream, p []byte) (int, error) {
	if s.size+uint64(len(p)) > MaxStdoutBytes {
		return 0, ErrTooLong
	}
	n, err := w.extendHead(s, p)
	if err != nil {
		return n, fmt.Errorf("keep the task's stdout: %w", err)
	}
	return n, nil
}

func (w writer) extendHead(s *stream, p []byte) (n int, err error) {
	if len(p) == 0 {
		return 0, nil
	}
	if s.file == nil {
		if s.file, err = w.store.create(w.id.name(w.which)); err != nil {
			return 0, err
		}
	}
	n, err = s.file.Write(p)
	s.head += uint64(n)
	s.size += uint64(n)
	return n, err
}

func lastBytes(p []byte) []byte { return p[max(0, len(p)-TailBytes):] }

func (a *Attempt) finish(which api.LogStream) {
	s := &a.streams[which]
	if s.file == nil {
		return
	}
	_ = s.file.Close() // Each write has reported for itself.
	name, bytes := a.id.name(which), int64(s.head)
	if s.tail = lastBytes(s.tail); len(s.tail) > 0 {
		if file, err := a.store.create(name + tailSuffix); err == nil {
			// A tail cut short by a full disk is still the right bytes at the right offset.
			n, _ := file.Write(append(binary.BigEndian.AppendUint64(nil, s.size-uint64(len(s.tail))), s.tail...))
			_ = file.Close()
			bytes += int64(n)
		}
	}
	a.store.keep(name, bytes, which == api.LogStream_STDOUT)
}
