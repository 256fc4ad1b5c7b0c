package attempt

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/internal/storage"
)

// runItem runs an array's command for one item.
func (r *run) runItem(ctx context.Context) (err error) {
	array := r.spec.GetArray()
	if r.input, err = r.items.get(ctx, r.env, array, r.key.Task); err != nil {
		return err
	}
	p := &program{role: "command", words: array.CommandFor(r.input)}
	if p.site, err = r.itemSite(ctx); err != nil {
		return err
	}
	if r.spec.GetOutput() == "" {
		return r.printTo(ctx, p, &keptStdout{r})
	}
	if err := r.openStage(ctx, ""); err != nil {
		return err
	}
	part, err := r.stage.Create(storage.PartName(r.key.Task), api.Codec_PLAIN)
	if err != nil {
		return err
	}
	if err := cmp.Or(r.printTo(ctx, p, part), part.Close()); err != nil {
		return err
	}
	return r.finishStage()
}

func (r *run) printTo(ctx context.Context, p *program, stdout io.Writer) error {
	p.drain = func(from io.Reader) error {
		r.acted = true
		n, err := copyBlocks(stdout, from)
		r.count(api.Counter_BYTES_WRITTEN, n)
		return err
	}
	r.progress.enter(api.Progress_COMPUTING, 0)
	return r.execute(ctx, p)
}

// keptStdout puts a short output in the result, and a long one in the tracker's log.
type keptStdout struct{ *run }

func (k keptStdout) Write(data []byte) (int, error) {
	result := k.result
	if result.StdoutBytes+uint64(len(data)) <= api.MaxInlineStdout {
		result.Stdout = append(result.Stdout, data...)
	} else {
		log := k.env.Log(api.LogStream_STDOUT)
		for _, piece := range [][]byte{result.Stdout, data} {
			if _, err := log.Write(piece); err != nil {
				return 0, fmt.Errorf("keep the command's stdout: %w", err)
			}
		}
		result.Stdout = nil
	}
	result.StdoutBytes += uint64(len(data))
	return len(data), nil
}

func (r *run) itemSite(ctx context.Context) (s *site, err error) {
	s = &site{dir: r.spec.GetArray().GetWorkingDir()}
	if shipping := len(r.spec.GetFiles()) > 0; shipping || s.dir == "" {
		private, err := r.env.WorkDir(ctx)
		if err != nil {
			return nil, err
		}
		if s.dir = cmp.Or(s.dir, private); shipping {
			s.files = private
		}
	}
	s.environ = slices.Concat(r.environ.get(r.env.Environ(), r.spec), []string{
		"JOBTRACKER_ITEM=" + r.input,
		"JOBTRACKER_INDEX=" + strconv.FormatUint(uint64(r.key.Task), 10),
		"JOBTRACKER_JOB=" + r.grant.GetId().Name(),
		"JOBTRACKER_ATTEMPT=" + r.grant.GetId().AttemptName(r.key),
		"JOBTRACKER_FILES=" + s.files,
		"PWD=" + s.dir,
	})
	return s, nil
}

// itemVariables are those that itemSite sets.
var itemVariables = []string{"JOBTRACKER_ITEM", "JOBTRACKER_INDEX", "JOBTRACKER_JOB", "JOBTRACKER_ATTEMPT", "JOBTRACKER_FILES", "PWD"}

// arrayEnviron remembers the part of the environment that an array's tasks share.
type arrayEnviron struct {
	mu                sync.Mutex
	inherited, merged []string
}

func (e *arrayEnviron) get(inherited []string, spec *api.JobSpec) []string {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.merged == nil || !slices.Equal(e.inherited, inherited) {
		all := append([]string{}, slices.Concat(inherited, spec.GetMap().GetEnv(), spec.GetEnv())...)
		lastOfEach := (&exec.Cmd{Env: all}).Environ()
		e.inherited, e.merged = inherited, slices.DeleteFunc(lastOfEach, func(variable string) bool {
			name, _, _ := strings.Cut(variable, "=")
			return slices.Contains(itemVariables, name)
		})
	}
	return e.merged
}
