package main

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// spark is one session of peers/SparkPeer.java, started when it is first needed and kept warm.
type spark struct {
	*bench
	process  *exec.Cmd
	requests io.WriteCloser
	answers  *bufio.Scanner
	said     strings.Builder
}

// job is a peer that sends one request. A nil spark gives a peer that is not installed.
func (s *spark) job(name string, target float64, warmUps int, request ...string) contender {
	if s == nil {
		return contender{}
	}
	return contender{name: name, target: target, warmUps: warmUps, run: func(in, out string) error {
		if s.process == nil {
			if err := s.start(); err != nil {
				return err
			}
		}
		_, _ = fmt.Fprintf(s.requests, "%s\t%s\t%s\n", in, out, strings.Join(request, "\t")) // If it has ended, no answer comes.
		for s.answers.Scan() {
			if s.answers.Text() == "done" {
				return nil
			}
		}
		s.stop()
		return fmt.Errorf("the session ended:\n%s", s.said.String())
	}}
}

func (s *spark) start() error {
	jars := filepath.Join(s.sparkHome, "jars", "*")
	if err := s.execute(exec.Command("javac", "-proc:none", "-cp", jars, s.path("SparkPeer.java"))); err != nil {
		return err
	}
	args := []string{"-Xmx6g", "-cp", jars + string(filepath.ListSeparator) + s.dir}
	for _, opened := range []string{"java.lang", "java.lang.invoke", "java.io", "java.nio", "java.util", "java.util.concurrent", "sun.nio.ch"} {
		args = append(args, "--add-opens=java.base/"+opened+"=ALL-UNNAMED")
	}
	cmd := exec.CommandContext(s.ctx, "java", append(args, "SparkPeer", s.path("spark"))...)
	cmd.Dir, cmd.Env, cmd.Stderr = s.dir, append(os.Environ(), "SPARK_LOCAL_IP=127.0.0.1"), &s.said
	answers, err := cmd.StdoutPipe()
	if err == nil {
		s.requests, err = cmd.StdinPipe()
	}
	if err == nil {
		err = cmd.Start()
	}
	if err == nil {
		s.process, s.answers = cmd, bufio.NewScanner(answers)
	}
	return err
}

func (s *spark) stop() {
	if s.process != nil {
		_ = s.process.Process.Kill()
		_ = s.process.Wait()
		s.process = nil
	}
}
