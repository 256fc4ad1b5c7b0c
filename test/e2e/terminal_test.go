package e2e

import (
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/creack/pty"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/client"
	"github.com/jobtracker/jobtracker/test/testbed"
)

const (
	columns   = 72
	eraseLine = "\r\x1b[K"
	controlC  = "\x03"
)

// terminal is a command on a pseudo-terminal. All that it shows is in stdout.
type terminal struct {
	*background
	keyboard *os.File
	closed   chan struct{}
}

func (u *user) openTerminal(args ...string) *terminal {
	u.Helper()
	term := &terminal{background: &background{user: u, cmd: u.command(args...)}, closed: make(chan struct{})}
	term.cmd.Env = append(term.cmd.Env, "TERM=xterm")
	var err error
	term.keyboard, err = pty.StartWithSize(term.cmd, &pty.Winsize{Rows: 24, Cols: columns})
	u.must(err)
	u.Cleanup(func() {
		term.signal(syscall.SIGKILL)
		term.keyboard.Close()
	})
	go func() {
		_, _ = io.Copy(&term.stdout, term.keyboard) // It ends with an error when the command does.
		close(term.closed)
	}()
	return term
}

// screen waits for the exit, and returns the lines that were not erased.
func (t *terminal) screen(code int) string {
	t.user.Helper()
	t.exits(code)
	<-t.closed
	erased := regexp.MustCompile(`(?m)^.*` + regexp.QuoteMeta(eraseLine))
	return erased.ReplaceAllString(strings.ReplaceAll(t.stdout.String(), "\r\n", "\n"), "")
}

func TestProgressBar(t *testing.T) {
	u := onShared(t)
	term := u.openTerminal(script("run -j 1 --array 1-4", "sleep 0.1; [ {} != 3 ] || "+untilGo+"; echo line {}")...)
	term.awaitSaying(`\[=+ +\] +50% +2/4 tasks, \d+s left`)
	u.write("go", "")
	u.matches(term.screen(0), `^Running job: \S+\nline 1\nline 2\nline 3\nline 4\n\S+ SUCCEEDED in \S+ 4/4 tasks\n$`)
}

func TestABarFitsItsLine(t *testing.T) {
	u := onShared(t)
	term := u.openTerminal("run", "--label", "zone="+strings.Repeat("far", 30), "true")
	term.awaitSaying("waiting: no tracker can")
	_, err := term.keyboard.WriteString(controlC)
	u.must(err)
	u.matches(term.screen(130), "interrupted: killing job_", "KILLED")
	if bar := regexp.MustCompile(`[^\r\n]*waiting[^\r\n^]*`).FindString(term.stdout.String()); len(strings.TrimPrefix(bar, "\x1b[K")) >= columns {
		t.Errorf("the bar %q is wider than its terminal", bar)
	}
}

func TestControlCReachesOnlyTheCommand(t *testing.T) {
	t.Parallel()
	u := newUser(t, nil)
	term := u.openTerminal(script("run", `echo >> "$HERE/began"; sleep 100`)...)
	u.awaitLines("began", 1)
	_, err := term.keyboard.WriteString(controlC)
	u.must(err)
	u.matches(term.screen(130), `interrupted: killing job_\S+\n\S+ KILLED in \S+ 0/1 tasks\n`)
}

func TestUsersTextCannotDriveATerminal(t *testing.T) {
	u := onShared(t)
	const retitle = "\x1b]0;x\a"
	shown := u.openTerminal(words("run --name "+retitle+" --array 1-2 --keep-going sh -c", `echo "$0"; echo "$0" >&2; [ {} = 1 ]`, retitle)...).screen(1)
	id := jobIn(shown)
	for _, command := range []string{"status", "history", "attempts", "logs", "logs --stdout", "list --search"} {
		shown += u.openTerminal(words("job "+command, id)...).screen(0)
	}
	if strings.ContainsAny(shown, "\x1b\a") || !strings.Contains(shown, "␛]0;x␇") {
		t.Errorf("control characters must show as symbols: %q", shown)
	}
}

func TestALongListIsAbridgedOnlyOnATerminal(t *testing.T) {
	t.Parallel()
	cluster := testbed.ForTest(t, testbed.Options{Servers: 1, Trackers: testbed.None})
	u := newUser(t, cluster)
	for range 51 {
		_, err := cluster.Client.Submit(t.Context(), client.Command("true"))
		u.must(err)
	}
	rows := func(text string) string { return fmt.Sprint(strings.Count(text, "job_")) }
	shown := u.openTerminal("job", "list").screen(0)
	u.equal(rows(shown), "50")
	u.matches(shown, "_0051 ", "newest 50; --limit 0 lists all")
	u.equal(rows(u.openTerminal(words("job list --limit 0")...).screen(0)), "51")
	u.equal(rows(u.ok("job", "list")), "51")

	var seqs []uint64
	for job, err := range cluster.Client.List(t.Context(), &api.ListJobsRequest{Limit: 2, Before: 6}) {
		u.must(err)
		seqs = append(seqs, job.Id.Seq)
	}
	u.equal(fmt.Sprint(seqs), "[5 4 3 2 1]")
}
