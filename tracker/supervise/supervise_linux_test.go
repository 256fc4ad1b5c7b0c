package supervise

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jobtracker/jobtracker/test/must"
)

// brood starts descendants that each leave in another way, prints "ready", and goes on as the script says.
// All of them hold stdout, so its end shows that all are gone.
const brood = `sleep 300 & (sleep 300 &); setsid sleep 300 & (setsid sh -c 'sleep 300 & echo ready' &); `

const trackerRole = "SUPERVISE_TEST_TRACKER"

func TestMain(m *testing.M) {
	if os.Getenv(trackerRole) == "" {
		os.Exit(m.Run())
	}
	command := shell(brood + "wait")
	command.Stdout = os.Stdout
	process, err := New().Start(command)
	if err == nil {
		_, err = process.Wait()
	}
	panic(fmt.Sprint("the test should have killed this process: ", err))
}

func shell(script string) Command {
	return Command{Path: "/bin/sh", Args: []string{"sh", "-c", script}, Env: []string{"PATH=" + os.Getenv("PATH")}}
}

func newSupervisor(t testing.TB) *Supervisor {
	s := New()
	t.Cleanup(s.Close)
	return s
}

// pipe returns a reader that fails, rather than hangs, if a writer is left.
func pipe(t *testing.T) (*bufio.Reader, *os.File) {
	reader, writer, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { reader.Close() })
	if err := reader.SetReadDeadline(time.Now().Add(time.Minute)); err != nil {
		t.Fatal(err)
	}
	return bufio.NewReader(reader), writer
}

func start(t *testing.T, s *Supervisor, command Command) (*Process, *bufio.Reader) {
	stdout, writer := pipe(t)
	defer writer.Close()
	command.Stdout = writer
	process := must.Get(s.Start(command))
	t.Cleanup(process.Close)
	return process, stdout
}

func output(t *testing.T, s *Supervisor, command Command) (string, Exit) {
	process, stdout := start(t, s, command)
	defer process.Close()
	return string(must.Get(io.ReadAll(stdout))), must.Get(process.Wait())
}

func awaitReady(t *testing.T, stdout *bufio.Reader) {
	t.Helper()
	if line, err := stdout.ReadString('\n'); line != "ready\n" {
		t.Fatalf("read %q, %v; want ready", line, err)
	}
}

func awaitGone(t *testing.T, stdout *bufio.Reader) {
	t.Helper()
	if _, err := io.ReadAll(stdout); err != nil {
		t.Fatalf("a process is left, holding stdout: %v", err)
	}
}

func TestProgramGetsExactlyItsCommand(t *testing.T) {
	s, dir := newSupervisor(t), must.Get(filepath.EvalSymlinks(t.TempDir()))
	long := strings.Repeat("x", 100_000) // Several of these pass the socket's buffer.
	command := shell(`pwd; echo "$0|$1|$2|${#3}|${#A}|${#B}|${#C}|$` + keeperVariable + `"; ls /proc/$$/fd; exit 3`)
	command.Args = append(command.Args, "a b", "", "\xff", long)
	command.Env, command.Dir = append(command.Env, "A="+long, "B="+long, "C="+long), dir
	got, exit := output(t, s, command)
	if want := dir + "\na b||\xff|100000|100000|100000|100000|\n0\n1\n2\n"; got != want || exit.Status != 3 || exit.Success() {
		t.Errorf("got %q and %+v, want %q and status 3", got, exit, want)
	}
	if _, exit := output(t, s, shell("kill -TERM $$")); exit.Signal != syscall.SIGTERM {
		t.Errorf("got %+v, want SIGTERM", exit)
	}
	if len(s.keepers) != 1 {
		t.Errorf("two programs in a row used %d keepers", len(s.keepers))
	}
}

func TestProgramThatCannotStart(t *testing.T) {
	s := newSupervisor(t)
	process := must.Get(s.Start(Command{Path: "/no/such/program", Args: []string{"x"}}))
	if _, err := process.Wait(); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %v, want that it does not exist", err)
	}
	process.Close()
	if _, err := s.Start(shell("a\x00b")); err == nil {
		t.Error("an argument with a NUL was accepted")
	}
	if got, _ := output(t, s, shell("echo next")); got != "next\n" {
		t.Errorf("the next program printed %q", got)
	}
}

func TestNoDescendantIsLeft(t *testing.T) {
	for name, end := range map[string]func(*Supervisor, *Process){
		"kill":              func(_ *Supervisor, p *Process) { p.Kill() },
		"close":             func(_ *Supervisor, p *Process) { p.Close() },
		"supervisor closes": func(s *Supervisor, _ *Process) { s.Close() },
		"keeper terminated": func(_ *Supervisor, p *Process) { _ = syscall.Kill(p.keeper.pid, syscall.SIGTERM) },
	} {
		t.Run(name, func(t *testing.T) {
			s := newSupervisor(t)
			process, stdout := start(t, s, shell(brood+"wait"))
			awaitReady(t, stdout)
			end(s, process)
			awaitGone(t, stdout)
		})
	}
}

func TestDescendantsLingerUntilClose(t *testing.T) {
	s := newSupervisor(t)
	bystander, bystanderOut := start(t, s, shell(brood+"wait"))
	process, stdout := start(t, s, shell(brood+"exit 0"))
	awaitReady(t, bystanderOut)
	awaitReady(t, stdout)
	if exit := must.Get(process.Wait()); !exit.Success() || !exit.Lingering {
		t.Fatalf("got %+v, want success with descendants left", exit)
	}
	process.Close()
	awaitGone(t, stdout)
	below := family(func(p processEntry) bool { return p.parent == bystander.keeper.pid })
	if len(below) < 5 {
		t.Errorf("another program has %d processes left, want its 5", len(below))
	}
}

func TestTrackerKilled(t *testing.T) {
	stdout, writer := pipe(t)
	tracker := exec.Command(os.Args[0])
	tracker.Env, tracker.Stdout = append(os.Environ(), trackerRole+"=1"), writer
	tracker.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := errors.Join(tracker.Start(), writer.Close()); err != nil {
		t.Fatal(err)
	}
	defer func() { _ = tracker.Wait() }()
	awaitReady(t, stdout)
	if err := syscall.Kill(-tracker.Process.Pid, syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	awaitGone(t, stdout)
}

func TestKeeperKilled(t *testing.T) {
	s := newSupervisor(t)
	process, stdout := start(t, s, shell("sleep 300 & (sleep 300 &); echo ready; wait"))
	awaitReady(t, stdout)
	_ = syscall.Kill(process.keeper.pid, syscall.SIGKILL)
	if _, err := process.Wait(); !errors.Is(err, ErrKeeperLost) {
		t.Errorf("got %v, want ErrKeeperLost", err)
	}
	awaitGone(t, stdout)

	pid, _ := output(t, s, shell("printf $PPID"))
	_ = syscall.Kill(must.Get(strconv.Atoi(pid)), syscall.SIGKILL)
	if _, err := s.idle[0].receive(); err == nil {
		t.Fatal("a killed keeper answered")
	}
	if got, _ := output(t, s, shell("echo next")); got != "next\n" {
		t.Errorf("after an idle keeper's death, a program printed %q", got)
	}
}

func TestKillHitsOnlyItsOwnProgram(t *testing.T) {
	s := newSupervisor(t)
	for range 20 {
		doomed := must.Get(s.Start(shell("exec sleep 300")))
		doomed.Kill() // It may reach the keeper before the request does.
		if exit := must.Get(doomed.Wait()); exit.Signal != syscall.SIGKILL {
			t.Fatalf("got %+v, want SIGKILL", exit)
		}
		doomed.Close()
		next := must.Get(s.Start(shell("true")))
		doomed.keeper.kill(doomed.run)
		if exit := must.Get(next.Wait()); !exit.Success() {
			t.Fatalf("a late kill ended the next program: %+v", exit)
		}
		next.Close()
	}
}

func TestMemoryLimitCoversDescendantsTogether(t *testing.T) {
	s := newSupervisor(t)
	// dd fills its buffer, and then blocks on the pipe.
	const hog = `(setsid sh -c 'dd if=/dev/zero bs=20M count=1 2>/dev/null | sleep %s' &); `
	within := shell(fmt.Sprintf(hog, "0.2"))
	within.MemoryBytes = 32 << 20
	if _, exit := output(t, s, within); !exit.Success() {
		t.Errorf("20 MiB under a limit of 32: %+v", exit)
	}
	past := shell(fmt.Sprintf(hog+hog+"sleep 300", "300", "300"))
	past.MemoryBytes = 32 << 20
	if _, exit := output(t, s, past); !exit.OutOfMemory {
		t.Errorf("twice 20 MiB under a limit of 32: %+v", exit)
	}
}

// Root can act as another user, and anyone else is refused.
func TestAnotherUser(t *testing.T) {
	user, root := must.Get(LookupUser("nobody")), os.Geteuid() == 0
	secret := filepath.Join(t.TempDir(), "secret")
	if err := os.WriteFile(secret, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	read := func() error { _, err := os.ReadFile(secret); return err }
	if err := user.Do(read); !errors.Is(err, fs.ErrPermission) {
		t.Errorf("reading as nobody: %v, want a refusal", err)
	}
	if err := read(); err != nil {
		t.Errorf("the own rights did not come back: %v", err)
	}

	command := shell("id -u >/dev/stdout; id -G; cat " + secret + " || echo refused")
	command.User, command.Dir = user, "/"
	process, stdout := start(t, newSupervisor(t), command)
	if _, err := process.Wait(); !root {
		if !errors.Is(err, fs.ErrPermission) {
			t.Errorf("got %v, want a refusal", err)
		}
		return
	}
	got := strings.Fields(string(must.Get(io.ReadAll(stdout))))
	if want := []string{fmt.Sprint(user.UID), fmt.Sprint(user.GID), "refused"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func BenchmarkTrue(b *testing.B) {
	s := newSupervisor(b)
	command := Command{Path: must.Get(exec.LookPath("true")), Args: []string{"true"}, Env: os.Environ()}
	b.RunParallel(func(pb *testing.PB) {
		for pb.Next() {
			process := must.Get(s.Start(command))
			must.Get(process.Wait())
			process.Close()
		}
	})
}
