package hadoop

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/jobtracker/jobtracker/internal/report"
	"github.com/jobtracker/jobtracker/internal/storage"
	"github.com/jobtracker/jobtracker/internal/storage/paths"
)

// The exit codes of `hadoop fs`.
const (
	exitFailure = 1
	exitUsage   = 255
)

// Shell is `hadoop fs`.
type Shell struct {
	Resolver       paths.Resolver
	Stdin          io.Reader
	Stdout, Stderr io.Writer
}

// command is one of the shell's. In operands, each word is required, and "..." lets the one before it repeat.
type command struct {
	name, options, operands string
	run                     func(*call, []string)
}

var commands = []command{
	{"-ls", "-R -d -C", "PATH...", eachMatch((*call).list)},
	{"-du", "-s", "PATH...", eachMatch((*call).usage)},
	{"-cat", "", "PATH...", eachMatch((*call).cat)},
	{"-test", "-e -d -f", "PATH", (*call).test},
	{"-mkdir", "-p", "PATH...", eachName((*call).mkdir)},
	{"-touchz", "", "PATH...", eachName((*call).touch)},
	{"-rm", "-R -r -f -skipTrash", "PATH...", (*call).remove},
	{"-put", "-f", "LOCAL... PATH", (*call).put},
	{"-copyFromLocal", "-f", "LOCAL... PATH", (*call).put},
	{"-get", "-f", "PATH... LOCAL", (*call).copy},
	{"-copyToLocal", "-f", "PATH... LOCAL", (*call).copy},
	{"-cp", "-f", "PATH... PATH", (*call).copy},
}

func (c command) String() string {
	words := []string{"hadoop fs", c.name}
	for option := range strings.FieldsSeq(c.options) {
		words = append(words, "["+option+"]")
	}
	return strings.Join(append(words, c.operands), " ")
}

// ShellUsage has a line for each command.
func ShellUsage() string {
	var text strings.Builder
	for _, c := range commands {
		fmt.Fprintf(&text, "  %s\n", c)
	}
	return text.String()
}

// call is one run of a command.
type call struct {
	Shell
	ctx     context.Context
	store   *storage.Store
	name    string
	options []string
	code    int
}

// Run takes the arguments after "fs", and returns the exit code. Like Hadoop, it goes on past an operand that fails.
func (s Shell) Run(ctx context.Context, args []string) int {
	if len(args) == 0 || args[0] == "-help" {
		fmt.Fprint(s.Stdout, "Usage:\n", ShellUsage())
		return 0
	}
	i := slices.IndexFunc(commands, func(c command) bool { return c.name == args[0] })
	if i < 0 {
		fmt.Fprintf(s.Stderr, "%s: Unknown command; jobtracker has these:\n%s", report.Line(args[0]), ShellUsage())
		return exitUsage
	}
	c := &call{Shell: s, ctx: ctx, store: storage.New(nil), name: args[0][1:]}
	operands, err := c.parse(commands[i], args[1:])
	if err != nil {
		fmt.Fprintf(s.Stderr, "%s: %s\nUsage: %s\n", args[0], report.Line(err.Error()), commands[i])
		return exitUsage
	}
	commands[i].run(c, operands)
	return c.code
}

// parse goes by hand, since Hadoop's options are words with one dash.
func (c *call) parse(command command, args []string) (operands []string, err error) {
	for ; len(args) > 0 && len(args[0]) > 1 && args[0][0] == '-'; args = args[1:] {
		if !slices.Contains(strings.Fields(command.options), args[0]) {
			return nil, fmt.Errorf("illegal option %s", args[0])
		}
		c.options = append(c.options, args[0])
	}
	switch least := len(strings.Fields(command.operands)); {
	case len(args) < least:
		return nil, errors.New("not enough arguments")
	case len(args) > least && !strings.Contains(command.operands, "..."):
		return nil, errors.New("too many arguments")
	}
	return args, nil
}

func (c *call) has(option string) bool { return slices.Contains(c.options, option) }

// hadoopWords are Hadoop's for the errors that programs look for.
var hadoopWords = map[error]string{
	fs.ErrNotExist: "No such file or directory", fs.ErrExist: "File exists",
	syscall.EISDIR: "Is a directory", syscall.ENOTDIR: "Is not a directory",
}

// check tells of any error in one line, about the path that the user knows as name.
func (c *call) check(name string, err error) (ok bool) {
	if err == nil {
		return true
	}
	message := err.Error()
	for kind, words := range hadoopWords {
		if errors.Is(err, kind) {
			message = fmt.Sprintf("`%s': %s", name, words)
		}
	}
	fmt.Fprintf(c.Stderr, "%s: %s\n", c.name, report.Line(message))
	c.code = exitFailure
	return false
}

// file is an entry, with its name in the form in which the user wrote the operand.
type file struct {
	storage.Entry
	shown string
}

// glob fails with fs.ErrNotExist if nothing matches.
func (c *call) glob(operand string) ([]file, error) {
	pattern, err := c.Resolver.Pattern(operand)
	if err != nil {
		return nil, err
	}
	entries, err := c.store.Glob(c.ctx, pattern)
	if err == nil && len(entries) == 0 {
		err = fs.ErrNotExist
	}
	files := make([]file, len(entries))
	for i, entry := range entries {
		files[i] = file{entry, c.spell(entry.URI, operand)}
	}
	return files, err
}

// spell writes a URI in the manner of the operand that matched it. mrjob cuts its own operand off what is listed.
func (c *call) spell(uri, operand string) string {
	switch scheme := paths.Scheme(operand); {
	case scheme == "hdfs":
		root, _ := c.Resolver.Resolve("hdfs:///") // The operand was resolved by it.
		return "hdfs:///" + strings.TrimPrefix(uri[len(root):], "/")
	case scheme != "":
		return scheme + "://" + strings.TrimPrefix(uri, paths.S3)
	case !filepath.IsAbs(operand):
		if relative, err := filepath.Rel(c.Resolver.WorkDir, uri); err == nil {
			return relative
		}
	}
	return uri
}

func (c *call) children(dir file) ([]file, error) {
	entries, err := c.store.List(c.ctx, dir.URI)
	files := make([]file, len(entries))
	for i, entry := range entries {
		files[i] = file{entry, paths.Join(dir.shown, entry.Name())}
	}
	return files, err
}

// eachMatch makes a command whose operands are globs.
func eachMatch(do func(*call, file) error) func(*call, []string) {
	return func(c *call, operands []string) {
		for _, operand := range operands {
			files, err := c.glob(operand)
			c.check(operand, err)
			for _, file := range files {
				c.check(file.shown, do(c, file))
			}
		}
	}
}

// eachName makes a command whose operands name what may not exist yet.
func eachName(do func(c *call, uri string) error) func(*call, []string) {
	return func(c *call, operands []string) {
		for _, operand := range operands {
			if uri, err := c.Resolver.Resolve(operand); c.check(operand, err) {
				c.check(operand, do(c, uri))
			}
		}
	}
}

// lookUp is Stat, for which a missing file is no error.
func (c *call) lookUp(uri string) (entry storage.Entry, exists bool, err error) {
	entry, err = c.store.Stat(c.ctx, uri)
	if errors.Is(err, fs.ErrNotExist) {
		return entry, false, nil
	}
	return entry, err == nil, err
}
