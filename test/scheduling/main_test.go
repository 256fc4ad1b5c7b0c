package scheduling

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/test/must"
	"github.com/jobtracker/jobtracker/test/testbed"
)

// patience bounds each wait, so that a hang fails with its cause.
const patience = time.Minute

// cluster has trackers whose tasks find the tracker's name in $TRACKER. The first has GPUs.
type cluster struct {
	*testbed.Cluster
	t testing.TB
}

const gpuSettings = `
task_memory: 4GiB
labels: {zone: a}
resources: {gpu: ["GPU-a", "GPU-b"]}
`

func startCluster(t testing.TB, trackers, slots int) cluster {
	c, err := testbed.New(testbed.Options{Trackers: trackers, Slots: slots})
	must.OK(t, err)
	c.CloseAfter(t)
	for _, tracker := range c.Trackers {
		tracker.Env = []string{"TRACKER=" + tracker.Name}
	}
	first, own := c.Trackers[0], filepath.Join(c.Dir, "gpu.yaml")
	settings, err := os.ReadFile(first.Config)
	must.OK(t, err)
	must.OK(t, os.WriteFile(own, append(settings, gpuSettings...), 0o600))
	first.Args[slices.Index(first.Args, first.Config)] = own
	must.OK(t, c.Start())
	return cluster{c, t}
}

// ok runs a command that must succeed, and returns its stdout.
func (c cluster) ok(args ...string) string {
	c.t.Helper()
	return c.Run(args...).OK(c.t).Stdout
}

// detach submits an array, which is killed at the end of the test if it is still there.
func (c cluster) detach(args ...string) *api.JobID {
	c.t.Helper()
	id, err := api.ParseJobID(c.ok(append([]string{"run", "--detach"}, args...)...))
	must.OK(c.t, err)
	c.t.Cleanup(func() { c.Run("job", "kill", id.Name()) })
	return id
}

func (c cluster) await(id *api.JobID, condition func(*api.JobStatus) bool) *api.JobStatus {
	c.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	for last := (&api.JobStatus{}); ; time.Sleep(10 * time.Millisecond) {
		status, err := c.Client.Status(ctx, id)
		if err != nil {
			c.t.Fatalf("%v; last seen: %v", err, last)
		}
		if last = status; condition(status) {
			return status
		}
	}
}

func running(count uint32) func(*api.JobStatus) bool {
	return func(status *api.JobStatus) bool { return status.Maps.Running == count }
}

func waitingFor(reason string) func(*api.JobStatus) bool {
	return func(status *api.JobStatus) bool { return strings.Contains(status.Waiting, reason) }
}

func ended(status *api.JobStatus) bool { return status.State.Ended() }

// stream submits a job with one map for each of some files of a size, and one reduce. It returns the output folder too.
func (c cluster) stream(maps, bytes int, mapper string, more ...string) (*api.JobID, string) {
	c.t.Helper()
	dir := c.t.TempDir()
	line := strings.Repeat("x", 63) + "\n"
	must.OK(c.t, os.WriteFile(filepath.Join(dir, "text"), []byte(strings.Repeat(line, bytes/len(line))), 0o600))
	for i := range maps {
		must.OK(c.t, os.Link(filepath.Join(dir, "text"), filepath.Join(dir, fmt.Sprint("in", i))))
	}
	script, output := filepath.Join(dir, "map.sh"), filepath.Join(dir, "out")
	must.OK(c.t, os.WriteFile(script, []byte(mapper), 0o600))
	job, err := c.Client.Streaming(append(more, "-D", "mapred.min.split.size=1000000000",
		"-input", filepath.Join(dir, "in*"), "-output", output, "-mapper", "sh "+script, "-numReduceTasks", "1")...)
	must.OK(c.t, err)
	id, err := c.Client.Submit(context.Background(), job)
	must.OK(c.t, err)
	return id, output
}

func wantIn(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %q in:\n%s", part, text)
		}
	}
}
