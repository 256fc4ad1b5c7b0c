// Command backups compares the scheduler's backups with re-implementations of Hadoop 1's, LATE's, Hadoop 2's and
// Spark's, on a virtual clock. The same seeds give the same figures on any machine of one architecture.
package main

import (
	"fmt"
	"os"
	"slices"
	"text/tabwriter"

	"github.com/spf13/pflag"
)

func main() {
	// The policy was tuned on seeds below 1000.
	firstSeed := pflag.Uint64("first-seed", 1000, "the first seed")
	seeds := pflag.Uint64("seeds", 100, "how many seeds each policy meets")
	only := pflag.StringSlice("scenarios", nil, "run only these, such as 1,9a")
	inputNoise := pflag.Bool("input-noise", false, "put the 10% of noise in each task's input, not in each attempt")
	markdown := pflag.Bool("markdown", false, "print the short table of docs/scheduling.md")
	pflag.Parse()

	show := printInFull
	if *markdown {
		fmt.Print("| Scenario | jobtracker | Hadoop 1 | LATE | Hadoop 2 | Spark | No backups | Oracle |\n|---|--:|--:|--:|--:|--:|--:|--:|\n")
		show = printRow
	}
	var verdicts []string
	for _, sc := range scenarios {
		if len(*only) > 0 && !slices.Contains(*only, sc.id) {
			continue
		}
		c := compare(sc, trialsFrom(trial{*firstSeed, *inputNoise}, max(*seeds, 1)))
		show(c)
		for _, t := range c.targets() {
			verdicts = append(verdicts, fmt.Sprintf("%-6s %2s: %s", map[bool]string{true: "met", false: "MISSED"}[t.met], sc.id, t.text))
		}
	}
	fmt.Println()
	for _, verdict := range verdicts {
		fmt.Println(verdict)
	}
}

func printInFull(c comparison) {
	fmt.Printf("\n%s. %s\n", c.id, c.name)
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', tabwriter.AlignRight)
	fmt.Fprintln(table, "policy\tvariant\tmedian s\tp95 s\twasted slot-s\ttotal slot-s\ttasks backed up\tbackups won\t")
	for _, s := range append([]summary{c.ours, c.none, c.oracle}, c.peers...) {
		fmt.Fprintf(table, "%s\t%s\t%.1f\t%.1f\t%.0f\t%.0f\t%.2f%%\t%.0f%%\t\n",
			s.name, s.variant, s.median, s.p95, s.wasted, s.total, 100*s.backupShare, 100*s.winShare)
	}
	table.Flush()
}

func printRow(c comparison) {
	fmt.Printf("| %s. %s |", c.id, c.name)
	for _, s := range []summary{c.ours, c.best("Hadoop 1"), c.best("LATE"), c.best("Hadoop 2"), c.best("Spark")} {
		fmt.Printf(" %.0f / %.0f |", s.median, s.wasted)
	}
	fmt.Printf(" %.0f | %.0f |\n", c.none.median, c.oracle.median)
}
