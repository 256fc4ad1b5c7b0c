package mapred

import (
	"bufio"
	"bytes"
	"cmp"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/jobtracker/jobtracker/internal/gotask"
)

// streams are a task's stdin, stdout and stderr.
type streams struct {
	in       io.Reader
	out, log io.Writer
}

// Task is what maps and reduces have in common. It is not safe for concurrent use.
type Task struct {
	out      *gotask.Writer
	log      io.Writer
	counters map[counter]*int64
	line     []byte
	err      error // The first failure to write.
}

type counter struct{ group, name string }

// heldCounters is past the number that a job keeps, and bounds the memory of a program that makes up names.
const heldCounters = 1024

// Count adds to one of the job's counters. Only the attempt that wins is counted. A comma in a name becomes a semicolon.
func (t *Task) Count(group, name string, amount int64) {
	total := t.counters[counter{group, name}]
	if total == nil {
		if len(t.counters) == heldCounters {
			t.reportCounters()
		}
		total = new(int64)
		t.counters[counter{strings.Clone(group), strings.Clone(name)}] = total
	}
	*total += amount
}

// Status shows a line of text with the running attempt, and resets its time-out.
func (t *Task) Status(text string) {
	fmt.Fprintf(t.log, "reporter:status:%s\n", oneLine.Replace(text))
}

var (
	oneLine  = strings.NewReplacer("\n", " ", "\r", " ")
	oneField = strings.NewReplacer("\n", " ", "\r", " ", ",", ";")
)

func (t *Task) reportCounters() {
	if len(t.counters) == 0 {
		return
	}
	log := bufio.NewWriter(t.log)
	fmt.Fprintln(log) // The program may have left a line open.
	for c, total := range t.counters {
		fmt.Fprintf(log, "reporter:counter:%s,%s,%d\n", oneField.Replace(c.group), oneField.Replace(c.name), *total)
	}
	clear(t.counters)
	t.note(log.Flush())
}

func (t *Task) note(err error) {
	if err != nil && t.err == nil {
		t.err = err
	}
}

// writeLine sends a line of the output, which has been built with a tab after each field.
func (t *Task) writeLine(line []byte) {
	t.line, line = line[:0], line[:max(len(line)-1, 0)]
	if bytes.IndexByte(line, '\n') >= 0 || bytes.IndexByte(line, '\r') >= 0 {
		t.note(fmt.Errorf("the output line %.100q holds a line end; quote or escape it", line))
		return
	}
	t.note(t.out.Add(line, nil))
}

func (s Step[K, V]) runTask(asked gotask.Task, streams streams) error {
	keys, values, err := s.codecs()
	if err != nil {
		return err
	}
	task := &Task{out: gotask.NewWriter(streams.out), log: streams.log, counters: map[counter]*int64{}}
	var combined uint64
	if asked.Map {
		m := &Mapper[K, V]{Task: task, keys: keys, values: values, file: os.Getenv("mapreduce_map_input_file")}
		combined, err = m.run(s, streams.in)
	} else {
		err = s.reduce(&Reducer{task}, &groups[K, V]{keys: keys, values: values, records: gotask.NewReader(streams.in, func([]byte) {})})
	}
	task.reportCounters()
	if err = cmp.Or(err, task.err); err != nil {
		return err
	}
	return task.out.Close(combined)
}
