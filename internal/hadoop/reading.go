package hadoop

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"syscall"
	"time"

	"github.com/jobtracker/jobtracker/internal/report"
)

func (c *call) list(f file) error {
	if !f.Dir || c.has("-d") {
		return c.listOne(f)
	}
	children, err := c.children(f)
	if err != nil {
		return err
	}
	if len(children) > 0 && !c.has("-R") && !c.has("-C") {
		fmt.Fprintf(c.Stdout, "Found %d items\n", len(children))
	}
	for _, child := range children {
		if err := c.listOne(child); err != nil {
			return err
		}
		if child.Dir && c.has("-R") {
			c.check(child.shown, c.list(child))
		}
	}
	return nil
}

// listOne keeps Hadoop's eight columns, for scripts that count them, though it knows no owner or group.
func (c *call) listOne(f file) error {
	mode, copies, size, modified := f.Mode, "1", f.Size, f.ModTime
	if f.Dir {
		mode, copies, size = mode|fs.ModeDir, "-", 0
	}
	if modified.IsZero() {
		modified = time.Unix(0, 0)
	}
	line := report.Line(f.shown)
	if !c.has("-C") {
		line = fmt.Sprintf("%s %3s - - %10d %s %s", mode, copies, size, modified.Local().Format("2006-01-02 15:04"), line)
	}
	_, err := fmt.Fprintln(c.Stdout, line)
	return err
}

// usage gives the size twice: Hadoop's second figure counts replicas.
func (c *call) usage(f file) (err error) {
	items := []file{f}
	if f.Dir && !c.has("-s") {
		if items, err = c.children(f); err != nil {
			return err
		}
	}
	for _, item := range items {
		size, err := c.totalSize(item)
		if err == nil {
			_, err = fmt.Fprintf(c.Stdout, "%d  %[1]d  %s\n", size, report.Line(item.shown))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *call) totalSize(f file) (total int64, err error) {
	if !f.Dir {
		return f.Size, nil
	}
	children, err := c.children(f)
	for _, child := range children {
		size, err := c.totalSize(child)
		if err != nil {
			return 0, err
		}
		total += size
	}
	return total, err
}

func (c *call) cat(f file) error {
	if f.Dir {
		return syscall.EISDIR
	}
	content, err := c.store.Open(c.ctx, f.URI)
	if err != nil {
		return err
	}
	defer content.Close()
	_, err = io.Copy(c.Stdout, content)
	return err
}

// test answers by its exit code alone.
func (c *call) test(operands []string) {
	files, err := c.glob(operands[0])
	if errors.Is(err, fs.ErrNotExist) || !c.check(operands[0], err) {
		c.code = exitFailure
	}
	for _, f := range files {
		if c.has("-d") && !f.Dir || c.has("-f") && f.Dir {
			c.code = exitFailure
		}
	}
}
