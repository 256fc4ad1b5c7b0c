package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/jobtracker/jobtracker/client"
	"github.com/jobtracker/jobtracker/internal/report"
	"github.com/jobtracker/jobtracker/test/testbed"
)

// patience bounds each wait, so that a hang fails with its cause.
const patience = time.Minute

// shared is the cluster of all tests that harm no node.
var shared *testbed.Cluster

func TestMain(m *testing.M) {
	var err error
	if shared, err = testbed.Start(testbed.Options{Slots: 8}); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	defer shared.Close()
	if m.Run() != 0 {
		fmt.Fprintln(os.Stderr, shared.Logs())
	}
}

// user types commands in a folder of their own, which tasks know as $HERE if asked with --env HERE.
type user struct {
	*testing.T
	dir    string
	config string // Empty runs jobs embedded.
	env    []string
}

// newUser is an admin of the cluster, or has none if that is nil.
func newUser(t *testing.T, cluster *testbed.Cluster) *user {
	u := &user{T: t, dir: t.TempDir()}
	if cluster != nil {
		u.config = cluster.ClientConfig
	}
	return u
}

// bothWays runs a test on the shared cluster, and embedded.
func bothWays(t *testing.T, test func(*user)) {
	t.Parallel()
	t.Run("cluster", func(t *testing.T) { test(newUser(t, shared)) })
	t.Run("embedded", func(t *testing.T) { test(newUser(t, nil)) })
}

func onShared(t *testing.T) *user {
	t.Parallel()
	return newUser(t, shared)
}

func (u *user) must(err error) {
	u.Helper()
	if err != nil {
		u.Fatal(err)
	}
}

func (u *user) path(name string) string { return filepath.Join(u.dir, name) }

func (u *user) write(name, content string) {
	u.Helper()
	u.must(os.WriteFile(u.path(name), []byte(content), 0o755))
}

// read gives "" for a missing file.
func (u *user) read(name string) string {
	text, _ := os.ReadFile(u.path(name))
	return string(text)
}

// list leaves out dot files.
func (u *user) list(folder string) string {
	entries, _ := os.ReadDir(u.path(folder))
	var names []string
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), ".") {
			names = append(names, entry.Name())
		}
	}
	return strings.Join(names, " ")
}

func (u *user) absent(name string) {
	u.Helper()
	if _, err := os.Lstat(u.path(name)); err == nil {
		u.Fatalf("%s exists", name)
	}
}

func (u *user) command(args ...string) *exec.Cmd {
	cmd := testbed.Command(shared.Binary, args...)
	cmd.Dir, cmd.Env = u.dir, slices.Concat(cmd.Env, []string{"HERE=" + u.dir, client.ConfigVariable + "=" + u.config}, u.env)
	return cmd
}

// exits runs a command, and wants this exit code, and a match for each pattern on stderr.
func (u *user) exits(code int, args []string, patterns ...string) testbed.Result {
	u.Helper()
	result := testbed.Run(u.command(args...))
	if result.Code != code {
		u.Fatalf("want exit status %d, but %v", code, result)
	}
	u.matches(result.Stderr, patterns...)
	return result
}

// ok runs a command that must succeed, and returns its stdout.
func (u *user) ok(args ...string) string {
	u.Helper()
	return u.exits(0, args).Stdout
}

func (u *user) matches(text string, patterns ...string) {
	u.Helper()
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(text) {
			u.Fatalf("nothing matches %q in:\n%s", pattern, text)
		}
	}
}

func (u *user) equal(got, want string) {
	u.Helper()
	if got != want {
		u.Fatalf("got %.2000q, want %.2000q", got, want)
	}
}

func (u *user) await(what string, condition func() bool) {
	u.Helper()
	for deadline := time.Now().Add(patience); !condition(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			u.Fatalf("waited in vain for %s", what)
		}
	}
}

func (u *user) awaitLines(name string, count int) {
	u.Helper()
	u.await(fmt.Sprint(count, " lines in ", name), func() bool { return strings.Count(u.read(name), "\n") >= count })
}

// detach submits an array, and kills it when the test ends.
func (u *user) detach(args ...string) string {
	u.Helper()
	id := strings.TrimSuffix(u.ok(append([]string{"run", "--detach"}, args...)...), "\n")
	if u.config == shared.ClientConfig {
		u.Cleanup(func() { shared.Run("job", "kill", id) })
	}
	return id
}

func (u *user) status(id string) report.Job {
	u.Helper()
	return decode[report.Job](u, u.ok("job", "status", id, "--json"))
}

func decode[T any](u *user, text string) (value T) {
	u.Helper()
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		u.Fatalf("%v in %q", err, text)
	}
	return value
}

// words cuts flags at spaces, and adds the rest whole.
func words(flags string, rest ...string) []string { return append(strings.Fields(flags), rest...) }

// script gives the arguments of an array that runs a shell script.
func script(flags, text string) []string { return words(flags+" --env HERE -- sh -c", text) }

// untilGo is shell text that waits for the file "go".
const untilGo = `until [ -e "$HERE/go" ]; do sleep 0.05; done`

func sortedLines(text string) string { return strings.Join(slices.Sorted(strings.Lines(text)), "") }

func jobIn(text string) string { return regexp.MustCompile(`job_\d+_\d+`).FindString(text) }

// attemptOf names an attempt of an array's task.
func attemptOf(job string, task, number int) string {
	return fmt.Sprintf("attempt%s_m_%06d_%d", strings.TrimPrefix(job, "job"), task, number)
}

// transcript is output that can be read while it is written.
type transcript struct {
	mu   sync.Mutex
	text strings.Builder
}

func (t *transcript) Write(data []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.Write(data)
}

func (t *transcript) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.String()
}

// background is a command that runs while its test goes on.
type background struct {
	user           *user
	cmd            *exec.Cmd
	stdout, stderr transcript
}

func (u *user) start(args ...string) *background {
	u.Helper()
	b := &background{user: u, cmd: u.command(args...)}
	b.cmd.Stdout, b.cmd.Stderr = &b.stdout, &b.stderr
	u.must(b.cmd.Start())
	u.Cleanup(func() { b.signal(syscall.SIGKILL) })
	return b
}

func (b *background) signal(signal syscall.Signal) { _ = b.cmd.Process.Signal(signal) }

func (b *background) awaitSaying(pattern string) {
	b.user.Helper()
	b.user.await(pattern, func() bool { return regexp.MustCompile(pattern).MatchString(b.stdout.String() + b.stderr.String()) })
}

func (b *background) exits(code int, patterns ...string) {
	b.user.Helper()
	defer time.AfterFunc(patience, func() { b.signal(syscall.SIGKILL) }).Stop()
	if err := b.cmd.Wait(); b.cmd.ProcessState.ExitCode() != code {
		b.user.Fatalf("want exit status %d, got %v\n%s%s", code, err, &b.stdout, &b.stderr)
	}
	b.user.matches(b.stderr.String(), patterns...)
}
