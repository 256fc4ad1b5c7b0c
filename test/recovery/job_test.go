package recovery

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/internal/report"
	"github.com/jobtracker/jobtracker/test/testbed"
)

const (
	mapTasks   = 4
	rowsPerMap = 4000
)

// taskScript notes its start, and waits while a file holds it back. Maps give each row a random key, and reduces drop the
// key, so a reduce that reads another version of a map than its fellows loses some rows and doubles others.
const taskScript = `#!/bin/sh
task=${mapreduce_task_id#task_*_*_}
echo "$task" >> "$FOLDER/starts"
while [ -e "$FOLDER/hold-$task" ]; do sleep 0.02; done
case $mapreduce_job_reduces,$task in
0,*) exec cat ;;
*,m_*) exec awk -v seed=$$ 'BEGIN { srand(seed) } { print int(rand() * 1000) "\t" $0 }' ;;
*) exec cut -f 2 ;;
esac
`

var allMaps = []string{"m_000000", "m_000001", "m_000002", "m_000003"}

// job copies its input's rows to its output, in any order.
type job struct {
	*stage
	id             *api.JobID
	folder, output string
	rows           []string
}

// newJob writes the input. The named tasks will wait for release.
func (s *stage) newJob(held ...string) *job {
	folder, err := os.MkdirTemp(s.Dir, "job-")
	s.check(err)
	j := &job{stage: s, folder: folder, output: filepath.Join(folder, "results", "out")}
	s.check(errors.Join(os.Mkdir(j.file("input"), 0o755), os.Mkdir(j.file("results"), 0o755),
		os.WriteFile(j.file("task.sh"), []byte(taskScript), 0o755), os.WriteFile(j.file("starts"), nil, 0o644)))
	for file := range mapTasks {
		for row := range rowsPerMap {
			j.rows = append(j.rows, fmt.Sprintf("%s-%d-%090d", filepath.Base(folder), file, row))
		}
		s.check(os.WriteFile(j.file(fmt.Sprint("input/", file)), []byte(strings.Join(j.rows[file*rowsPerMap:], "\n")), 0o644))
	}
	for _, task := range held {
		s.check(os.WriteFile(j.file("hold-"+task), nil, 0o644))
	}
	return j
}

func (j *job) file(name string) string { return filepath.Join(j.folder, name) }

// submit turns backups off, so that each second start of a task has a fault for its cause.
func (j *job) submit(reduces int) *job {
	j.t.Helper()
	var err error
	j.id, err = api.ParseJobID(j.do("streaming", "--detach", "-D", "mapreduce.job.maps=1",
		"-D", "mapreduce.map.speculative=false", "-D", "mapreduce.reduce.speculative=false",
		"-input", j.file("input"), "-output", j.output, "-cmdenv", "FOLDER="+j.folder, "-file", j.file("task.sh"),
		"-mapper", "task.sh", "-reducer", "task.sh", "-numReduceTasks", fmt.Sprint(reduces)))
	j.check(err)
	return j
}

func (j *job) release(tasks ...string) {
	for _, task := range tasks {
		j.check(os.Remove(j.file("hold-" + task)))
	}
}

func (j *job) starts() []string { return strings.Fields(j.read(j.file("starts"))) }

func (j *job) awaitStarts(count int) {
	j.t.Helper()
	j.eventually(fmt.Sprint(count, " tasks have started"), func() bool { return len(j.starts()) >= count })
}

func (j *job) awaitStatus(what string, condition func(*api.JobStatus) bool) {
	j.t.Helper()
	j.eventually(what, func() bool {
		status, err := j.Client.Status(j.ctx, j.id)
		j.check(err)
		return condition(status)
	})
}

func (j *job) awaitWinners(maps, reduces uint32) {
	j.t.Helper()
	j.awaitStatus(fmt.Sprintf("%d maps and %d reduces have won", maps, reduces), func(status *api.JobStatus) bool {
		return status.Maps.GetSucceeded() == maps && status.Reduces.GetSucceeded() == reduces
	})
}

func (j *job) events(kind api.Event_Type) (events []*api.Event) {
	j.t.Helper()
	for event, err := range j.Client.History(j.ctx, j.id, api.EventFilter_EVENTS_ALL, 0) {
		if j.check(err); event.Type == kind {
			events = append(events, event)
		}
	}
	return events
}

// host waits for the first launch of a task, and returns its tracker.
func (j *job) host(kind api.TaskKind, task uint32) (tracker *testbed.Node) {
	j.t.Helper()
	j.eventually(fmt.Sprint(kind, " ", task, " is launched"), func() bool {
		return slices.ContainsFunc(j.events(api.Event_ATTEMPT_LAUNCHED), func(event *api.Event) bool {
			tracker = j.Node(event.Tracker)
			return event.Attempt.Kind == kind && event.Attempt.Task == task
		})
	})
	return tracker
}

// ends waits for the job, and checks that its output is whole if it has succeeded, and otherwise absent.
func (j *job) ends(want api.JobState) *api.JobStatus {
	j.t.Helper()
	status, err := j.Client.Wait(j.ctx, j.id)
	if err != nil {
		j.t.Fatalf("%v\n%s", err, j.Run("job", "history", j.id.Name()))
	}
	if status.State != want {
		j.t.Fatalf("want %s, got %s\n%s", want, report.Summary(status), j.do("job", "history", j.id.Name()))
	}
	if want == api.JobState_SUCCEEDED {
		j.checkOutput()
	} else if _, err := os.Lstat(j.output); !errors.Is(err, fs.ErrNotExist) {
		j.t.Fatalf("a job that is %s has left an output: %v", want, err)
	}
	return status
}

func (j *job) checkOutput() {
	j.t.Helper()
	parts, err := filepath.Glob(filepath.Join(j.output, "part-*"))
	j.check(err)
	var rows []string
	for _, part := range parts {
		rows = append(rows, strings.Fields(j.read(part))...)
	}
	if slices.Sort(rows); !slices.Equal(rows, j.rows) || j.read(filepath.Join(j.output, "_SUCCESS")) != "" {
		j.t.Fatalf("the output has %d rows, %d of them distinct; want the input's %d", len(rows), len(slices.Compact(rows)), len(j.rows))
	}
}

// succeedsAtNoCost also wants each task to have started once.
func (j *job) succeedsAtNoCost() {
	j.t.Helper()
	status := j.ends(api.JobState_SUCCEEDED)
	if starts := j.starts(); len(starts) != int(status.Maps.Total+status.Reduces.GetTotal()) {
		j.t.Fatalf("some task started twice: %v\n%s", starts, j.do("job", "history", j.id.Name()))
	}
}

// succeedsWithNoFailure wants nothing to have been held against a task.
func (j *job) succeedsWithNoFailure() *api.JobStatus {
	j.t.Helper()
	status := j.ends(api.JobState_SUCCEEDED)
	if status.Maps.FailedAttempts+status.Reduces.GetFailedAttempts() > 0 {
		j.t.Fatalf("a task was blamed:\n%s", j.do("job", "history", j.id.Name()))
	}
	return status
}
