package array

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/client"
	"github.com/jobtracker/jobtracker/internal/storage/paths"
)

// ErrNoItems refuses a command with a placeholder and nothing to put there.
var ErrNoItems = errors.New("there are no items")

// Request is an array as a user words it.
type Request struct {
	Spec            *api.JobSpec // For all that needs no reading.
	Command         []string
	Placeholder     string // Empty means {}.
	Ranges          string // For ParseRanges; or
	Items           []byte // from ReadLines or ReadNulls. With neither, the command runs once.
	Output, WorkDir string
	KeepGoing       bool
	Files, Archives []string // Each is PATH or URI, with #NAME to rename it.
	Env             []string // NAME=VALUE, or NAME for this process's value.
	Resources       []string // NAME=COUNT, or NAME for one.
}

// NewRequest returns a request whose spec has a policy and resources to fill in.
func NewRequest() *Request {
	return &Request{Spec: &api.JobSpec{Map: &api.TaskPolicy{Resources: &api.Resources{}}}}
}

// SetRetries allows n more tries after a failure. With none, not even a lost attempt runs again.
func (r *Request) SetRetries(n uint16) {
	r.Spec.Map.MaxAttempts, r.Spec.Map.AtMostOnce = uint32(n)+1, n == 0
}

// Job completes the spec.
func (r *Request) Job(resolver paths.Resolver) (job client.Job, err error) {
	plain := client.Command(slices.Clone(r.Command)...).Spec
	job = client.Job{Spec: r.Spec, Items: r.Items}
	job.Spec.Work, job.Spec.Name = plain.Work, cmp.Or(job.Spec.Name, plain.Name)
	array := job.Spec.GetArray()
	array.KeepGoing, array.Placeholder = r.KeepGoing, r.Placeholder
	if r.Ranges != "" {
		if array.Ranges, array.Count, err = ParseRanges(r.Ranges); err != nil {
			return job, err
		}
	}
	if r.Output != "" {
		if job.Spec.Output, err = resolver.Resolve(r.Output); err != nil {
			return job, err
		}
	}
	if r.WorkDir != "" {
		if array.WorkingDir, err = filepath.Abs(r.WorkDir); err != nil {
			return job, err
		}
	}
	if err := cmp.Or(r.check(), checkShellText(r.Command, r.placeholder(), r.Items), r.setEnv(), r.setResources(), Ship(&job, r.Files, false, resolver), Ship(&job, r.Archives, true, resolver)); err != nil {
		return job, err
	}
	if r.WorkDir == "" {
		shipProgram(&job)
	}
	return job, nil
}

func (r *Request) placeholder() string { return cmp.Or(r.Placeholder, api.DefaultPlaceholder) }

func (r *Request) check() error {
	switch {
	case r.Command[0] == "":
		return errors.New("the command is empty")
	case r.Ranges == "" && len(r.Items) == 0 && slices.ContainsFunc(r.Command, func(word string) bool { return strings.Contains(word, r.placeholder()) }):
		return fmt.Errorf("the command has %s, but %w", r.placeholder(), ErrNoItems)
	case r.Spec.Map.AtMostOnce && r.Spec.Map.Backups:
		return errors.New("--retries 0 runs an item at most once, but --backups may run it twice: leave one out")
	case r.WorkDir != "" && len(r.Files)+len(r.Archives) > 0:
		return errors.New("shipped files lie in a task's private folder, which --workdir replaces: leave one out")
	}
	return nil
}

func (r *Request) setEnv() error {
	for _, pair := range r.Env {
		name, value, set := strings.Cut(pair, "=")
		if !set {
			value, set = os.LookupEnv(name)
		}
		if name == "" || !set {
			return fmt.Errorf("--env %q: write NAME=VALUE, or the name of a variable that is set here", pair)
		}
		r.Spec.Env = append(r.Spec.Env, name+"="+value)
	}
	return nil
}

func (r *Request) setResources() error {
	named := map[string]uint32{}
	for _, pair := range r.Resources {
		name, text, _ := strings.Cut(pair, "=")
		count, err := strconv.ParseUint(cmp.Or(text, "1"), 10, 32)
		if name == "" || err != nil || count == 0 {
			return fmt.Errorf("--resource %q: write a name and a count, such as gpu=2", pair)
		}
		named[name] = uint32(count)
	}
	r.Spec.Map.Resources.Named = named
	return nil
}

// Ship adds files, each a PATH or URI with an optional #NAME. They replace those of the same name in the job's spec.
// Trackers read a URI themselves.
func Ship(job *client.Job, sources []string, archive bool, resolver paths.Resolver) error {
	for _, source := range sources {
		name := ""
		if cut := strings.LastIndex(source, "#"); cut > 0 && !isFile(source) {
			source, name = source[:cut], source[cut+1:]
		}
		name = cmp.Or(name, baseName(source))
		job.Spec.Files = slices.DeleteFunc(job.Spec.Files, func(old *api.ShippedFile) bool { return old.Name == name })
		if !strings.Contains(source, "://") {
			job.Files = append(job.Files, client.File{Path: source, Name: name, Archive: archive})
			continue
		}
		uri, err := resolver.Resolve(source)
		if err != nil {
			return err
		}
		job.Spec.Files = append(job.Spec.Files, &api.ShippedFile{
			Name: name, SourceName: path.Base(source), Archive: archive, Source: &api.ShippedFile_Uri{Uri: uri},
		})
	}
	return nil
}

// baseName gives a folder that is written as . or .. its own name.
func baseName(source string) string {
	if absolute, err := filepath.Abs(source); err == nil {
		return filepath.Base(absolute)
	}
	return path.Base(source)
}

// shipProgram ships a program named by a relative path, which could not be found in a private folder otherwise.
func shipProgram(job *client.Job) {
	command := job.Spec.GetArray().Command
	program := command[0]
	if filepath.IsAbs(program) || !strings.Contains(program, "/") || !isFile(program) {
		return
	}
	top, _, _ := strings.Cut(filepath.Clean(program), "/")
	if ships(job, top) {
		return
	}
	name := filepath.Base(program)
	if command[0] = "./" + name; !slices.ContainsFunc(job.Files, func(f client.File) bool {
		return f.Name == name && filepath.Clean(f.Path) == filepath.Clean(program)
	}) {
		job.Files = append(job.Files, client.File{Path: program, Name: name})
	}
}

func ships(job *client.Job, name string) bool {
	return slices.ContainsFunc(job.Files, func(f client.File) bool { return f.Name == name }) ||
		slices.ContainsFunc(job.Spec.Files, func(f *api.ShippedFile) bool { return f.Name == name })
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}
