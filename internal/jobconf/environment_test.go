package jobconf

import (
	"fmt"
	"strings"
	"testing"

	"github.com/jobtracker/jobtracker/api"
)

func environmentOf(t *testing.T, job *Job, task Task) variables {
	t.Helper()
	environ, err := Environment([]string{"PATH=/bin", "kept=tracker", "by_property=tracker", "TMPDIR=/tmp"}, job.Spec, task)
	if err != nil {
		t.Fatal(err)
	}
	got := variables{}
	got.add(environ)
	equal(t, "variables, of distinct names", len(environ), len(got))
	return got
}

func TestATasksEnvironment(t *testing.T) {
	f := newFolder(t, nil)
	job := f.parse("-D", "by.property=job", "-D", "by-cmdenv=job", "-cmdenv", "by_cmdenv=two ${by.property}s", "-cmdenv", "TMPDIR=mine",
		"-D", "late=${mapreduce.task.partition} of ${mapred.reduce.tasks} ${unset}", "-D", "mapreduce.map.env=PATH=/opt:$PATH", "-D", "mapreduce.job.name=n", "-D", "mapred.map.tasks=2")
	got := environmentOf(t, job, Task{
		Job: &api.JobID{Stamp: 202701021530, Seq: 1}, Attempt: api.AttemptKey{Job: 1, Task: 3, Number: 1}, User: "ada", Maps: 5,
		Split: &api.Split{Uri: "/in/${late}", Start: 10, Length: 20}, WorkOutputDir: "/stage", TmpDir: "/work/tmp",
	})
	for name, want := range map[string]string{
		"kept": "tracker", "by_property": "job", "by_cmdenv": "two jobs", "TMPDIR": "/work/tmp", "PATH": "/opt:/bin", "late": "3 of 1 ${unset}",
		"map_input_file": "file:/in/${late}", "mapreduce_map_input_start": "10", "map_input_length": "20", "user_name": "ada",
		"mapred_job_id": "job_202701021530_0001", "mapreduce_task_id": "task_202701021530_0001_m_000003", "mapred_task_id": "attempt_202701021530_0001_m_000003_1",
		"mapred_task_partition": "3", "mapred_task_is_map": "true", "mapred_map_tasks": "5", "mapreduce_job_reduces": "1", "mapred_job_name": "n",
		"mapred_input_dir": "file:" + f.dir + "/in", "mapred_output_dir": "file:" + f.dir + "/out", "mapred_work_output_dir": "file:/stage", "mapred_task_timeout": "600000",
	} {
		equal(t, name, got[name], want)
	}
	reduce := environmentOf(t, job, Task{Attempt: api.AttemptKey{Kind: api.TaskKind_REDUCE}})
	equal(t, "a reduce", []string{reduce["mapred_task_is_map"], reduce["map_input_file"], reduce["PATH"]}, []string{"false", "", "/bin"})
}

func TestLimitsOfTheEnvironment(t *testing.T) {
	f := newFolder(t, nil)
	var many, inputs []string
	for i := range 11 {
		many = append(many, "-D", fmt.Sprintf("p%d=%s", i, strings.Repeat("x", 100<<10)))
	}
	if _, err := f.try(many...); err == nil || !strings.Contains(err.Error(), "the limit is 1048576") {
		t.Errorf("got %v", err)
	}
	cut := environmentOf(t, f.parse(append(many, "-D", "stream.jobconf.truncate.limit=100")...), Task{})
	equal(t, "a cut value", len(cut["p0"]), 100)

	for i := range 5000 {
		inputs = append(inputs, "-input", fmt.Sprint("file-", i))
	}
	job := f.parse(inputs...)
	equal(t, "inputs", len(job.Spec.GetMapReduce().Input.Patterns), 5001)
	equal(t, "a list too long to export", environmentOf(t, job, Task{})["mapred_input_dir"], "")
}
