package main

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/internal/config"
)

// parsed is a flag whose value a function reads.
type parsed[T any] struct {
	target *T
	parse  func(string) (T, error)
}

func (p parsed[T]) String() string { return "" }
func (p parsed[T]) Type() string   { return "" }

func (p parsed[T]) Set(text string) (err error) {
	*p.target, err = p.parse(text)
	return err
}

func durationFlag(target *time.Duration) parsed[time.Duration] {
	return parsed[time.Duration]{target, config.ParseDuration}
}

// millisecondsFlag rounds up, since 0 means no limit.
func millisecondsFlag(target *int64) parsed[int64] {
	return parsed[int64]{target, func(text string) (int64, error) {
		d, err := config.ParseDuration(text)
		return (d + time.Millisecond - 1).Milliseconds(), err
	}}
}

// choose finds a word among names, in any letter case and with - for _.
func choose(what, word string, names ...string) (string, error) {
	name := strings.ToUpper(strings.ReplaceAll(strings.TrimSpace(word), "-", "_"))
	if !slices.Contains(names, name) {
		return "", fmt.Errorf("unknown %s %q: use one of %s", what, word, strings.Join(names, ", "))
	}
	return name, nil
}

var priorities = []string{"VERY_HIGH", "HIGH", "NORMAL", "LOW", "VERY_LOW"}

func parsePriority(word string) (api.Priority, error) {
	name, err := choose("priority", word, priorities...)
	return api.Priority(api.Priority_value[name]), err
}

var jobStates = []string{"PREP", "RUNNING", "SUCCEEDED", "FAILED", "KILLED"}

func parseStates(list string) (states []api.JobState, err error) {
	for word := range strings.SplitSeq(list, ",") {
		name, err := choose("state", word, jobStates...)
		if err != nil {
			return nil, err
		}
		states = append(states, api.JobState(api.JobState_value[name]))
	}
	return states, nil
}

// offer has the shell complete a flag's value from names.
func offer(cmd *cobra.Command, flag string, names ...string) {
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(names, cobra.ShellCompDirectiveNoFileComp)))
}

func choiceFlag(target *string, what string, names ...string) parsed[string] {
	return parsed[string]{target, func(word string) (string, error) { return choose(what, word, names...) }}
}
