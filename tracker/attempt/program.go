package attempt

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/tracker/supervise"
)

// site is where and with what environment a program runs.
type site struct {
	dir     string
	files   string // The folder of shipped files, if there are any.
	environ []string
	// lastResort is searched after PATH. Hadoop finds a program on the tracker's PATH, whatever -cmdenv says.
	lastResort []string
}

// program is one run of the user's code.
type program struct {
	role  string // "mapper", for example.
	words []string
	site  *site
	// feed writes its input. Nil means that it has none.
	feed func(ctx context.Context, stdin io.Writer) error
	// drain reads its output to the end.
	drain func(stdout io.Reader) error
	muted bool // Its counters and status are dropped.

	stderrTail []byte
}

func (p *program) String() string {
	const most = 200
	words := slices.Clone(p.words)
	for i, word := range words {
		if word == "" || strings.Contains(word, " ") {
			words[i] = "'" + word + "'"
		}
	}
	command := strings.Join(words, " ")
	if len(command) > most {
		command = command[:most] + "..."
	}
	return fmt.Sprintf("the %s `%s`", p.role, command)
}

// plumbing is a running program's pipes.
type plumbing struct {
	stdin             inputPipe
	stdout, stderr    outputPipe
	feeding, draining atomic.Bool
}

func (p *plumbing) open(fed bool) error {
	err := errors.Join(p.stdout.open(readEnd, fed), p.stderr.open(readEnd, false))
	if fed && err == nil {
		return p.stdin.open(writeEnd, true)
	}
	return err
}

func (p *plumbing) release() {
	p.stdin.release()
	p.stdout.release()
	p.stderr.release()
}

func (p *plumbing) close() {
	p.stdin.close()
	p.stdout.close()
	p.stderr.close()
}

// execute runs a program, and returns when it and all its descendants are gone and its output is drained.
// Of several errors it returns the first, since the rest follow from it.
func (r *run) execute(ctx context.Context, p *program) error {
	var pipes plumbing
	defer pipes.close()
	process, err := r.start(p, &pipes)
	if err != nil {
		return err
	}
	defer process.Close()
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	defer context.AfterFunc(ctx, process.Kill)()
	if timeout := time.Duration(r.policy.GetIdleTimeoutMs()) * time.Millisecond; timeout > 0 {
		go pipes.watch(ctx, timeout, func() {
			stop(timedOut("%v neither read nor printed for %v, so it was stopped; raise mapreduce.task.timeout "+
				"(milliseconds, 0 for none), or have it print reporter:status: lines on stderr", p, timeout))
		})
	}

	var feeder, readers sync.WaitGroup
	pump := func(group *sync.WaitGroup, busy *atomic.Bool, work func() error) {
		busy.Store(true)
		group.Go(func() {
			defer busy.Store(false)
			defer func() {
				if fault := recover(); fault != nil { // One bad job fails only itself.
					stop(fmt.Errorf("a bug in jobtracker: %v\n%s", fault, debug.Stack()))
				}
			}()
			if err := work(); err != nil {
				stop(err)
			}
		})
	}
	if p.feed != nil {
		pump(&feeder, &pipes.feeding, func() error { return pipes.feed(ctx, p) })
	}
	pump(&readers, &pipes.draining, func() error { return p.drain(&pipes.stdout) })
	readers.Go(func() { p.stderrTail = r.siftStderr(p, &pipes.stderr) })

	exit, waitErr := process.Wait()
	stopped := context.Cause(ctx)
	var lingerErr error
	if exit.Lingering {
		lingerErr = pipes.linger(ctx, p, process, &readers)
	}
	process.Close()
	pipes.release()
	readers.Wait()
	r.count(api.Counter_CPU_MILLISECONDS, exit.CPU.Round(time.Millisecond).Milliseconds())
	if err = cmp.Or(stopped, explainStart(p, waitErr), r.judge(p, exit), lingerErr); err != nil {
		stop(err)
	}
	feeder.Wait()
	r.count(api.Counter_UNREAD_INPUT_BYTES, pipes.stdin.dropped+int64(pipes.stdin.waiting()))
	return withStderr(cmp.Or(err, context.Cause(ctx)), p.stderrTail)
}

func (r *run) start(p *program, pipes *plumbing) (*supervise.Process, error) {
	path, args, err := r.resolve(p)
	if err == nil {
		err = pipes.open(p.feed != nil)
	}
	if err != nil {
		return nil, err
	}
	defer pipes.stdout.theirs.Close()
	defer pipes.stderr.theirs.Close()
	return r.env.Start(supervise.Command{
		Path: path, Args: args, Env: p.site.environ, Dir: p.site.dir,
		Stdin: pipes.stdin.theirs, Stdout: pipes.stdout.theirs, Stderr: pipes.stderr.theirs,
	})
}

// feed closes the input only if it was whole: a program must not take a failed read for the end of its data.
func (p *plumbing) feed(ctx context.Context, program *program) error {
	if err := program.feed(ctx, &p.stdin); err != nil {
		return err
	}
	return p.stdin.ours.Close()
}

func (r *run) siftStderr(p *program, stderr io.Reader) (tail []byte) {
	sieve := stderrSieve{prefix: "reporter:", report: r.report, log: r.log}
	if work := r.spec.GetMapReduce(); work != nil {
		sieve.prefix = work.GetReporterPrefix()
	}
	if p.muted {
		sieve.report = func(string) {}
	}
	_, _ = copyBlocks(&sieve, stderr) // Neither a pipe that we hold nor the sieve fails.
	sieve.finish()
	return sieve.tail
}

func explainStart(p *program, err error) error {
	if refusal, ok := errors.AsType[*fs.PathError](err); ok {
		return fmt.Errorf("%v could not be started: %w%s", p, refusal.Err, startHint(refusal.Err))
	} else if err != nil {
		return fmt.Errorf("%v was stopped: %w", p, err)
	}
	return nil
}
