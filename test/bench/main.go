// Command bench times jobtracker beside coreutils and Spark, checks that their
// outputs agree, and prints a Markdown table. docs/performance.md has the method.
//
//	go run ./test/bench [flags] [headline | control | breadth | scale | WORKLOAD]...
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"
	"syscall"
)

type options struct {
	dir, sparkHome         string
	runs, trackers, shrink int
}

// workload adds its rows to the table.
type workload struct {
	set, name string
	run       func(*bench) error
}

func main() {
	var o options
	flag.StringVar(&o.dir, "dir", os.TempDir(), "a folder on a real disk, for inputs, outputs and the cluster")
	flag.StringVar(&o.sparkHome, "spark", os.Getenv("SPARK_HOME"), "the folder that holds Spark's jars/; with none, Spark is left out")
	flag.IntVar(&o.runs, "runs", 3, "timed runs of each long job; short jobs get more")
	flag.IntVar(&o.trackers, "trackers", 2, "1 or 2 trackers, which share two slots")
	flag.IntVar(&o.shrink, "shrink", 1, "divide all sizes by this, to try the benchmark itself")
	flag.Usage = printUsage
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, o, flag.Args())
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func workloads() []workload { return slices.Concat(headline(), control(), breadth(), scale()) }

func printUsage() {
	fmt.Fprintln(os.Stderr, "usage: bench [flags] [SET | WORKLOAD]...  (default: headline control)")
	flag.PrintDefaults()
	for _, w := range workloads() {
		fmt.Fprintf(os.Stderr, "  %-10s %s\n", w.set, w.name)
	}
}

func choose(names []string) (chosen []workload, err error) {
	if len(names) == 0 {
		names = []string{"headline", "control"}
	}
	for _, name := range names {
		named := slices.DeleteFunc(workloads(), func(w workload) bool { return w.set != name && w.name != name })
		if len(named) == 0 {
			return nil, fmt.Errorf("no workload or set is named %q; -help lists them", name)
		}
		chosen = append(chosen, named...)
	}
	return chosen, nil
}

func run(ctx context.Context, o options, names []string) error {
	chosen, err := choose(names)
	if err != nil {
		return err
	}
	if o.runs < 1 || o.shrink < 1 || o.trackers < 1 || o.trackers > slots {
		return fmt.Errorf("-runs and -shrink must be at least 1, and -trackers from 1 to %d", slots)
	}
	if o.dir, err = filepath.Abs(o.dir); err != nil {
		return err
	}
	if o.dir, err = os.MkdirTemp(o.dir, "jobtracker-bench-"); err != nil {
		return err
	}
	defer os.RemoveAll(o.dir)
	b := &bench{options: o, ctx: ctx}
	defer b.close()
	if err := b.prepare(); err != nil {
		return err
	}
	fmt.Printf("%d cores; 3 servers, and %d slots on %d tracker(s); TLS and fsync on.\n", runtime.NumCPU(), slots, o.trackers)
	if b.spark == nil {
		fmt.Println("Spark is left out: set SPARK_HOME to include it.")
	}
	printHeading()
	for _, w := range chosen {
		if err := b.onNewCluster(w.run); err != nil {
			return fmt.Errorf("%s: %w", w.name, err)
		}
	}
	return nil
}
