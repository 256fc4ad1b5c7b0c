package client

import (
	"os"
	"strings"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/internal/jobconf"
	"github.com/jobtracker/jobtracker/internal/storage/paths"
)

const maxDefaultNameBytes = 120

// Command is a job that runs a command once or, if its Items are then set, once for each.
// In the arguments, {} stands for the item.
func Command(words ...string) Job {
	return Job{Spec: &api.JobSpec{
		Name: api.Text(strings.Join(words, " "), maxDefaultNameBytes),
		Work: &api.JobSpec_Array{Array: &api.Array{Command: words, Count: 1}},
	}}
}

// Streaming is the job that Hadoop Streaming's arguments describe. Relative paths begin at the working folder.
// Notes on properties that have no effect go to Config.Notify.
func (c *Client) Streaming(args ...string) (Job, error) {
	dir, err := os.Getwd()
	if err != nil {
		return Job{}, err
	}
	parsed, err := jobconf.Parse(args, paths.Resolver{WorkDir: dir, HDFSRoot: c.HDFSRoot()})
	if err != nil {
		return Job{}, err
	}
	for _, note := range parsed.Notes {
		c.notify(note)
	}
	if parsed.HistoryLocation != "" {
		c.notify("only the command line exports a job's history; read it with History")
	}
	job := Job{Spec: parsed.Spec}
	for _, file := range parsed.Files {
		job.Files = append(job.Files, File{Path: file.Path, Name: file.Name, Archive: file.Archive})
	}
	return job, nil
}
