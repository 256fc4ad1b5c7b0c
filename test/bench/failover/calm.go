package main

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/prometheus/procfs"

	"github.com/jobtracker/jobtracker/internal/local"
)

// stayCalm fails if a cluster that meets no fault changes its term, or loses an attempt.
func stayCalm(ctx context.Context, o options) error {
	cluster, err := startOurs(nil, true, "--fsync-delay", o.fsyncDelay.String())
	if err != nil {
		return err
	}
	defer cluster.close()
	for range o.spinners {
		spinner, err := local.Start(exec.Command("sh", "-c", "while :; do :; done"), filepath.Join(cluster.Dir, "spinners.log"))
		if err != nil {
			return err
		}
		defer spinner.Kill()
	}
	before, err := cluster.reading(ctx)
	if err != nil {
		return err
	}
	stop := load(ctx, cluster, o.rate)
	select {
	case <-time.After(o.calm):
	case <-ctx.Done():
	}
	rate := stop()
	after, err := cluster.reading(ctx)
	if err != nil {
		return err
	}
	fmt.Printf("%s with the CPUs %.0f%% busy and %s added to each fsync: %.0f writes a second, %d tasks, %d elections, %d attempts lost\n",
		o.calm, 100*(after.busy-before.busy)/(after.busy-before.busy+after.idle-before.idle), o.fsyncDelay, rate, after.tasks, after.term-before.term, after.lost)
	if after.term != before.term || after.lost > 0 {
		return fmt.Errorf("the cluster did not stay calm:\n%s", cluster.Logs())
	}
	return nil
}

type reading struct {
	term        uint64
	tasks, lost uint32
	busy, idle  float64 // the machine's CPU seconds
}

func (o *ours) reading(ctx context.Context) (reading, error) {
	view, err := o.Client.Cluster(ctx)
	if err != nil {
		return reading{}, err
	}
	job, err := o.Client.Status(ctx, o.busyJob)
	if err != nil {
		return reading{}, err
	}
	proc, err := procfs.NewDefaultFS()
	if err != nil {
		return reading{}, err
	}
	stat, err := proc.Stat()
	cpu := stat.CPUTotal
	return reading{view.Term, job.Maps.Succeeded, job.Maps.LostAttempts, cpu.User + cpu.Nice + cpu.System + cpu.IRQ + cpu.SoftIRQ, cpu.Idle + cpu.Iowait}, err
}
