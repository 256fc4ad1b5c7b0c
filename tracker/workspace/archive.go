package workspace

import (
	"archive/tar"
	"archive/zip"
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/klauspost/compress/gzip"
)

const (
	maxEntryDepth = 256
	maxLinkBytes  = 4 << 10
)

// ErrBadArchive refuses an archive that no tracker could unpack.
var ErrBadArchive = errors.New("the archive cannot be unpacked")

// unpacker writes only through its root, which refuses every way out: by name, or through a link.
type unpacker struct {
	limits
	root *os.Root
}

// entry is a member of an archive of any format.
type entry struct {
	name       string
	mode       fs.FileMode
	size       int64
	modified   time.Time
	linkTarget string // A hard link's, unless mode says that it is symbolic.
	content    io.Reader
}

// unpack makes the folder dir from the archive at path, whose format is told by the suffix of name.
func unpack(ctx context.Context, path, name, dir string, bounds limits) error {
	if err := os.Mkdir(dir, 0o700); err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	u := &unpacker{bounds, root}
	switch name = strings.ToLower(name); {
	case strings.HasSuffix(name, ".zip"), strings.HasSuffix(name, ".jar"):
		err = u.unzip(ctx, path)
	case strings.HasSuffix(name, ".tar"):
		err = u.untar(ctx, path, false)
	case strings.HasSuffix(name, ".tgz"), strings.HasSuffix(name, ".tar.gz"):
		err = u.untar(ctx, path, true)
	default:
		err = errors.New("an archive's name must end in .zip, .jar, .tar, .tgz or .tar.gz")
	}
	switch {
	case err == nil:
		return chmodFolders(dir, ".", 0o755)
	case ctx.Err() != nil || machineFault(err):
		return fmt.Errorf("unpack it: %w", err)
	}
	return fmt.Errorf("%w: %w", ErrBadArchive, err)
}

func machineFault(err error) bool {
	errno, _ := errors.AsType[syscall.Errno](err)
	return slices.Contains([]syscall.Errno{syscall.ENOSPC, syscall.EDQUOT, syscall.EMFILE, syscall.ENFILE, syscall.EIO, syscall.EROFS}, errno)
}

func (u *unpacker) unzip(ctx context.Context, path string) error {
	archive, err := zip.OpenReader(path)
	if err != nil {
		return err
	}
	defer archive.Close()
	for _, file := range archive.File {
		if err := u.addZipped(ctx, file); err != nil {
			return fmt.Errorf("%q: %w", file.Name, err)
		}
	}
	return nil
}

func (u *unpacker) addZipped(ctx context.Context, file *zip.File) error {
	content, err := file.Open()
	if err != nil {
		return err
	}
	defer content.Close()
	e := entry{
		name: file.Name, mode: file.Mode(), modified: file.Modified, content: content,
		size: int64(min(file.UncompressedSize64, math.MaxInt64)),
	}
	if e.mode&fs.ModeSymlink != 0 {
		target, err := io.ReadAll(io.LimitReader(content, maxLinkBytes))
		if e.linkTarget = string(target); err != nil {
			return err
		}
	}
	return u.add(ctx, e)
}

func (u *unpacker) untar(ctx context.Context, path string, gzipped bool) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	var stream io.Reader = bufio.NewReaderSize(file, 64<<10)
	if gzipped {
		if stream, err = gzip.NewReader(stream); err != nil {
			return err
		}
	}
	for archive := tar.NewReader(stream); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return u.copy(ctx, io.Discard, stream) // gzip's checksum comes last.
		} else if err != nil {
			return err
		}
		e := entry{header.Name, header.FileInfo().Mode(), header.Size, header.ModTime, header.Linkname, archive}
		if header.Typeflag == tar.TypeXGlobalHeader {
			e.name, e.mode = ".", fs.ModeDir
		}
		if err := u.add(ctx, e); err != nil {
			return fmt.Errorf("%q: %w", header.Name, err)
		}
	}
}

func (u *unpacker) add(ctx context.Context, e entry) error {
	if err := cmp.Or(ctx.Err(), u.countEntry(), u.check(e.size)); err != nil {
		return err
	}
	if !filepath.IsLocal(e.name) {
		return errors.New("the name leads out of the archive's folder; pack it with relative names")
	}
	if e.name = filepath.Clean(e.name); strings.Count(e.name, "/") > maxEntryDepth {
		return fmt.Errorf("%w: it nests over %d folders", ErrTooLarge, maxEntryDepth)
	}
	if e.mode.IsDir() {
		return u.root.MkdirAll(e.name, 0o700)
	}
	if err := u.root.MkdirAll(filepath.Dir(e.name), 0o700); err != nil {
		return err
	}
	// As with tar, a later entry replaces an earlier one, and is never written through it.
	if err := u.root.Remove(e.name); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	switch {
	case e.mode&fs.ModeSymlink != 0:
		return u.root.Symlink(e.linkTarget, e.name)
	case !e.mode.IsRegular():
		return errors.New("it is a device, a pipe or a socket; an archive may hold files, folders and links")
	case e.linkTarget != "":
		return u.root.Link(e.linkTarget, e.name)
	}
	return u.addFile(ctx, e)
}

func (u *unpacker) addFile(ctx context.Context, e entry) error {
	out, err := u.root.OpenFile(e.name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, sharedMode)
	if err != nil {
		return err
	}
	return cmp.Or(u.copy(ctx, out, e.content), out.Chmod(sharedMode), out.Close(), u.root.Chtimes(e.name, time.Time{}, e.modified))
}
