package attempt

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/internal/jobconf"
)

const debugTime = time.Minute

// debug runs the job's debug script after a program has failed, and adds what that prints to the failure's stderr.
func (r *run) debug(ctx context.Context, failure error) error {
	_, byProgram := errors.AsType[*verdict](failure)
	if !byProgram || r.site == nil || ctx.Err() != nil || len(r.policy.GetDebugCommand()) == 0 {
		return failure
	}
	printed := stderrSieve{prefix: r.spec.GetMapReduce().GetReporterPrefix(), report: func(string) {}, log: r.log}
	p := &program{role: "debug script", words: r.policy.GetDebugCommand(), site: r.site, muted: true}
	fmt.Fprintf(&printed, "[%v]\n", p)
	p.drain = func(stdout io.Reader) error {
		_, err := copyBlocks(&printed, stdout)
		return err
	}
	files, err := r.debugFiles(failure)
	if err == nil {
		ctx, cancel := context.WithTimeoutCause(ctx, debugTime, fmt.Errorf("it was stopped after %v", debugTime))
		defer cancel()
		p.words = slices.Concat(p.words, files)
		err = r.execute(ctx, p)
	}
	if _, exited := errors.AsType[*verdict](err); err != nil && !exited {
		fmt.Fprintln(&printed, err)
	}
	printed.finish()
	const share = api.MaxStderrTailBytes / 2
	return &stderrError{failure, slices.Concat(lastBytes(stderrOf(failure), share), lastBytes(append(printed.tail, p.stderrTail...), share))}
}

// debugFiles writes the arguments that Hadoop gives a debug script. As there, a streaming task's stdout is empty.
func (r *run) debugFiles(failure error) (paths []string, err error) {
	conf, err := jobconf.XML(r.spec.GetProperties())
	if err != nil {
		return nil, err
	}
	contents := [][]byte{nil, stderrOf(failure), fmt.Appendln(nil, failure), conf}
	err = r.env.User().Do(func() error {
		dir, err := os.MkdirTemp(r.site.dir, "debug")
		for i, name := range []string{"stdout", "stderr", "syslog", "job.xml"} {
			if paths = append(paths, filepath.Join(dir, name)); err == nil {
				err = os.WriteFile(paths[i], contents[i], 0o600)
			}
		}
		return err
	})
	return paths, err
}
