package main

import (
	"errors"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

func leaves(cmd *cobra.Command) (all []*cobra.Command) {
	if !cmd.HasSubCommands() {
		return []*cobra.Command{cmd}
	}
	for _, child := range cmd.Commands() {
		all = append(all, leaves(child)...)
	}
	return all
}

func TestEachCommandHasAnExampleWithFlagsThatExist(t *testing.T) {
	for _, cmd := range leaves(new(app).rootCommand()) {
		cmd.InheritedFlags() // This merges them into Flags.
		examples := 0
		for line := range strings.Lines(cmd.Example) {
			_, rest, found := strings.Cut(line, cmd.CommandPath())
			if !found {
				continue
			}
			examples++
			own, _, _ := strings.Cut(rest, " -- ")
			for word := range strings.FieldsSeq(own) {
				if name, isFlag := strings.CutPrefix(word, "--"); isFlag && cmd.Flags().Lookup(name) == nil {
					t.Errorf("an example of %s has the unknown flag %s", cmd.CommandPath(), word)
				}
			}
		}
		if examples == 0 {
			t.Errorf("%s has no example", cmd.CommandPath())
		}
	}
}

func TestTheReferenceNamesEachCommandFlagAndSpelling(t *testing.T) {
	page, err := os.ReadFile("../../docs/commands.md")
	if err != nil {
		t.Fatal(err)
	}
	rows := strings.Split(string(page), "\n")
	row := func(start string) string {
		i := slices.IndexFunc(rows, func(row string) bool {
			return strings.HasPrefix(row, "| `"+start+" ") || strings.HasPrefix(row, "| `"+start+"`")
		})
		if i < 0 {
			t.Errorf("docs/commands.md has no row for %s", start)
			return ""
		}
		return rows[i]
	}
	for _, cmd := range leaves(new(app).rootCommand()) {
		text := row(strings.TrimPrefix(cmd.CommandPath(), "jobtracker "))
		cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) {
			if !flag.Hidden && !strings.Contains(text, "--"+flag.Name) {
				t.Errorf("docs/commands.md does not give %s its flag --%s", cmd.CommandPath(), flag.Name)
			}
		})
	}
	for _, s := range spellings {
		row(s.hadoop)
	}
}

func TestVersionIsAFlagToo(t *testing.T) {
	var flag, command strings.Builder
	err := errors.Join((&app{stdout: &flag}).execute(t.Context(), []string{"--version"}), (&app{stdout: &command}).execute(t.Context(), []string{"version"}))
	if err != nil || flag.String() != command.String() || !strings.Contains(flag.String(), "commit") {
		t.Errorf("--version gave %q, and version %q: %v", &flag, &command, err)
	}
}
