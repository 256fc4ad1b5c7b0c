package e2e

import (
	"bufio"
	"io"
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/jobtracker/jobtracker/test/testbed"
)

// breed starts a child, an orphan that ignores SIGTERM, and a daemon in a session of its own. All hold the pipe "alive".
const breed = `exec 3> "$HERE/alive"
sleep 100 &
(trap '' TERM HUP; sleep 100 &)
setsid sh -c 'sleep 100 > /dev/null 2>&1 &'
echo born >&3
`

// family watches a task's processes through a named pipe, which reaches its end when the last of them is gone.
type family struct {
	*user
	pipe, held *os.File
}

func (u *user) newFamily() *family {
	u.Helper()
	f := &family{user: u}
	u.must(syscall.Mkfifo(u.path("alive"), 0o600))
	var err error
	f.pipe, err = os.OpenFile(u.path("alive"), os.O_RDONLY|syscall.O_NONBLOCK, 0)
	u.must(err)
	u.Cleanup(func() { f.pipe.Close() })
	u.must(f.pipe.SetReadDeadline(time.Now().Add(patience)))
	f.held, err = os.OpenFile(u.path("alive"), os.O_WRONLY, 0)
	u.must(err)
	return f
}

func (f *family) awaitBirth() {
	f.Helper()
	_, err := bufio.NewReader(f.pipe).ReadString('\n')
	f.must(err)
	f.must(f.held.Close())
}

func (f *family) awaitExtinction() {
	f.Helper()
	if _, err := io.Copy(io.Discard, f.pipe); err != nil {
		f.Fatalf("a process of the task lives on: %v", err)
	}
}

func TestNoProcessOutlivesItsAttempt(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		flags, last string
		end         func(u *user, id string)
	}{
		"success":   {last: "true"},
		"failure":   {last: "false"},
		"time-out":  {flags: "--timeout 2s", last: "wait"},
		"job kill":  {last: "wait", end: func(u *user, id string) { u.ok("job", "kill", id) }},
		"fail-task": {last: "wait", end: func(u *user, id string) { u.ok("job", "fail-task", attemptOf(id, 0, 0)) }},
	} {
		t.Run(name, func(t *testing.T) {
			u := onShared(t)
			family := u.newFamily()
			id := u.detach(script(c.flags, breed+c.last)...)
			if family.awaitBirth(); c.end != nil {
				c.end(u, id)
			}
			family.awaitExtinction()
		})
	}
}

func TestNoProcessOutlivesAnEmbeddedRun(t *testing.T) {
	t.Parallel()
	for _, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGTERM, syscall.SIGHUP} {
		u := newUser(t, nil)
		u.env = []string{"TMPDIR=" + u.dir}
		family := u.newFamily()
		run := u.start(script("run", breed+"wait")...)
		family.awaitBirth()
		run.signal(signal)
		family.awaitExtinction()
		_ = run.cmd.Wait()
	}
}

func TestNoProcessOutlivesItsTracker(t *testing.T) {
	t.Parallel()
	cluster := testbed.ForTest(t, testbed.Options{Servers: 1, Trackers: 1})
	tracker := cluster.Trackers[0]
	for _, end := range []func(){tracker.Kill, tracker.Stop} {
		u := newUser(t, cluster)
		family := u.newFamily()
		id := u.detach(script("--retries 0", breed+"wait")...)
		family.awaitBirth()
		end()
		family.awaitExtinction()
		u.must(cluster.Start())
		u.exits(1, words("job wait", id), "FAILED")
	}
}
