package report

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"path/filepath"

	"github.com/jobtracker/jobtracker/api"
)

// WriteHistory writes one event a line.
func WriteHistory(w io.Writer, job *api.JobID, history iter.Seq2[*api.Event, error], asJSON bool) error {
	encoder := NewEncoder(w)
	for event, err := range history {
		switch {
		case err != nil:
		case asJSON:
			err = encoder.Encode(EventOf(job, event))
		default:
			_, err = fmt.Fprintln(w, EventLine(job, event))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// ExportPath is where Export puts a job's history.
func ExportPath(dir string, job *api.JobID) string { return filepath.Join(dir, job.Name()+".jsonl") }

// Export writes a job's history as JSON lines into a folder, which it makes. The file appears whole, or not at all.
func Export(dir string, job *api.JobID, history iter.Seq2[*api.Event, error]) error {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	return WriteWhole(ExportPath(dir, job), func(w io.Writer) error { return WriteHistory(w, job, history, true) })
}

// WriteWhole makes a private file of what write gives. It appears, or replaces another, only if all went well.
func WriteWhole(path string, write func(io.Writer) error) error {
	file, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+".*")
	if err != nil {
		return err
	}
	buffer := bufio.NewWriter(file)
	if err = cmp.Or(write(buffer), buffer.Flush(), file.Sync(), file.Close()); err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		return errors.Join(err, os.Remove(file.Name()))
	}
	return nil
}
