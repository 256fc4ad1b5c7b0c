package main

import (
	"context"
	"crypto/sha256"
	_ "embed"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/internal/report"
)

//go:embed task.sh
var taskScript []byte

const (
	inputFiles  = 8
	rowsInFile  = 2000
	latestKill  = time.Second
	submitTries = 10
)

// workload is a kind of job. Backups are on for all but the one that may run nothing twice.
type workload struct {
	name       string
	streaming  []string // arguments of `streaming`, or
	array      []string // of `run`
	anyOrder   bool     // rows may land in any part, in any order
	killed     bool     // at a random moment, which may be too late
	atMostOnce bool     // so it fails if an attempt is lost
}

var (
	wordCount = []string{"-mapper", "task.sh words", "-reducer", "task.sh count", "-numReduceTasks", "3"}
	workloads = []workload{
		{name: "word-count", streaming: wordCount},
		{name: "random-mapper", streaming: []string{"-mapper", "task.sh scatter", "-reducer", "task.sh gather", "-numReduceTasks", "12"}, anyOrder: true},
		{name: "straggler", streaming: []string{"-mapper", "task.sh capitals", "-numReduceTasks", "0", "-cmdenv", "STRAGGLER=yes"}},
		{name: "array", array: []string{"--backups"}},
		{name: "killed", streaming: wordCount, killed: true},
		{name: "at-most-once", array: []string{"--retries", "0"}, atMostOnce: true},
	}
)

// job has a folder of its own, which holds its output and its tasks' notes.
type job struct {
	workload
	dir          string
	killAccepted bool
	status       *api.JobStatus
}

func (j *job) outputDir() string { return filepath.Join(j.dir, "out") }
func (j *job) runsFile() string  { return filepath.Join(j.dir, "runs") }

// output is a hash of each file.
type output map[string][sha256.Size]byte

// rehearse writes the input, and learns each workload's output from a run that meets no fault.
func (a *arena) rehearse(ctx context.Context) error {
	err := errors.Join(os.Mkdir(a.path("input"), 0o755), os.WriteFile(a.path("task.sh"), taskScript, 0o755))
	for file := range inputFiles {
		var text []byte
		for row := range rowsInFile {
			text = fmt.Appendf(text, "row-%d-%d w%d w%d\n", file, row, a.random.IntN(50), a.random.IntN(5000))
		}
		err = errors.Join(err, os.WriteFile(a.path("input", fmt.Sprint(file)), text, 0o644))
	}
	if err != nil {
		return err
	}
	var group errgroup.Group
	outputs := make([]output, len(workloads))
	for i, w := range workloads {
		w.killed = false
		group.Go(func() error {
			j, err := a.runJob(ctx, w)
			if err == nil {
				outputs[i], err = j.readOutput()
			}
			return err
		})
	}
	err = group.Wait()
	for i, w := range workloads {
		a.want[w.name] = outputs[i]
	}
	return err
}

func (a *arena) runJob(ctx context.Context, w workload) (*job, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	j := &job{workload: w, dir: a.path(fmt.Sprint("job-", a.jobs.Add(1)))}
	id, err := a.submit(ctx, j)
	if err != nil {
		return nil, err
	}
	if w.killed {
		time.Sleep(rand.N(latestKill))
		err := a.Client.Kill(ctx, id)
		if j.killAccepted = err == nil; err != nil && api.CodeOf(err) != api.Refusal_CONFLICT {
			return nil, fmt.Errorf("kill %s: %w", id.Name(), err)
		}
	}
	if j.status, err = a.Client.Wait(ctx, id); err != nil {
		return nil, fmt.Errorf("%s did not end: %w\n%s", id.Name(), err, a.Run("job", "status", id.Name()))
	}
	return j, nil
}

// submit goes through the command line, which gives up in a long outage. It then does what a user would: it looks, and tries again.
func (a *arena) submit(ctx context.Context, j *job) (*api.JobID, error) {
	if err := os.Mkdir(j.dir, 0o755); err != nil {
		return nil, err
	}
	runs, name := "RUNS="+j.runsFile(), filepath.Base(j.dir)+"."
	args := slices.Concat([]string{"streaming", "--detach", "-D", "mapreduce.job.name=" + name, "-input", a.path("input"), "-output", j.outputDir(),
		"-file", a.path("task.sh"), "-cmdenv", runs}, j.streaming)
	if j.array != nil {
		args = slices.Concat([]string{"run", "--detach", "--name", name, "--array", "1-12", "--output", j.outputDir(), "--env", runs},
			j.array, []string{"--", a.path("task.sh"), "numbers", "{}"})
	}
	for try := 1; ; try++ {
		result := a.Run(args...)
		if result.Code == 0 {
			return api.ParseJobID(result.Stdout)
		}
		if !strings.Contains(result.Stderr, "no leader") || try == submitTries {
			return nil, errors.New(result.String())
		}
		found, err := a.Client.ListPage(ctx, &api.ListJobsRequest{Search: name})
		if err != nil {
			return nil, err
		} else if len(found.Jobs) > 0 {
			return found.Jobs[0].Id, nil
		}
	}
}

func (j *job) readOutput() (output, error) {
	files, err := os.ReadDir(j.outputDir())
	if err != nil {
		return nil, fmt.Errorf("%w\n%s", err, report.Summary(j.status))
	}
	found := output{}
	var rows []string
	for _, file := range files {
		text, err := os.ReadFile(filepath.Join(j.outputDir(), file.Name()))
		if err != nil {
			return nil, err
		}
		if j.anyOrder {
			rows, text = slices.AppendSeq(rows, strings.Lines(string(text))), nil
		}
		// A hidden marker bears the job's own id.
		found[strings.ReplaceAll(file.Name(), j.status.Uid, "UID")] = sha256.Sum256(text)
	}
	slices.Sort(rows)
	found["all rows, sorted"] = sha256.Sum256([]byte(strings.Join(rows, "")))
	return found, nil
}

// judge checks an ended job, and removes its files if all is well.
func (r *round) judge(ctx context.Context, j *job) error {
	status, err := r.Client.Status(ctx, j.status.Id)
	if err != nil {
		return err
	}
	if status.State != j.status.State || status.EndedUs != j.status.EndedUs {
		return fmt.Errorf("it ended as %v, and now it is %v", j.status, status)
	}
	if err := errors.Join(r.checkEnd(j), r.checkExecutions(ctx, j)); err != nil {
		return err
	}
	return os.RemoveAll(j.dir)
}

func (r *round) checkEnd(j *job) error {
	want := api.JobState_SUCCEEDED
	if j.killAccepted {
		want = api.JobState_KILLED
	} else if j.atMostOnce && j.status.Maps.LostAttempts > 0 {
		want = api.JobState_FAILED
	}
	if j.status.State != want {
		return fmt.Errorf("it should be %s:\n%s", want, report.Summary(j.status))
	}
	if want != api.JobState_SUCCEEDED {
		r.tally.count(jobsStopped, 1)
		if _, err := os.Lstat(j.outputDir()); err == nil {
			return fmt.Errorf("it is %s, and has left an output", want)
		}
		return nil
	}
	r.tally.count(jobsCompared, 1)
	got, err := j.readOutput()
	if err == nil && !maps.Equal(got, r.want[j.name]) {
		err = errors.New("its output differs from that of the run with no fault")
	}
	return err
}
