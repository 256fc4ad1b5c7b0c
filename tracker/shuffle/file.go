package shuffle

import (
	"errors"
	"fmt"
	"io"
	"os"
	"sync"

	"golang.org/x/sys/unix"
)

// lazyFile is created by its first write, which many attempts never make.
type lazyFile struct {
	path string
	once sync.Once
	file *os.File
	err  error
}

func (f *lazyFile) WriteAt(p []byte, offset int64) (int, error) {
	f.once.Do(func() { f.file, f.err = os.OpenFile(f.path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600) })
	if f.err != nil {
		return 0, f.err
	}
	return f.file.WriteAt(p, offset)
}

func (f *lazyFile) close() error {
	if f.file == nil {
		return nil
	}
	return f.file.Close()
}

func (f *lazyFile) remove() {
	if f.file != nil {
		_ = f.file.Close()
		_ = os.Remove(f.path) // What is left goes when the store is next opened.
	}
}

// withFile opens a file for one read. That costs far less than copying a block,
// and so a merge holds no descriptors, however many files it draws on.
func withFile(path string, read func(fd int) error) error {
	for {
		fd, err := unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC, 0)
		if err == nil {
			err = read(fd)
			_ = unix.Close(fd)
		}
		if err == nil {
			return nil
		}
		if !errors.Is(err, unix.EINTR) {
			return fmt.Errorf("read %s: %w", path, err)
		}
	}
}

func readFile(path string, p []byte, offset int64) error {
	return withFile(path, func(fd int) error { return readFull(fd, p, offset) })
}

func readFull(fd int, p []byte, offset int64) error {
	for len(p) > 0 {
		n, err := unix.Pread(fd, p, offset)
		if err != nil {
			return err
		}
		if n == 0 {
			return io.ErrUnexpectedEOF
		}
		p, offset = p[n:], offset+int64(n)
	}
	return nil
}
