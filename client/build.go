package client

import (
	"os"
	"path"
	"strings"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/internal/jobconf"
	"github.com/jobtracker/jobtracker/internal/storage/paths"
)

// Command is a job that runs a command once or, if its Items are then set, once for each.
// With items, {} in the arguments stands for the item. It is named after its program alone, since every user sees the name.
func Command(words ...string) Job {
	spec := &api.JobSpec{Work: &api.JobSpec_Array{Array: &api.Array{Command: words, Count: 1}}}
	if len(words) > 0 {
		// A whole command line given as one word is a mistake, but may still hold a secret.
		program, _, _ := strings.Cut(words[0], " ")
		spec.Name = api.Text(path.Base(program), api.MaxNameBytes)
	}
	return Job{Spec: spec}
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
