package main

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/test/testbed"
	"github.com/jobtracker/jobtracker/test/testbed/partition"
)

// caughtUp is how many entries a server may lag under load.
const caughtUp = 50

// ours is three servers and two trackers, with the default settings.
type ours struct {
	*testbed.Cluster
	busyJob *api.JobID
}

// startOurs takes a nil network for no proxies.
func startOurs(network *partition.Network, loaded bool, serverArgs ...string) (_ *ours, err error) {
	start, o := testbed.Start, new(ours)
	if network != nil {
		start = network.Start
	}
	if o.Cluster, err = start(testbed.Options{Slots: 4, ServerArgs: serverArgs}); err != nil {
		return nil, err
	}
	if err = syscall.Mkfifo(o.pipe(), 0o600); err == nil && loaded {
		o.busyJob, err = o.submit("--array", "1-10000000", "--max-parallel", "4", "--", "sleep", "0.05")
	}
	if err != nil {
		o.Close()
		return nil, err
	}
	return o, nil
}

// pipe is opened by the probe's task, which is how its launch is seen.
func (o *ours) pipe() string { return filepath.Join(o.Dir, "launched") }

func (o *ours) submit(args ...string) (*api.JobID, error) {
	result := o.Run(append([]string{"run", "--detach"}, args...)...)
	if result.Code != 0 {
		return nil, errors.New(result.String())
	}
	return api.ParseJobID(result.Stdout)
}

func (o *ours) leader(ctx context.Context) (member, error) {
	if err := o.Start(); err != nil {
		return member{}, err
	}
	view, err := o.Await(ctx, func(view *api.Cluster) bool {
		return view.Leader != "" && !slices.ContainsFunc(view.Servers, func(s *api.ServerStatus) bool { return s.Term != view.Term || s.Lag > caughtUp })
	})
	if err != nil {
		return member{}, err
	}
	node := o.Node(view.Leader)
	return member{node.Name, node.Process(), node.Kill}, nil
}

// probe starts the command line afresh, as a user would, with no idea of who leads.
func (o *ours) probe(ctx context.Context, since time.Time) (t timing, err error) {
	launched := make(chan time.Duration, 1)
	go func() {
		if pipe, err := os.Open(o.pipe()); err == nil {
			launched <- time.Since(since)
			_ = pipe.Close()
		}
	}()
	job, err := o.submit("--", "cp", os.DevNull, o.pipe())
	if t.accepted = time.Since(since); err != nil {
		return t, err
	}
	select {
	case t.launched = <-launched:
		_, err = o.Client.Wait(ctx, job)
		return t, err
	case <-ctx.Done():
		return t, errors.New("the task was not launched:\n" + o.Logs())
	}
}

func (o *ours) write(ctx context.Context) error {
	return o.Client.SetPriority(ctx, o.busyJob, api.Priority_NORMAL)
}

func (o *ours) close() { o.Close() }
