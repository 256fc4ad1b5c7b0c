// Command jobtracker is the one binary: server, tracker, dashboard and command line.
// Under the name hadoop or mapred, it speaks Hadoop's command line.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/jobtracker/jobtracker/internal/report"
)

// Exit codes. Those of a job are Hadoop Streaming's.
const (
	exitFailure      = 1
	exitOutputExists = 4
	exitInputMissing = 5
	exitInterrupted  = 130
	exitUnknownJob   = 255 // Under Hadoop's spellings only.
)

// exitError sets the exit code. With no err, all has been said already.
type exitError struct {
	code int
	err  error
}

func (e exitError) Error() string {
	if e.err == nil {
		return fmt.Sprint("exit status ", e.code)
	}
	return e.err.Error()
}

func (e exitError) Unwrap() error { return e.err }

func asExit(err error) exitError {
	if exit, ok := errors.AsType[exitError](err); ok {
		return exit
	}
	return exitError{exitFailure, err}
}

func main() {
	a := &app{stdin: os.Stdin, stdout: os.Stdout, stderr: os.Stderr, terminal: report.IsTerminal(os.Stdout)}
	var err error
	switch name := filepath.Base(os.Args[0]); name {
	case "hadoop", "mapred":
		err = a.hadoop(context.Background(), name, os.Args[1:])
	default:
		err = a.execute(context.Background(), os.Args[1:])
	}
	os.Exit(a.exitCode(err))
}

// exitCode also tells of the error.
func (a *app) exitCode(err error) int {
	if err == nil {
		return 0
	}
	exit := asExit(err)
	if exit.err != nil {
		fmt.Fprintln(a.stderr, "jobtracker:", report.Text(err.Error()))
	}
	return exit.code
}

// execute runs a command line, given without the program's name.
func (a *app) execute(ctx context.Context, args []string) error {
	args, hadoopSpelling, err := respell(args)
	if err != nil {
		return err
	}
	root := a.rootCommand()
	root.SetArgs(args)
	if err = root.ExecuteContext(ctx); hadoopSpelling {
		return hadoopExit(err)
	}
	return err
}

func (a *app) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "jobtracker",
		Short: "A highly available cluster for MapReduce jobs and command arrays",
		Long: `A highly available cluster for MapReduce jobs and command arrays.

Commands reach the cluster that $JOBTRACKER_CONFIG names. With no configuration,
streaming and run work on this machine alone.`,
		Example: `  jobtracker streaming -input notes.txt -output counts -mapper cat -reducer 'uniq -c'
  jobtracker run --array 1-100 -- echo item {}
  jobtracker dev`,
		Version:       thisBuild().String(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetVersionTemplate("{{.Version}}\n")
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	root.SetFlagErrorFunc(usageError)
	a.addGlobalFlags(root.PersistentFlags())
	addGroup(root, "Jobs", a.streamingCommand(), a.runCommand(), a.jobCommand(), a.uiCommand())
	addGroup(root, "Cluster", a.devCommand(), a.initCommand(), a.serverCommand(), a.trackerCommand(),
		a.clusterCommand(), a.queueCommand(), a.credentialsCommand())
	root.AddCommand(a.versionCommand())
	return root
}

func addGroup(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
	for _, command := range commands {
		command.GroupID = title
		root.AddCommand(command)
	}
}

func init() { cobra.EnableCommandSorting = false }
