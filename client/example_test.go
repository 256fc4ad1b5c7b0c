package client_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/client"
)

// The zero Config reaches the cluster that $JOBTRACKER_CONFIG names.
func Example() {
	ctx := context.Background()
	c, err := client.New(client.Config{})
	check(err)
	defer c.Close()

	id, err := c.Submit(ctx, client.Command("sh", "-c", "echo out of paper >&2; exit 3"))
	check(err)
	status, err := c.Wait(ctx, id)
	check(err)

	failure := status.Failure.Failure
	fmt.Printf("%s, status %d: %s", status.State, failure.ExitStatus, failure.StderrTail)
	// Output: FAILED, status 3: out of paper
}

func ExampleClient_Streaming() {
	ctx := context.Background()
	c, err := client.New(client.Config{})
	check(err)
	defer c.Close()
	dir, err := os.MkdirTemp("", "example")
	check(err)
	defer os.RemoveAll(dir)
	input, output := filepath.Join(dir, "text"), filepath.Join(dir, "words")
	check(os.WriteFile(input, []byte("to be or not to be\n"), 0o644))

	job, err := c.Streaming("-input", input, "-output", output, "-mapper", `tr ' ' '\n'`, "-reducer", "uniq")
	check(err)
	id, err := c.Submit(ctx, job)
	check(err)
	status, err := c.Wait(ctx, id)
	check(err)

	fmt.Println(status.State, status.Counters.Get(api.Counter_REDUCE_OUTPUT_RECORDS), "distinct words")
	// Output: SUCCEEDED 4 distinct words
}

// An array, with each task's stdout as it ends.
func ExampleClient_Follow() {
	ctx := context.Background()
	c, err := client.New(client.Config{})
	check(err)
	defer c.Close()

	job := client.Command("echo", "hello, {}")
	job.Items = []byte("red fox\x00grey wolf\x00")
	id, err := c.Submit(ctx, job)
	check(err)

	for event, err := range c.Follow(ctx, id, api.EventFilter_EVENTS_NOTABLE, 0) {
		check(err)
		if event.State == api.AttemptState_ATTEMPT_SUCCEEDED {
			check(c.Stdout(ctx, id, event, os.Stdout))
		}
	}
	// Unordered output:
	// hello, red fox
	// hello, grey wolf
}

// A key makes a submission safe to repeat, even by another process.
func ExampleClient_Submit() {
	ctx := context.Background()
	c, err := client.New(client.Config{})
	check(err)
	defer c.Close()

	job := client.Command("./report")
	job.Files = []client.File{{Name: "report", Content: []byte("#!/bin/sh\ndate\n")}}
	job.Key = "the report of 2027-01-04"
	first, err := c.Submit(ctx, job)
	check(err)
	second, err := c.Submit(ctx, job)
	check(err)

	fmt.Println(first.Name() == second.Name())
	// Output: true
}

func ExampleClient_Kill() {
	ctx := context.Background()
	c, err := client.New(client.Config{})
	check(err)
	defer c.Close()

	id, err := c.Submit(ctx, client.Command("sleep", "3600"))
	check(err)
	check(c.Kill(ctx, id))
	status, err := c.Wait(ctx, id)
	check(err)

	fmt.Println(status.State)
	fmt.Println(api.CodeOf(c.Kill(ctx, id)))
	// Output:
	// KILLED
	// CONFLICT
}
