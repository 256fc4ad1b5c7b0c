package attempt

import (
	"bytes"
	"cmp"
	"io"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/internal/keyspec"
	"github.com/jobtracker/jobtracker/internal/storage"
)

// sink takes what a mapper, combiner or reducer makes: a shuffle.Collector, or a part file. It copies the bytes.
type sink interface {
	Add(key, value []byte) error
	// AddLines takes whole lines, and cuts each into a key and a value.
	AddLines(text []byte, cut keyspec.Cut) error
}

// partSink writes a part file, in which every line is "key SEPARATOR value".
type partSink struct {
	*lineWriter
	records int64
}

func (p *partSink) Add(key, value []byte) error {
	p.records++
	return p.add(key, value)
}

// AddLines passes on in bulk the lines that would be joined just as they were cut.
func (p *partSink) AddLines(text []byte, cut keyspec.Cut) error {
	rejoined := bytes.Equal(cut.Separator, p.separator)
	written := 0
	for at := 0; at < len(text); p.records++ {
		line := text[at : at+bytes.IndexByte(text[at:], '\n')]
		next := at + len(line) + 1
		if key, value := cut.Split(line); !rejoined || len(key) == len(line) {
			if err := cmp.Or(p.write(text[written:at]), p.add(key, value)); err != nil {
				return err
			}
			written = next
		}
		at = next
	}
	return p.write(text[written:])
}

// Write takes lines that are in their final form.
func (p *partSink) Write(text []byte) (int, error) {
	p.records += int64(bytes.Count(text, newline))
	return len(text), p.write(text)
}

// partFile is made at the first write.
type partFile struct {
	*run
	file io.WriteCloser
}

func (f *partFile) Write(data []byte) (n int, err error) {
	if f.file == nil {
		if f.file, err = f.stage.Create(storage.PartName(f.key.Task), f.spec.GetMapReduce().GetOutputCodec()); err != nil {
			f.file = nil
			return 0, err
		}
	}
	n, err = f.file.Write(data)
	f.count(api.Counter_BYTES_WRITTEN, int64(n))
	return n, err
}

// writePart stages the attempt's part file, and counts its records.
func (r *run) writePart(records api.Counter, fill func(*partSink) error) error {
	work := r.spec.GetMapReduce()
	file := &partFile{run: r}
	part := &partSink{lineWriter: newLineWriter(file, work.GetOutputSeparator())}
	defer part.free()
	err := fill(part)
	r.progress.enter(api.Progress_FINISHING, 0)
	if err == nil {
		err = part.flush()
	}
	if err == nil && file.file == nil && !work.GetLazyOutput() {
		_, err = file.Write(nil)
	}
	if file.file != nil {
		err = cmp.Or(err, file.file.Close())
	}
	if err != nil {
		return err
	}
	r.count(records, part.records)
	return r.finishStage()
}

// combinerSink keeps the mapper's keys whole.
type combinerSink struct {
	sink
	asGiven keyspec.Cut // Cuts a line that still has the form in which the combiner read it.
}

func newCombinerSink(out sink, work *api.MapReduce) combinerSink {
	c := combinerSink{out, keyspec.Cut{Separator: work.GetCombiner().GetInputSeparator()}}
	if bytes.Equal(c.asGiven.Separator, work.GetMapper().GetOutputSeparator()) {
		c.asGiven.Fields = int(work.GetMapper().GetOutputKeyFields())
	}
	return c
}

// AddLines cuts at its last separator a line that has too few. A combiner is always given one after the key,
// so this keeps a key that is shorter than the job's number of key fields.
func (c combinerSink) AddLines(text []byte, cut keyspec.Cut) error {
	if cut.Fields <= 1 && bytes.Equal(cut.Separator, c.asGiven.Separator) {
		return c.sink.AddLines(text, cut)
	}
	return eachLine(text, func(line []byte) error {
		cut := cut
		if !bytes.Contains(line, cut.Separator) && len(c.asGiven.Separator) > 0 {
			cut = c.asGiven
		}
		key, value := cut.Split(line)
		if len(key) == len(line) {
			if last := bytes.LastIndex(line, cut.Separator); last >= 0 {
				key, value = line[:last], line[last+len(cut.Separator):]
			}
		}
		return c.Add(key, value)
	})
}

// discard is a sink that keeps nothing.
type discard struct{}

func (discard) Add(_, _ []byte) error              { return nil }
func (discard) AddLines([]byte, keyspec.Cut) error { return nil }
