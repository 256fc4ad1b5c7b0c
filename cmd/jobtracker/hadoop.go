package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/client"
	"github.com/jobtracker/jobtracker/internal/hadoop"
	"github.com/jobtracker/jobtracker/internal/jobconf"
	"github.com/jobtracker/jobtracker/internal/storage/paths"
)

// hadoopVersion is the first line of `hadoop version`. Tools choose their options by its number.
const hadoopVersion = "Hadoop 3.3.0 command set"

const hadoopUsage = `This is jobtracker, under the name %[1]s. It has these of Hadoop's commands:
  %[1]s version
  %[1]s jar hadoop-streaming.jar OPTION...
  %[1]s streaming OPTION...
  %[1]s job OPTION...
%s`

// hadoop runs a command line that was meant for the program of that name.
func (a *app) hadoop(ctx context.Context, name string, args []string) error {
	usage := fmt.Sprintf(hadoopUsage, name, hadoop.ShellUsage())
	if len(args) == 0 || args[0] == "-h" || args[0] == "-help" || args[0] == "--help" {
		_, err := fmt.Fprint(a.stdout, usage)
		return err
	}
	switch args[0] {
	case "version":
		_, err := fmt.Fprintf(a.stdout, "%s\n%s\n", hadoopVersion, thisBuild())
		return err
	case "fs", "dfs":
		return a.hadoopShell(ctx, args[1:])
	case "jar":
		return a.hadoopJar(ctx, args[1:])
	case "streaming":
		return a.hadoopStreaming(ctx, args[1:])
	case "job":
		return a.execute(ctx, args)
	}
	return fmt.Errorf("unknown command %q\n%s", args[0], strings.TrimSpace(usage))
}

// configuredResolver reads the configuration, and reaches no server.
func (a *app) configuredResolver() (paths.Resolver, error) {
	s, err := a.connectOrEmbed()
	if err != nil {
		return paths.Resolver{}, err
	}
	defer s.close()
	return s.resolver()
}

func (a *app) hadoopShell(ctx context.Context, args []string) error {
	resolver, err := a.configuredResolver()
	if err != nil {
		return err
	}
	ctx, stop := untilSignal(ctx)
	defer stop()
	stdout := bufio.NewWriter(a.stdout)
	code := hadoop.Shell{Resolver: resolver, Stdin: a.stdin, Stdout: stdout, Stderr: a.stderr}.Run(ctx, args)
	if err := stdout.Flush(); code == 0 {
		return err
	}
	return exitError{code: code}
}

// hadoopJar never opens the jar. It takes it for Streaming's unless its name and arguments both say otherwise.
func (a *app) hadoopJar(ctx context.Context, args []string) error {
	if len(args) == 0 {
		return errors.New("usage: jar hadoop-streaming.jar OPTION")
	}
	jar, args := filepath.Base(args[0]), args[1:]
	if len(args) > 0 && args[0] == "org.apache.hadoop.streaming.HadoopStreaming" {
		return a.hadoopStreaming(ctx, args[1:])
	}
	if !strings.Contains(strings.ToLower(jar), "streaming") && (len(args) == 0 || !strings.HasPrefix(args[0], "-")) {
		return fmt.Errorf("%s is a Java program, and jobtracker runs only Hadoop Streaming's jobs", jar)
	}
	return a.hadoopStreaming(ctx, args)
}

func (a *app) hadoopStreaming(ctx context.Context, args []string) error {
	log := hadoop.NewLog(a.stderr)
	a.notes = log.Note
	// Tasks have no client configuration, and those of mrjob's mapper_raw run `hadoop fs`.
	if resolver, err := a.configuredResolver(); err == nil && resolver.HDFSRoot != "" {
		if root, err := resolver.Resolve("hdfs:///"); err == nil {
			args = append([]string{"-cmdenv", client.HDFSRootVariable + "=" + root}, args...)
		}
	}
	err := a.streaming(ctx, args, launch{display: logDisplay{log}})
	if errors.Is(err, jobconf.ErrHelp) {
		_, err = fmt.Fprintln(a.stdout, strings.TrimSpace(jobconf.Usage))
	}
	if err == nil {
		return nil
	}
	exit := asExit(err)
	log.Failed(exit.err)
	return exitError{code: exit.code}
}

// logDisplay shows a job in Hadoop's log lines.
type logDisplay struct{ log *hadoop.Log }

func (d logDisplay) submitted(id *api.JobID) { d.log.Submitted(id) }

func (d logDisplay) update(id *api.JobID, update *api.JobUpdate) { d.log.Update(id, update) }

func (d logDisplay) stderr(attempt, log string) { d.log.Stderr(attempt, log) }

func (d logDisplay) ended(status *api.JobStatus) {
	if status != nil {
		d.log.Ended(status)
	}
}
