package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/jobtracker/jobtracker/api"
)

// spelling is a form of `hadoop job`, and the command that it stands for.
// In both, a word in capitals stands for an argument.
type spelling struct{ hadoop, ours string }

// spellings are tried in order.
var spellings = []spelling{
	{"-submit FILE", "streaming -conf FILE --detach"},
	{"-list all", "job list"},
	{"-list", "job list --state prep,running"},
	{"-status JOB", "job status JOB"},
	{"-counter JOB GROUP NAME", "job counter -- JOB GROUP NAME"},
	{"-kill JOB", "job kill JOB"},
	{"-set-priority JOB PRIORITY", "job set-priority JOB PRIORITY"},
	{"-events JOB FROM COUNT", "job history JOB --from FROM --count COUNT"},
	{"-history all OUTPUT", "job history OUTPUT"},
	{"-history OUTPUT", "job history OUTPUT"},
	{"-list-attempt-ids JOB TYPE completed", "job attempts JOB --ids --type TYPE --state succeeded"},
	{"-list-attempt-ids JOB TYPE STATE", "job attempts JOB --ids --type TYPE --state STATE"},
	{"-list-active-trackers", "cluster trackers --names --health healthy,silent,draining"},
	{"-list-blacklisted-trackers", "cluster trackers --names --health set-aside,unfit"},
	{"-kill-task ATTEMPT", "job kill-task ATTEMPT"},
	{"-fail-task ATTEMPT", "job fail-task ATTEMPT"},
	{"-logs JOB", "job logs JOB"},
	{"-logs JOB ATTEMPT", "job logs JOB ATTEMPT"},
	{"-config JOB FILE", "job config JOB FILE"},
}

func spellingHelp() string {
	var text strings.Builder
	for _, s := range spellings {
		fmt.Fprintf(&text, "  %s\n", s.hadoop)
	}
	return strings.TrimRight(text.String(), "\n")
}

// respell turns `job -status ID` and its like into our own words, and leaves any other command line alone.
func respell(args []string) (ours []string, respelled bool, err error) {
	global := pflag.NewFlagSet("", pflag.ContinueOnError)
	new(app).addGlobalFlags(global)
	flags, words := separateFlags(global, args)
	if len(words) < 2 || words[0] != "job" || !strings.HasPrefix(words[1], "-") || strings.HasPrefix(words[1], "--") {
		return args, false, nil
	}
	var forms []string
	for _, s := range spellings {
		if ours, ok := s.apply(words[1:]); ok {
			return slices.Concat(ours[:1], flags, ours[1:]), true, nil
		}
		if strings.Fields(s.hadoop)[0] == words[1] {
			forms = append(forms, s.hadoop)
		}
	}
	if len(forms) == 0 {
		return nil, true, fmt.Errorf("unknown option %s; those of `hadoop job` are:\n%s", words[1], spellingHelp())
	}
	return nil, true, fmt.Errorf("usage: job %s", strings.Join(forms, ", or job "))
}

func (s spelling) apply(words []string) ([]string, bool) {
	pattern, ours := strings.Fields(s.hadoop), strings.Fields(s.ours)
	if len(words) != len(pattern) {
		return nil, false
	}
	values := map[string]string{}
	for i, word := range pattern {
		if word == strings.ToUpper(word) {
			values[word] = words[i]
		} else if !strings.EqualFold(word, words[i]) {
			return nil, false
		}
	}
	for i, word := range ours {
		if value, ok := values[word]; ok {
			ours[i] = value
		}
	}
	return ours, true
}

func hadoopExit(err error) error {
	if api.CodeOf(err) == api.Refusal_NOT_FOUND {
		return exitError{exitUnknownJob, err}
	}
	return err
}
