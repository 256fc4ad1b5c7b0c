package hadoop

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"
	"syscall"

	"github.com/jobtracker/jobtracker/internal/report"
	"github.com/jobtracker/jobtracker/internal/storage/paths"
)

func (c *call) mkdir(uri string) error {
	entry, exists, err := c.lookUp(uri)
	if exists && (!entry.Dir || !c.has("-p")) {
		return fs.ErrExist
	}
	if err == nil && !c.has("-p") {
		_, err = c.store.Stat(c.ctx, paths.Parent(uri))
	}
	if err != nil {
		return err
	}
	return c.store.MkdirAll(c.ctx, uri)
}

func (c *call) touch(uri string) error {
	switch entry, _, err := c.lookUp(uri); {
	case err != nil:
		return err
	case entry.Dir:
		return syscall.EISDIR
	case entry.Size > 0:
		return fmt.Errorf("`%s': Not a zero-length file", uri)
	}
	return c.store.Put(c.ctx, uri, strings.NewReader(""))
}

func (c *call) remove(operands []string) {
	for _, operand := range operands {
		// A script from an HDFS cluster would mean its copy there, and remove the local original.
		if c.Resolver.HDFSRoot != "" && paths.Scheme(operand) == "" {
			c.check(operand, fmt.Errorf("`%s' could be local or under hdfs_root; write file:///PATH or hdfs:///PATH", operand))
			continue
		}
		files, err := c.glob(operand)
		if !c.has("-f") || !errors.Is(err, fs.ErrNotExist) {
			c.check(operand, err)
		}
		for _, f := range files {
			c.check(f.shown, c.removeOne(f))
		}
	}
}

func (c *call) removeOne(f file) error {
	switch {
	case f.Dir && !c.has("-R") && !c.has("-r"):
		return syscall.EISDIR
	case paths.Parent(f.URI) == f.URI || f.shown == "hdfs:///":
		return fmt.Errorf("`%s' is a root, and is not removed; name what it holds", f.shown)
	}
	if err := c.store.RemoveAll(c.ctx, f.URI); err != nil {
		return err
	}
	_, err := fmt.Fprintln(c.Stdout, "Deleted", report.Line(f.shown))
	return err
}

// put takes its sources as they are, since the user's shell has expanded them. A lone - is stdin.
func (c *call) put(operands []string) {
	last := len(operands) - 1
	if last == 1 && operands[0] == "-" {
		eachName(func(c *call, uri string) error { return c.write(uri, c.Stdin) })(c, operands[1:])
		return
	}
	for i, source := range operands[:last] {
		operands[i] = paths.EscapeGlob(source)
	}
	c.copy(operands)
}

// copy puts the sources into the last operand if that is a folder, and else gives the one source that name.
func (c *call) copy(operands []string) {
	destination := operands[len(operands)-1]
	var sources []file
	for _, operand := range operands[:len(operands)-1] {
		files, err := c.glob(operand)
		c.check(operand, err)
		sources = append(sources, files...)
	}
	uri, err := c.Resolver.Resolve(destination)
	if !c.check(destination, err) {
		return
	}
	entry, exists, err := c.lookUp(uri)
	if err == nil && !entry.Dir && (len(operands) > 2 || len(sources) > 1 || strings.HasSuffix(destination, "/")) {
		if err = fs.ErrNotExist; exists {
			err = syscall.ENOTDIR
		}
	}
	if !c.check(destination, err) {
		return
	}
	for _, source := range sources {
		if entry.Dir {
			c.copyTree(source, paths.Join(uri, source.Name()), paths.Join(destination, source.Name()))
		} else {
			c.copyTree(source, uri, destination)
		}
	}
}

// copyTree copies source to uri, which the user knows as shown.
func (c *call) copyTree(source file, uri, shown string) {
	if strings.HasPrefix(uri+"/", strings.TrimSuffix(source.URI, "/")+"/") {
		c.check(shown, fmt.Errorf("`%s' cannot be copied to or into itself", source.shown))
		return
	}
	if !source.Dir {
		if content, err := c.store.Open(c.ctx, source.URI); c.check(source.shown, err) {
			defer content.Close()
			c.check(shown, c.write(uri, content))
		}
		return
	}
	children, err := c.children(source)
	if c.check(source.shown, err) && c.check(shown, c.store.MkdirAll(c.ctx, uri)) {
		for _, child := range children {
			c.copyTree(child, paths.Join(uri, child.Name()), paths.Join(shown, child.Name()))
		}
	}
}

func (c *call) write(uri string, content io.Reader) error {
	switch entry, exists, err := c.lookUp(uri); {
	case err != nil:
		return err
	case entry.Dir:
		return syscall.EISDIR
	case exists && !c.has("-f"):
		return fs.ErrExist
	}
	return c.store.Put(c.ctx, uri, content)
}
