package testbed

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jobtracker/jobtracker/client"
	"github.com/jobtracker/jobtracker/test/must"
)

// commandTimeout ends a command that hangs, so that its test fails with what it printed.
const commandTimeout = 2 * time.Minute

// ForTest is Start and CloseAfter.
func ForTest(t testing.TB, options Options) *Cluster {
	t.Helper()
	c, err := Start(options)
	must.OK(t, err)
	c.CloseAfter(t)
	return c
}

// CloseAfter closes the cluster at the end of a test, and shows the logs if the test has failed.
func (c *Cluster) CloseAfter(t testing.TB) {
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(c.Logs())
		}
		c.Close()
	})
}

// Command prepares a command that knows of no cluster, so that jobs run embedded.
func Command(binary string, args ...string) *exec.Cmd {
	cmd := exec.Command(binary, args...)
	cmd.Env = slices.DeleteFunc(os.Environ(), func(pair string) bool { return strings.HasPrefix(pair, "JOBTRACKER_") })
	return cmd
}

// Command prepares a jobtracker command with the admin's configuration.
func (c *Cluster) Command(args ...string) *exec.Cmd {
	cmd := Command(c.Binary, args...)
	cmd.Env = append(append(cmd.Env, c.Env...), client.ConfigVariable+"="+c.ClientConfig)
	return cmd
}

// Run runs a jobtracker command as the admin.
func (c *Cluster) Run(args ...string) Result { return Run(c.Command(args...)) }

// Result is how a command ended.
type Result struct {
	Args           []string
	Code           int // -1 if it did not start, or died of a signal.
	Stdout, Stderr string
}

func (r Result) String() string {
	return fmt.Sprintf("%q gave exit status %d\n--- stdout\n%s--- stderr\n%s", r.Args, r.Code, r.Stdout, r.Stderr)
}

// OK ends the test unless the command succeeded.
func (r Result) OK(t must.T) Result {
	t.Helper()
	if r.Code != 0 {
		t.Fatalf("%v", r)
	}
	return r
}

// Run runs a command to its end, or for two minutes.
func Run(cmd *exec.Cmd) Result {
	var stdout, stderr strings.Builder
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = &stdout, &stderr, time.Second
	if err := cmd.Start(); err != nil {
		return Result{Args: cmd.Args, Code: -1, Stderr: err.Error()}
	}
	defer time.AfterFunc(commandTimeout, func() { _ = cmd.Process.Kill() }).Stop()
	_ = cmd.Wait() // The exit code says it.
	return Result{Args: cmd.Args, Code: cmd.ProcessState.ExitCode(), Stdout: stdout.String(), Stderr: stderr.String()}
}
