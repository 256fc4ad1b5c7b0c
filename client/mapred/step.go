// Package mapred runs map, combine and reduce functions that are written in Go.
//
// A program describes its steps and calls [Main]. Run by a user, it ships its own binary and submits each step as a
// job. Each task then starts that binary with the same arguments, and there Main runs the task instead.
// So main must build the same steps from the same arguments, and do nothing before Main that it would not do on every tracker.
package mapred

import (
	"errors"
	"fmt"
	"iter"

	"github.com/jobtracker/jobtracker/internal/gotask"
)

// Step is one job. K and V are the types of the keys and values that pass from its maps to its reduces:
// booleans, numbers and strings, and slices, arrays and structs of those. All of a struct's fields must be exported.
type Step[K comparable, V any] struct {
	// Name is shown with the job. Empty means the program's name.
	Name string
	// Input is a comma list of files, folders and globs, as for `jobtracker streaming -input`.
	Input string
	// Output is a folder that must not exist.
	Output string
	// Reduces is the number of part files. 0 means 1; or, with neither Combine nor Reduce,
	// that nothing is sorted and each map writes what it emits.
	Reduces int

	// Map is called for each line, without its line end. An error or a panic fails the attempt.
	Map func(m *Mapper[K, V], line string) error
	// Combine, if set, merges two values of one key, the earlier first. It must be associative. It may change and return a.
	Combine func(a, b V) V
	// Reduce is called for each key, in ascending order, with its values in the order of the input. They can be read once.
	// If it is nil, each key is written with its combined value, or else once with each value.
	Reduce func(r *Reducer, key K, values iter.Seq[V]) error

	// CombineBytes bounds the memory in which a map combines. 0 means 64 MiB.
	CombineBytes int
	// Options are more arguments of `jobtracker streaming`, such as -D, -files and -cmdenv.
	Options []string
}

// Runnable is a Step of any types.
type Runnable interface {
	plan() (plan, error)
	runTask(task gotask.Task, streams streams) error
}

// plan is what a submission needs to know of a step.
type plan struct {
	name, input, output string
	reduces             int
	options             []string
}

func (s Step[K, V]) plan() (plan, error) {
	p := plan{name: s.Name, input: s.Input, output: s.Output, reduces: s.reduces(), options: s.Options}
	if s.Map == nil || s.Input == "" || s.Output == "" {
		return p, errors.New("a step needs an Input, an Output and a Map function")
	}
	_, _, err := s.codecs()
	return p, err
}

func (s Step[K, V]) reduces() int {
	if s.Reduces == 0 && (s.Combine != nil || s.Reduce != nil) {
		return 1
	}
	return s.Reduces
}

func (s Step[K, V]) codecs() (keys *codec[K], values *codec[V], err error) {
	if keys, err = newCodec[K](true); err != nil {
		return nil, nil, fmt.Errorf("the step's keys: %w", err)
	}
	if values, err = newCodec[V](false); err != nil {
		return nil, nil, fmt.Errorf("the step's values: %w", err)
	}
	return keys, values, nil
}
