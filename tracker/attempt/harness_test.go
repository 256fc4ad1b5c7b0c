package attempt

import (
	"bytes"
	"context"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/internal/jobconf"
	"github.com/jobtracker/jobtracker/internal/storage/paths"
	"github.com/jobtracker/jobtracker/tracker/shuffle"
	"github.com/jobtracker/jobtracker/tracker/supervise"
	"github.com/jobtracker/jobtracker/tracker/workspace"
)

// bench is an Env of real processes and folders, and a leader that runs one attempt at a time.
type bench struct {
	t          testing.TB
	dir        string
	supervisor *supervise.Supervisor
	store      *shuffle.Store
	shipped    map[string]string
	chunks     map[string][]byte
	winners    [2]api.Winners
	refusal    error
	logs       [2]bytes.Buffer
	workDirs   int
	progress   *Progress
}

func newBench(t testing.TB) *bench {
	b := &bench{t: t, dir: t.TempDir(), supervisor: supervise.New(), progress: &Progress{}}
	t.Cleanup(b.supervisor.Close)
	var err error
	b.store, err = shuffle.Open(shuffle.Config{Dir: t.TempDir(), Name: "here"})
	b.must(err)
	t.Cleanup(func() { b.store.Close() })
	return b
}

func (b *bench) must(err error) {
	b.t.Helper()
	if err != nil {
		b.t.Fatal(err)
	}
}

func (b *bench) WorkDir(context.Context) (string, error) {
	b.workDirs++
	dir := b.t.TempDir()
	b.must(os.Mkdir(filepath.Join(dir, workspace.TmpFolder), 0o700))
	for name, content := range b.shipped {
		b.must(os.WriteFile(filepath.Join(dir, name), []byte(content), 0o555))
	}
	return dir, nil
}

func (b *bench) Start(c supervise.Command) (*supervise.Process, error) { return b.supervisor.Start(c) }
func (b *bench) Environ() []string                                     { return environ }
func (b *bench) User() *supervise.User                                 { return nil }
func (b *bench) Log(stream api.LogStream) io.Writer                    { return &b.logs[stream] }
func (b *bench) Shuffle() (*shuffle.Store, int64)                      { return b.store, 16 << 20 }
func (b *bench) Chunk(_ context.Context, hash []byte) ([]byte, error) {
	return b.chunks[string(hash)], nil
}

func (b *bench) Winners(_ context.Context, kind api.TaskKind, _ uint32) (*api.Winners, error) {
	return &b.winners[kind], b.refusal
}

var environ = []string{"PATH=" + os.Getenv("PATH"), "LC_ALL=C", "JOBTRACKER_ITEM=inherited"}

func jobOf(spec *api.JobSpec) *Job {
	return NewJob(&api.JobGrant{Id: &api.JobID{Stamp: 202701021530, Seq: 1}, Uid: "uid", User: "user", Spec: spec})
}

// streaming makes a job with one map for each of the inputs.
func (b *bench) streaming(inputs []string, args ...string) *Job {
	b.must(os.Mkdir(filepath.Join(b.dir, "in"), 0o755))
	for i, input := range inputs {
		b.must(os.WriteFile(filepath.Join(b.dir, "in", string(rune('a'+i))), []byte(input), 0o644))
	}
	parsed, err := jobconf.Parse(append(args, "-input", "in", "-output", "out", "-D", "mapred.map.tasks=1"), paths.Resolver{WorkDir: b.dir})
	b.must(err)
	return jobOf(parsed.Spec)
}

func (b *bench) attempt(ctx context.Context, job *Job, kind api.TaskKind, task int, split *api.Split) *api.Result {
	id := &api.AttemptID{Job: 1, Kind: kind, Task: uint32(task)}
	result := job.Run(ctx, b, &api.Assignment{Attempt: id, Split: split, Setups: []uint32{0}}, b.progress)
	if succeeded(result) && kind.IsWork() {
		won := &b.winners[kind]
		won.Tasks, won.Numbers, won.Sources = append(won.Tasks, id.Task), append(won.Numbers, 0), append(won.Sources, 0)
		won.Trackers, won.Manifests = []*api.Source{{Name: "here"}}, append(won.Manifests, result.Manifest)
	}
	return result
}

func succeeded(result *api.Result) bool { return result.Outcome == api.Outcome_OUTCOME_SUCCEEDED }

// run returns the result of the attempt that failed, or else of the commit, with the whole job's counters.
func (b *bench) run(job *Job) (result *api.Result) {
	counters, spec := &api.Counters{}, job.grant.Spec
	try := func(kind api.TaskKind, task int, split *api.Split) bool {
		result = b.attempt(b.t.Context(), job, kind, task, split)
		counters.Merge(result.Counters, 1)
		result.Counters = counters
		return succeeded(result)
	}
	ok := try(api.TaskKind_SETUP, 0, nil)
	for task, split := range append(result.Splits, make([]*api.Split, spec.GetArray().GetCount())...) {
		ok = ok && try(api.TaskKind_MAP, task, split)
	}
	for task := range int(spec.GetMapReduce().GetReduces()) {
		ok = ok && try(api.TaskKind_REDUCE, task, nil)
	}
	_ = ok && try(api.TaskKind_COMMIT, 0, nil)
	return result
}

// output runs a job that must succeed, and returns its parts, joined.
func (b *bench) output(job *Job) (string, *api.Counters) {
	b.t.Helper()
	result := b.run(job)
	if !succeeded(result) {
		b.t.Fatalf("%v", result)
	}
	names, _ := filepath.Glob(filepath.Join(b.dir, "out", "part-*"))
	var text strings.Builder
	for _, name := range names {
		part, err := os.ReadFile(name)
		b.must(err)
		text.Write(part)
	}
	return text.String(), result.Counters
}
