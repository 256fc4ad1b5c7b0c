package storagetest

import (
	"crypto/rand"
	"errors"
	"io"
	"os"
	"path/filepath"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/internal/storage"
)

// Job plays the attempts of one job, whose output is the folder "out" of its place.
type Job struct {
	Place
	Spec    *api.JobSpec
	UID     string
	Staging uint32
	Setups  []uint32
}

// NewJob returns a job that is not yet set up.
func (p Place) NewJob() *Job {
	return &Job{Place: p, Spec: &api.JobSpec{Output: p.URI("out")}, UID: rand.Text()}
}

// StartJob returns a job that is set up.
func (p Place) StartJob() *Job {
	p.Helper()
	job := p.NewJob()
	p.Must(job.Setup(0))
	return job
}

// Retry returns a job that amends this one's partial output.
func (j *Job) Retry() *Job {
	retry := j.NewJob()
	retry.Spec.Work = &api.JobSpec_Array{Array: &api.Array{Amends: j.UID}}
	return retry
}

// Output is as the job's attempts see it.
func (j *Job) Output() *storage.Output { return Store.Output(j.Spec, j.UID, j.Staging) }

// Setup runs a setup attempt, and puts its staging root in use.
func (j *Job) Setup(number uint32) error {
	j.Staging, j.Setups = number, append(j.Setups, number)
	_, err := j.Output().Setup(j.Context(), 0)
	return err
}

// Attempt stages a task's part file and side files.
func (j *Job) Attempt(task, number uint32, part string, side Files) (winner storage.Winner, err error) {
	winner.Attempt = api.AttemptKey{Task: task, Number: number}
	stage, err := j.Output().Stage(j.Context(), winner.Attempt, filepath.Join(j.TempDir(), "scratch"))
	if err != nil {
		return winner, err
	}
	if err = fill(stage, storage.PartName(task), part, side); err == nil {
		winner.Manifest, err = stage.Finish()
	}
	if err != nil {
		j.Must(stage.Discard())
	}
	return winner, err
}

func fill(stage *storage.Stage, name, content string, side Files) error {
	part, err := stage.Create(name, api.Codec_PLAIN)
	if err != nil {
		return err
	}
	_, err = io.WriteString(part, content)
	for name, content := range side {
		name = filepath.Join(stage.Dir(), name)
		err = errors.Join(err, os.MkdirAll(filepath.Dir(name), 0o777), os.WriteFile(name, []byte(content), 0o666))
	}
	return errors.Join(err, part.Close())
}

// Succeed is an Attempt that must work, with no side files.
func (j *Job) Succeed(task, number uint32, part string) storage.Winner {
	j.Helper()
	winner, err := j.Attempt(task, number, part, nil)
	j.Must(err)
	return winner
}

// Commit publishes a whole output.
func (j *Job) Commit(winners ...storage.Winner) error {
	return j.Output().Commit(j.Context(), winners, j.Setups, false)
}

// Abort must work. It reports whether the output was published after all.
func (j *Job) Abort() bool {
	j.Helper()
	published, err := j.Output().Abort(j.Context(), j.Setups)
	j.Must(err)
	return published
}
