// Package gotask is what a tracker and a program built on client/mapred say to each other.
//
// The tracker starts the program with a variable that names a step and its side. A map reads lines of text on stdin,
// and a reduce a stream of sorted records. Both write a stream of records on stdout:
//
//	stream  magic | record ... | 00 | uvarint how many records were combined into these, or 0
//	record  uvarint len(key)+1 | uvarint len(value) | key | value
//
// The magic sets the stream apart from what the program printed before it, and the end mark shows that it is whole.
package gotask

import (
	"os"
	"strings"
)

const (
	variable = "JOBTRACKER_GO_TASK"
	magic    = "\x00jobtracker records 1\n"
	// bufferBytes makes system calls rare, and stays in the cache.
	bufferBytes = 256 << 10
	// MaxRecordBytes bounds a key and its value together.
	MaxRecordBytes = 300 << 20
)

// Task is what a program is asked to run.
type Task struct {
	Step string
	Map  bool // Otherwise a reduce.
}

// Variable returns the NAME=VALUE that asks for the task.
func (t Task) Variable() string {
	if t.Map {
		return variable + "=map:" + t.Step
	}
	return variable + "=reduce:" + t.Step
}

// Asked returns the task for which this process was started, if any.
func Asked() (Task, bool) {
	side, step, ok := strings.Cut(os.Getenv(variable), ":")
	return Task{Step: step, Map: side == "map"}, ok
}
