package mapred

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strconv"
	"sync/atomic"
	"syscall"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/internal/gotask"
)

// Main is Run for a program that does nothing else. It kills the job on Ctrl-C, and exits, with 0 only on success.
func Main(steps ...Runnable) {
	serve(steps)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // A second Ctrl-C ends the program at once.
	_, err := Run(ctx, steps...)
	exit(err)
}

var hasRun atomic.Bool

// Run runs the steps in order on the cluster that $JOBTRACKER_CONFIG names, and shows their progress on stderr.
// It returns the status of each job that ended, and an error unless all succeeded. Cancelling ctx kills the running job.
//
// In a process that a tracker started, Run runs the task and exits. So a program can call it only once.
func Run(ctx context.Context, steps ...Runnable) ([]*api.JobStatus, error) {
	serve(steps)
	if hasRun.Swap(true) {
		return nil, errors.New("mapred.Run was called twice, but tasks would never get past the first call; give all the steps to one call")
	}
	return submitAll(ctx, steps)
}

// serve runs the task for which this process was started, and exits. If there is none, it returns.
func serve(steps []Runnable) {
	task, asked := gotask.Asked()
	if !asked {
		return
	}
	records := os.Stdout
	os.Stdout = os.Stderr // What the user's functions print goes to the log.
	index, err := strconv.Atoi(task.Step)
	if err != nil || index < 0 || index >= len(steps) {
		exit(fmt.Errorf("on the tracker, the program has no step %s; it must build the same steps wherever it runs", task.Step))
	}
	exit(steps[index].runTask(task, streams{in: os.Stdin, out: records, log: os.Stderr}))
}

func exit(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}
