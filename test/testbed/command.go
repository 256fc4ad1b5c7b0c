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
)

// commandTimeout ends a command that hangs, so that its test fails with what it printed.
const commandTimeout = 2 * time.Minute

// ForTest is Start for a test: it closes the cluster at the end, and shows the logs if the test has failed.
func ForTest(t testing.TB, options Options) *Cluster {
	t.Helper()
	c, err := Start(options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(c.Logs())
		}
		c.Close()
	})
	return c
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
