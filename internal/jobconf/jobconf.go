// Package jobconf turns Hadoop Streaming's arguments and properties into a typed job spec, and a spec into the
// environment of a task.
//
// Options are short for properties, and properties decide the spec. One table holds every property under its old and
// new names, with what becomes of it: nothing that would change a job's output is ignored in silence.
package jobconf

import (
	"errors"
	"fmt"
	"io/fs"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/internal/storage/paths"
)

// Job is a parsed command line.
type Job struct {
	Spec            *api.JobSpec
	Files           []File   // To be read on this machine, and shipped.
	Notes           []string // For the user, a line each.
	Background      bool
	HistoryLocation string // A local folder to which the ended job's history is exported.
}

// ErrHelp means that the arguments ask for Usage.
var ErrHelp = errors.New("help was asked for")

// Parse reads the arguments of Hadoop Streaming, generic options included, in any order.
func Parse(args []string, resolver paths.Resolver) (*Job, error) { return parse(args, resolver, false) }

// ParseRemote is Parse for arguments that were sent from elsewhere. It reads no file and no variable of this machine.
func ParseRemote(args []string, resolver paths.Resolver) (*Job, error) {
	return parse(args, resolver, true)
}

var errRemote = errors.New("a request cannot read this machine's files; send a file's content with it, and give properties by -D")

func parse(args []string, resolver paths.Resolver, remote bool) (*Job, error) {
	line, err := scan(args)
	if err != nil {
		return nil, err
	}
	b := &builder{conf: newConf(), line: line, resolver: resolver, remote: remote, job: &Job{Notes: line.notes, Background: line.has("background")}}
	for _, step := range []func() error{b.gather, b.screen, b.ship, b.build, b.export} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	return b.job, nil
}

// invalidError is a property that cannot be obeyed.
type invalidError struct{ error }

func (e invalidError) Unwrap() error { return e.error }

func invalid(format string, args ...any) error { return invalidError{fmt.Errorf(format, args...)} }

// ExitCode is Hadoop's for an error of Parse: 2 for a missing file, 3 for a bad property, and 1 for bad usage.
func ExitCode(err error) int {
	if errors.Is(err, fs.ErrNotExist) {
		return 2
	}
	if _, ok := errors.AsType[invalidError](err); ok {
		return 3
	}
	return 1
}
