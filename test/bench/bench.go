package main

import (
	"context"
	"embed"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/jobtracker/jobtracker/test/testbed"
)

const (
	slots       = 2
	sortMemory  = 256 << 20 // of each tracker
	megabyte    = 1 << 20
	shortJobRun = 7 // times as many runs, for jobs of a few milliseconds
)

//go:embed peers
var peerFiles embed.FS

// bench is what all workloads share.
type bench struct {
	options
	ctx     context.Context
	cluster *testbed.Cluster
	spark   *spark // nil if there is none
}

func (b *bench) path(name string) string { return filepath.Join(b.dir, name) }

func (b *bench) prepare() error {
	files, err := fs.ReadDir(peerFiles, "peers")
	if err != nil {
		return err
	}
	for _, file := range files {
		text, err := peerFiles.ReadFile("peers/" + file.Name())
		if err == nil {
			err = os.WriteFile(b.path(file.Name()), text, 0o755)
		}
		if err != nil {
			return err
		}
	}
	if b.sparkHome != "" {
		b.spark = &spark{bench: b}
	}
	return os.Setenv("LC_ALL", "C")
}

func (b *bench) close() {
	if b.spark != nil {
		b.spark.stop()
	}
}

// onNewCluster keeps one workload's memory, logs and files from weighing on the next.
func (b *bench) onNewCluster(run func(*bench) error) (err error) {
	dir := b.path("cluster")
	if err := os.Mkdir(dir, 0o700); err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	b.cluster, err = testbed.Start(testbed.Options{
		Dir: dir, Trackers: b.trackers, Slots: slots / b.trackers,
		TrackerSettings: fmt.Sprintf("sort_memory: %d MiB", sortMemory/megabyte),
	})
	if err != nil {
		return err
	}
	defer b.cluster.Close()
	return run(b)
}

// contender is one way to do a piece of work.
type contender struct {
	name    string
	target  float64 // how many times faster than this we mean to be
	warmUps int
	run     func(in, out string) error
}

// race is one piece of work. A peer with no run is not installed.
type race struct {
	title string
	input input
	short bool
	order func(a, b []byte) int // of the lines in each output file; nil is by key
	// keepsLines says that the output holds just the lines of the input.
	keepsLines bool
	ours       contender
	peers      []contender
}

func (r race) run(b *bench) error {
	all := slices.DeleteFunc(append([]contender{r.ours}, r.peers...), func(c contender) bool { return c.run == nil })
	times, err := b.measure(r, all)
	if err != nil {
		return err
	}
	title := r.title + r.input.sizeSuffix(b)
	for i, peer := range all[1:] {
		ratio := times[i+1].Seconds() / times[0].Seconds()
		row{
			work: title, ours: seconds(times[0]), against: peer.name + ", " + seconds(times[i+1]), ratio: fmt.Sprintf("%.2fx", ratio),
		}.atLeast(ratio, peer.target).print()
	}
	if len(all) == 1 {
		row{work: title, ours: seconds(times[0])}.print()
	}
	return nil
}

// measure returns median times. The contenders take turns, so that drift in the machine falls on all alike.
func (b *bench) measure(r race, all []contender) ([]time.Duration, error) {
	in, err := r.input.make(b)
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(in)
	runs := b.runs
	if r.short {
		runs *= shortJobRun
	}
	times := make([][]time.Duration, len(all))
	var want *fingerprint
	source := all[0].name
	if r.keepsLines {
		given, err := fingerprintOf(in, anyOrder)
		if err != nil {
			return nil, err
		}
		want, source = &given, "the input"
	}
	for round := range runs {
		for i, c := range all {
			for range 1 + c.warmUps*max(1-round, 0) {
				took, got, err := b.once(c, in, r.order)
				if err != nil {
					return nil, fmt.Errorf("%s: %w", c.name, err)
				}
				if want == nil {
					want = &got
				} else if got != *want {
					return nil, fmt.Errorf("the outputs differ: %s gave %v, and %s gave %v", source, *want, c.name, got)
				}
				times[i] = append(times[i][:round], took)
			}
		}
	}
	medians := make([]time.Duration, len(all))
	for i := range all {
		medians[i] = slices.Sorted(slices.Values(times[i]))[runs/2]
	}
	return medians, nil
}

func (b *bench) once(c contender, in string, order func(a, b []byte) int) (time.Duration, fingerprint, error) {
	out := b.path("out")
	defer os.RemoveAll(out)
	syscall.Sync() // so that nobody pays for what another left unwritten
	start := time.Now()
	if err := c.run(in, out); err != nil {
		return 0, fingerprint{}, err
	}
	took := time.Since(start)
	got, err := fingerprintOf(out, order)
	return took, got, err
}

// execute ends the command if the benchmark is interrupted.
func (b *bench) execute(cmd *exec.Cmd) error {
	var said strings.Builder
	cmd.Stderr = &said
	if err := cmd.Start(); err != nil {
		return err
	}
	defer context.AfterFunc(b.ctx, func() { _ = cmd.Process.Signal(os.Interrupt) })()
	if err := cmd.Wait(); err != nil {
		return fmt.Errorf("%s: %w\n%s", cmd, err, said.String())
	}
	return b.ctx.Err()
}

// command is us, given any arguments.
func (b *bench) command(args ...string) contender {
	return contender{name: "jobtracker", run: func(string, string) error { return b.execute(b.cluster.Command(args...)) }}
}

func streamingArgs(in, out string, reduces int, args []string) []string {
	return append([]string{"streaming", "-input", in, "-output", out, "-numReduceTasks", fmt.Sprint(reduces)}, args...)
}

func (b *bench) streaming(reduces int, args ...string) contender {
	return contender{name: "jobtracker", run: func(in, out string) error {
		return b.execute(b.cluster.Command(streamingArgs(in, out, reduces, args)...))
	}}
}

// shell is a peer whose script finds its paths in $1 and $2, and the word count's scripts in its folder.
func (b *bench) shell(name string, target float64, script string) contender {
	return contender{name: name, target: target, run: func(in, out string) error {
		cmd := exec.Command("bash", "-o", "pipefail", "-c", script, "bash", in, out)
		cmd.Dir = b.dir
		return b.execute(cmd)
	}}
}
