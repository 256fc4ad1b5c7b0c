// Soak runs many small jobs on a real cluster, and prints how a server's memory, disk and restart time grow. It needs /proc.
//
//	go run ./test/bench/soak -jobs 100000 -history 16MiB
package main

import (
	"context"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"os/signal"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sync/errgroup"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/client"
	"github.com/jobtracker/jobtracker/test/testbed"
)

const (
	readings   = 10
	submitters = 32
	blockBytes = 512
	retryPause = 5 * time.Millisecond
)

func main() {
	jobs := flag.Int64("jobs", 100_000, "jobs, each of one task that runs `true`")
	history := flag.String("history", "256MiB", "the servers' history_bytes")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	if err := soak(ctx, *jobs, *history); err != nil {
		fmt.Fprintln(os.Stderr, "soak:", err)
		os.Exit(1)
	}
}

// soak measures one server that runs throughout, and restarts another.
func soak(ctx context.Context, jobs int64, history string) error {
	cluster, err := testbed.Start(testbed.Options{ServerSettings: "history_bytes: " + history})
	if err != nil {
		return err
	}
	defer cluster.Close()
	leader, err := cluster.Leader(ctx)
	if err != nil {
		return err
	}
	fmt.Print("| Jobs | Leader's memory, MiB | With mapped files | Data folder, MiB | Restart, ms |\n|--:|--:|--:|--:|--:|\n")
	for reading := range int64(readings) {
		if err := runJobs(ctx, cluster.Client, jobs/readings); err != nil {
			return err
		}
		memory, err := memoryOf(leader)
		if err != nil {
			return err
		}
		disk := diskOf(leader)
		restart, err := timeRestart(ctx, cluster, cluster.Follower(leader))
		if err != nil {
			return err
		}
		fmt.Printf("| %d | %d | %d | %d | %d |\n", (reading+1)*(jobs/readings), memory.RssAnon>>20, memory.VmRSS>>20, disk>>20, restart.Milliseconds())
	}
	return nil
}

func runJobs(ctx context.Context, c *client.Client, count int64) error {
	group, ctx := errgroup.WithContext(ctx)
	job := client.Job{Spec: &api.JobSpec{Name: "soak", Work: &api.JobSpec_Array{Array: &api.Array{Command: []string{"true"}, Count: 1}}}}
	var begun atomic.Int64
	for range submitters {
		group.Go(func() error {
			for begun.Add(1) <= count {
				id, err := c.Submit(ctx, job)
				if err != nil {
					return err
				}
				if status, err := c.Wait(ctx, id); err != nil {
					return err
				} else if status.State != api.JobState_SUCCEEDED {
					return fmt.Errorf("a job did not succeed: %v", status)
				}
			}
			return nil
		})
	}
	return group.Wait()
}

func memoryOf(node *testbed.Node) (procfs.ProcStatus, error) {
	process, err := procfs.NewProc(node.Process().PID())
	if err != nil {
		return procfs.ProcStatus{}, err
	}
	return process.NewStatus()
}

// diskOf counts blocks, since bolt's files are sparse. It leaves out a file that goes meanwhile.
func diskOf(node *testbed.Node) (bytes int64) {
	_ = filepath.Walk(node.DataDir, func(_ string, info fs.FileInfo, err error) error {
		if err == nil {
			bytes += info.Sys().(*syscall.Stat_t).Blocks * blockBytes
		}
		return nil
	})
	return bytes
}

// timeRestart counts from the start of a killed follower until it has applied the whole log. It makes that
// server lead for the proof, since a follower's applied index runs ahead of its state.
func timeRestart(ctx context.Context, cluster *testbed.Cluster, server *testbed.Node) (time.Duration, error) {
	leader, err := cluster.Leader(ctx)
	if err != nil {
		return 0, err
	}
	server.Kill()
	began := time.Now()
	if err := server.Start(); err != nil {
		return 0, err
	}
	if err := lead(ctx, cluster, server); err != nil {
		return 0, err
	}
	return time.Since(began), lead(ctx, cluster, leader)
}

// lead returns when the server has answered a read as leader. A transfer is refused until it is up and has caught up.
func lead(ctx context.Context, cluster *testbed.Cluster, server *testbed.Node) error {
	for ; ; time.Sleep(retryPause) {
		err := cluster.Client.TransferLeadership(ctx, server.Address)
		if err == nil {
			_, err = cluster.Client.ListPage(ctx, &api.ListJobsRequest{Limit: 1})
			return err
		}
		if code := api.CodeOf(err); code != api.Refusal_CONFLICT && code != api.Refusal_NO_LEADER {
			return err
		}
		if err := cluster.Crashed(); err != nil {
			return err
		}
	}
}
