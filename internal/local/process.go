// Package local runs the nodes of a cluster as processes of this machine, for `jobtracker dev` and for tests.
package local

import (
	"bytes"
	"os"
	"os/exec"
	"syscall"
	"time"
)

// Process is a child that logs to a file. On Linux it dies with its parent.
type Process struct {
	cmd  *exec.Cmd
	done chan struct{}
}

// Start runs cmd in a process group of its own, and appends what it prints to the file at log.
// It keeps a Stdout that cmd already has.
func Start(cmd *exec.Cmd, log string) (*Process, error) {
	file, err := os.OpenFile(log, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if cmd.Stderr = file; cmd.Stdout == nil {
		cmd.Stdout = file
	}
	cmd.SysProcAttr = childAttributes()
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	p := &Process{cmd: cmd, done: make(chan struct{})}
	go func() {
		_ = cmd.Wait() // State has the outcome.
		close(p.done)
	}()
	return p, nil
}

// PID is the process's id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Done is closed when the process has ended.
func (p *Process) Done() <-chan struct{} { return p.done }

// State is how the process ended, and nil while it runs.
func (p *Process) State() *os.ProcessState {
	select {
	case <-p.done:
		return p.cmd.ProcessState
	default:
		return nil
	}
}

// Signal does nothing to a process that has ended.
func (p *Process) Signal(signal syscall.Signal) { _ = p.cmd.Process.Signal(signal) }

// Kill sends SIGKILL and waits for the end.
func (p *Process) Kill() {
	p.Signal(syscall.SIGKILL)
	<-p.done
}

// Stop sends SIGTERM and waits for the end, which it forces after grace.
func (p *Process) Stop(grace time.Duration) {
	defer time.AfterFunc(grace, p.Kill).Stop()
	p.Signal(syscall.SIGTERM)
	p.Signal(syscall.SIGCONT)
	<-p.done
}

// Tail returns the last lines of a log, or why it cannot.
func Tail(log string, lines int) string {
	text, err := os.ReadFile(log)
	if err != nil {
		return err.Error()
	}
	all := bytes.Split(bytes.TrimSpace(text), []byte("\n"))
	return string(bytes.Join(all[max(0, len(all)-lines):], []byte("\n")))
}
