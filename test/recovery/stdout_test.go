package recovery

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/test/testbed"
)

const printedItems = 4

const printScript = `#!/bin/sh
cd %s
echo $1 >> starts
[ ! -e hang ] || sleep 300
[ ! -e fail ] && yes $1 | head -n 600000
`

// printer is a `run` of four long outputs, of which the test has read one byte. So it has fetched the first at most.
type printer struct {
	*stage
	cmd    *exec.Cmd
	stdout *bufio.Reader
	stderr strings.Builder
	starts string
}

// printedBy is too long to be fetched ahead.
func printedBy(item int) string { return strings.Repeat(fmt.Sprintln(item), 600_000) }

func (s *stage) print(flags ...string) *printer {
	p := &printer{stage: s, starts: s.path("starts")}
	s.check(os.WriteFile(s.path("print.sh"), fmt.Appendf(nil, printScript, s.Dir), 0o755))
	p.cmd = s.Command(slices.Concat([]string{"run", "-q", "--array", fmt.Sprint("1-", printedItems)}, flags, []string{"./print.sh", "{}"})...)
	p.cmd.Dir, p.cmd.Stderr = s.Dir, &p.stderr
	pipe, err := p.cmd.StdoutPipe()
	s.check(err)
	s.check(p.cmd.Start())
	s.t.Cleanup(func() { _ = p.cmd.Process.Kill() })
	p.stdout = bufio.NewReader(pipe)
	_, err = p.stdout.Peek(1)
	s.check(err)
	s.await(func(view *api.Cluster) bool { return view.LiveJobs == 0 })
	s.check(os.Remove(s.path("print.sh"))) // A rerun ships what the first job did.
	return p
}

// ends checks the exit status, the count of whole outputs and the count of executions, and returns the outputs' items.
func (p *printer) ends(code, outputs, starts int) (items []int) {
	p.t.Helper()
	all, err := io.ReadAll(p.stdout)
	p.check(err)
	_ = p.cmd.Wait() // The exit code says it.
	for rest := string(all); rest != ""; {
		var whole bool
		items = append(items, int(rest[0]-'0'))
		if rest, whole = strings.CutPrefix(rest, printedBy(items[len(items)-1])); !whole {
			p.t.Fatalf("the last of the outputs %v is not whole\n%s", items, &p.stderr)
		}
	}
	started := strings.Fields(p.read(p.starts))
	if distinct := slices.Compact(slices.Sorted(slices.Values(items))); p.cmd.ProcessState.ExitCode() != code ||
		len(items) != outputs || len(distinct) != outputs || len(started) != starts {
		p.t.Fatalf("%v, with the outputs %v and the starts %v; want status %d, %d outputs and %d starts\n%s",
			p.cmd.ProcessState, items, started, code, outputs, starts, &p.stderr)
	}
	return items
}

func TestLongStdoutOutlastsItsTracker(t *testing.T) {
	t.Parallel()
	// replace leaves the outputs on a dead tracker, and starts another.
	replace := func(s *stage) {
		s.Trackers[0].Kill()
		spare, err := s.NewTracker("spare", 2)
		s.check(err)
		s.check(spare.Start())
	}
	for name, scene := range map[string]func(*stage){
		"killed": func(s *stage) {
			p := s.print()
			replace(s)
			p.ends(0, printedItems, 2*printedItems-1)
		},
		"wiped, in order": func(s *stage) {
			p := s.print("--keep-order")
			s.wipe(s.Trackers[0])
			s.check(s.Trackers[0].Start())
			if items := p.ends(0, printedItems, 2*printedItems-1); !slices.IsSorted(items) {
				s.t.Fatalf("the order is %v", items)
			}
		},
		"at most once": func(s *stage) {
			p := s.print("--retries", "0")
			replace(s)
			p.ends(1, 1, printedItems)
		},
		"interrupted the second time": func(s *stage) {
			p := s.print()
			s.check(os.WriteFile(s.path("hang"), nil, 0o644))
			replace(s)
			go io.Copy(io.Discard, p.stdout) //nolint:errcheck // It ends with the command.
			s.await(func(view *api.Cluster) bool { return view.LiveJobs == 1 })
			s.check(p.cmd.Process.Signal(os.Interrupt))
			s.await(func(view *api.Cluster) bool { return view.LiveJobs == 0 })
			if _ = p.cmd.Wait(); p.cmd.ProcessState.ExitCode() != 130 {
				s.t.Fatalf("%v\n%s", p.cmd.ProcessState, &p.stderr)
			}
		},
		"failing the second time": func(s *stage) {
			p := s.print()
			s.check(os.WriteFile(s.path("fail"), nil, 0o644))
			replace(s)
			p.ends(1, 1, 2*printedItems-1)
		},
	} {
		t.Run(name, func(t *testing.T) {
			scene(newStage(t, testbed.Options{Servers: 1, Trackers: 1, ServerSettings: shortGrace}))
		})
	}
	t.Run("restarted", func(t *testing.T) {
		s := newStage(t, testbed.Options{Servers: 1, Trackers: 1, ServerSettings: "tracker_grace: 1h"})
		p := s.print("--retries", "0")
		s.check(s.Trackers[0].Restart())
		p.ends(0, printedItems, printedItems)
	})
}
