package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/client"
	"github.com/jobtracker/jobtracker/internal/report"
	"github.com/jobtracker/jobtracker/test/testbed"
)

const (
	mapTasks    = 32
	reduceTasks = 4
)

// taskScript notes each start in a file, so that the count of runs does not rest on the cluster's word.
// The last map waits for the failover, so that the kill falls in mid-job on any machine.
const taskScript = `#!/bin/sh
echo "$mapreduce_task_id" >> "$DEMO/runs"
case $mapreduce_task_id in
*_r_*) exec uniq -c ;;
*_m_0000%d) until [ -e "$DEMO/failed-over" ]; do sleep 0.1; done ;;
esac
exec tr ' ' '\n'
`

var errTimeToKill = errors.New("a quarter of the maps are done")

type demo struct {
	*testbed.Cluster
	out      io.Writer
	leader   *testbed.Node
	follower *client.Client
	job      *api.JobID
}

// run tells its story to out, and fails unless every claim in it holds.
func run(ctx context.Context, out io.Writer, binary string, textBytes int) error {
	binary, err := filepath.Abs(binary)
	if err != nil {
		return err
	}
	cluster, err := testbed.Start(testbed.Options{Binary: binary})
	if err != nil {
		return err
	}
	defer cluster.Close()
	d := &demo{Cluster: cluster, out: out}
	if d.leader, err = d.Leader(ctx); err != nil {
		return err
	}
	d.say("Started 3 servers and 2 trackers; %s leads", d.leader.Name)
	want, err := writeText(d.path("text"), textBytes)
	if err != nil {
		return err
	}
	d.say("Wrote %s of text", humanize.IBytes(uint64(textBytes)))
	follower := d.Follower(d.leader)
	if d.follower, err = d.Connect(follower.Address); err != nil {
		return err
	}
	defer d.follower.Close()
	if err := d.submit(follower); err != nil {
		return err
	}
	failover, err := d.killLeader(ctx)
	if err != nil {
		return err
	}
	if err := d.awaitEnd(ctx); err != nil {
		return err
	}
	d.say("\nFailover  %s from kill -9 to the next committed write", report.Duration(failover))
	return errors.Join(d.checkRuns(), d.checkOutput(want))
}

func (d *demo) say(format string, args ...any) { fmt.Fprintf(d.out, format+"\n", args...) }

func (d *demo) path(name string) string { return filepath.Join(d.Dir, name) }

// submit turns backups off, since they run a task twice on purpose.
func (d *demo) submit(through *testbed.Node) (err error) {
	if err := os.WriteFile(d.path("task.sh"), fmt.Appendf(nil, taskScript, mapTasks-1), 0o755); err != nil {
		return err
	}
	result := d.Run("streaming", "--server", through.Address, "--detach",
		"-D", fmt.Sprint("mapreduce.job.maps=", mapTasks), "-numReduceTasks", fmt.Sprint(reduceTasks),
		"-D", "mapreduce.map.speculative=false", "-D", "mapreduce.reduce.speculative=false",
		"-input", d.path("text"), "-output", d.path("counts"), "-cmdenv", "DEMO="+d.Dir,
		"-file", d.path("task.sh"), "-mapper", "task.sh", "-reducer", "task.sh")
	if result.Code != 0 {
		return errors.New(result.String())
	}
	if d.job, err = api.ParseJobID(result.Stdout); err == nil {
		d.say("Submitted a word count through %s, a follower: %s", through.Name, d.job.Name())
	}
	return err
}

// killLeader returns how long the cluster took to commit a write again.
func (d *demo) killLeader(ctx context.Context) (time.Duration, error) {
	var seen *api.JobStatus
	_, err := d.follower.Watch(ctx, d.job, api.EventFilter_EVENTS_NONE, func(update *api.JobUpdate) error {
		if seen = update.Status; seen.GetMaps().GetSucceeded() >= mapTasks/4 {
			return errTimeToKill
		}
		return nil
	})
	if err == nil {
		return 0, fmt.Errorf("the job ended before the kill:\n%s", report.Summary(seen))
	} else if !errors.Is(err, errTimeToKill) {
		return 0, err
	}
	if d.leader, err = d.Leader(ctx); err != nil {
		return 0, err
	}
	killed := time.Now()
	d.leader.Kill()
	if err := d.follower.SetPriority(ctx, d.job, api.Priority_HIGH); err != nil {
		return 0, err
	}
	failover := time.Since(killed)
	successor, err := d.Leader(ctx)
	if err != nil {
		return 0, err
	}
	d.say("kill -9 %s with %s done; %s took over", d.leader.Name, report.TaskCounts(seen), successor.Name)
	return failover, os.WriteFile(d.path("failed-over"), nil, 0o644)
}

func (d *demo) awaitEnd(ctx context.Context) error {
	status, err := d.follower.Wait(ctx, d.job)
	if err != nil {
		return err
	}
	if status.State != api.JobState_SUCCEEDED {
		return errors.New(report.Summary(status))
	}
	d.say("%s %s in %s: %s", d.job.Name(), status.State, report.Duration(report.Elapsed(status)), report.TaskCounts(status))
	return nil
}

func (d *demo) checkRuns() error {
	runs, err := os.ReadFile(d.path("runs"))
	if err != nil {
		return err
	}
	starts := tally{}
	for task := range strings.FieldsSeq(string(runs)) {
		starts[task]++
	}
	if want := mapTasks + reduceTasks; len(starts) != want || starts.total() != want {
		return fmt.Errorf("each of %d tasks should have run once, but they ran so often: %v", want, starts)
	}
	d.say("Tasks     %d tasks started %d times, by their own notes: none ran twice", len(starts), starts.total())
	return nil
}

func (d *demo) checkOutput(want tally) error {
	got, err := readCounts(d.path("counts"))
	if err != nil {
		return err
	}
	if !maps.Equal(got, want) {
		return fmt.Errorf("the output is wrong: it counts %d words, %d distinct, and the text has %d, %d distinct", got.total(), len(got), want.total(), len(want))
	}
	d.say("Output    equals an independent count: %s words, %s distinct", humanize.Comma(int64(got.total())), humanize.Comma(int64(len(got))))
	return nil
}
