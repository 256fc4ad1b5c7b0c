package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/jobtracker/jobtracker/client"
	"github.com/jobtracker/jobtracker/internal/jobconf"
	"github.com/jobtracker/jobtracker/internal/storage/paths"
)

func (a *app) streamingCommand() *cobra.Command {
	var how launch
	cmd := &cobra.Command{
		Use:   "streaming -input PATH -output DIR [-mapper COMMAND] [-reducer COMMAND] [OPTION...]",
		Short: "Run a MapReduce job, given Hadoop Streaming's arguments",
		Long:  strings.TrimSpace(jobconf.Usage),
		Example: `  jobtracker streaming -input notes.txt -output words -mapper "tr -s ' ' '\n'" -reducer 'uniq -c'
  jobtracker streaming -input 'logs/*.gz' -output pages -file map.py -mapper map.py -reducer aggregate -numReduceTasks 4`,
		DisableFlagParsing:    true,
		DisableFlagsInUseLine: true,
		RunE: func(cmd *cobra.Command, args []string) error {
			own, hadoop := separateFlags(cmd.Flags(), args)
			if err := cmd.Flags().Parse(own); err != nil {
				return usageError(cmd, err)
			}
			err := jobconf.ErrHelp
			if !cmd.Flags().Changed("help") {
				err = a.streaming(cmd.Context(), hadoop, how)
			}
			if errors.Is(err, jobconf.ErrHelp) {
				return cmd.Help()
			}
			return err
		},
	}
	how.addFlags(cmd.Flags())
	return cmd
}

// separateFlags picks jobtracker's own flags, which have two dashes, from among Hadoop's options.
func separateFlags(flags *pflag.FlagSet, args []string) (own, rest []string) {
	for i := 0; i < len(args); i++ {
		name, _, hasValue := strings.Cut(strings.TrimPrefix(args[i], "--"), "=")
		flag := flags.Lookup(name)
		if (flag == nil || !strings.HasPrefix(args[i], "--")) && args[i] != "-h" && args[i] != "-q" {
			rest = append(rest, args[i])
			continue
		}
		if own = append(own, args[i]); flag != nil && flag.NoOptDefVal == "" && !hasValue && i+1 < len(args) {
			i++
			own = append(own, args[i])
		}
	}
	return own, rest
}

// streaming runs the job that Hadoop Streaming's arguments describe. It fails with jobconf.ErrHelp if they ask for help.
func (a *app) streaming(ctx context.Context, args []string, how launch) error {
	s, err := a.connectOrEmbed()
	if err != nil {
		return err
	}
	defer s.close()
	resolver, err := s.resolver()
	if err != nil {
		return err
	}
	parsed, err := jobconf.Parse(args, resolver)
	if err != nil {
		return exitError{jobconf.ExitCode(err), err}
	}
	for _, note := range parsed.Notes {
		a.note(note)
	}
	job := client.Job{Spec: parsed.Spec}
	for _, file := range parsed.Files {
		job.Files = append(job.Files, client.File{Path: file.Path, Name: file.Name, Archive: file.Archive})
	}
	how.detach, how.historyDir = how.detach || parsed.Background, parsed.HistoryLocation
	if how.detach && how.historyDir != "" {
		a.note(fmt.Sprintf("nothing waits to export a detached job's history: run `jobtracker job export --dir %s` when it has ended", how.historyDir))
	}
	return a.launch(ctx, s, job, how)
}

func (s *session) resolver() (paths.Resolver, error) {
	dir, err := os.Getwd()
	resolver := paths.Resolver{WorkDir: dir, HDFSRoot: os.Getenv(client.HDFSRootVariable)}
	if s.Client != nil {
		resolver.HDFSRoot = s.HDFSRoot()
	}
	return resolver, err
}
