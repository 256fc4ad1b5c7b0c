package streaming

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sync/errgroup"
	"pgregory.net/rapid"

	"github.com/jobtracker/jobtracker/test/must"
	"github.com/jobtracker/jobtracker/test/testbed"
)

// A job here takes tens of milliseconds, so rapid's hundred would be too many. -rapid.checks raises it.
func TestMain(m *testing.M) {
	if err := flag.Set("rapid.checks", "10"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

// record is a line of input: "word TAB number TAB amount".
type record struct {
	word           string
	number, amount int
}

func (r record) String() string { return fmt.Sprintf("%s\t%d\t%d", r.word, r.number, r.amount) }

// shape is a kind of job, and a model of the lines that it writes when it has one reduce.
type shape struct {
	name  string
	args  []string
	model func([]record) []string
}

const sum = `awk -F '\t' '$1 "" != key { if (NR > 1) print key "\t" total; key = $1 ""; total = 0 } { total += $NF } END { if (NR) print key "\t" total }'`

var shapes = []shape{
	{"sort", []string{"-mapper", "cat", "-reducer", "cat"}, sorted(func(a, b record) int { return strings.Compare(a.word, b.word) })},
	{"secondary sort", []string{
		"-mapper", "cat", "-D", "stream.num.map.output.key.fields=2", "-partitioner", "KeyFieldBasedPartitioner", "-D", "mapred.text.key.partitioner.options=-k1,1",
		"-D", "mapred.output.key.comparator.class=KeyFieldBasedComparator", "-D", "mapred.text.key.comparator.options=-k2,2nr",
	}, sorted(func(a, b record) int { return b.number - a.number })},
	{"combiner", []string{"-mapper", "cat", "-combiner", sum, "-reducer", sum}, totals},
	{"aggregate", []string{"-mapper", `awk -F '\t' '{ print "LongValueSum:" $1 "\t" $3 }'`, "-reducer", "aggregate"}, totals},
}

func sorted(order func(a, b record) int) func([]record) []string {
	return func(records []record) (lines []string) {
		for _, r := range slices.SortedStableFunc(slices.Values(records), order) {
			lines = append(lines, r.String()+"\n")
		}
		return lines
	}
}

func totals(records []record) (lines []string) {
	sums := map[string]int{}
	for _, r := range records {
		sums[r.word] += r.amount
	}
	for _, word := range slices.Sorted(maps.Keys(sums)) {
		lines = append(lines, word+"\t"+strconv.Itoa(sums[word])+"\n")
	}
	return lines
}

// writeInput spreads records over files, with all three line ends.
func writeInput(t *rapid.T, dir string) (records []record, bytes int) {
	random := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
	words := rapid.SampledFrom([]int{1, 30, 100_000}).Draw(t, "words")
	for file, count := range rapid.SliceOfN(rapid.SampledFrom([]int{40_000, 0, 1, 500}), 1, 3).Draw(t, "lines") {
		var text strings.Builder
		for range count {
			word := random.IntN(words)
			r := record{fmt.Sprint([]string{"w", "é", "a long shared prefix "}[word%3], word), random.IntN(200) - 100, random.IntN(10)}
			records = append(records, r)
			text.WriteString(r.String() + []string{"\n", "\r\n", "\r"}[random.IntN(3)])
		}
		write(t, dir, fmt.Sprint("in/", file), text.String())
		bytes += text.Len()
	}
	return records, bytes
}

func TestOutputDoesNotVaryWithSplitsSpillsTrackersOrFailover(t *testing.T) {
	cluster, alone := testbed.ForTest(t, testbed.Options{Trackers: 3, Slots: 1}), embedded(t)
	root := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		dir, err := os.MkdirTemp(root, "")
		must.OK(t, err)
		defer os.RemoveAll(dir)
		records, bytes := writeInput(t, dir)
		shape := shapes[rapid.IntRange(0, len(shapes)-1).Draw(t, "shape")]
		reduces := rapid.IntRange(1, 4).Draw(t, "reduces")
		args := slices.Concat([]string{"-input", "in", "-numReduceTasks", strconv.Itoa(reduces)}, shape.args)

		want, _ := desk{t, dir, alone}.parts("plain", append(args, "-D", "mapred.map.tasks=1")...)
		got, model := slices.Collect(strings.Lines(strings.Join(slices.Collect(maps.Values(want)), ""))), shape.model(records)
		if reduces > 1 {
			slices.Sort(got)
			slices.Sort(model)
		}
		if !slices.Equal(got, model) {
			t.Fatalf("%s: the output differs from the model's", shape.name)
		}

		args = append(args, "-D", fmt.Sprint("mapred.max.split.size=", 1+bytes/rapid.IntRange(1, 20).Draw(t, "splits")),
			"-D", "io.sort.mb="+rapid.SampledFrom([]string{"1", "2", "100"}).Draw(t, "sort MiB"))
		ended := func() error { return nil }
		if rapid.Bool().Draw(t, "failover") {
			args, ended = killLeaderInAMap(t, cluster, dir, args)
		}
		varied, _ := desk{t, dir, cluster.Command}.parts("varied", args...)
		if must.OK(t, ended()); !maps.Equal(varied, want) {
			t.Fatalf("%s: the output changed with %q", shape.name, args)
		}
	})
}

// killLeaderInAMap holds the first mapper that starts at a named pipe, and restarts the leader meanwhile.
func killLeaderInAMap(t *rapid.T, cluster *testbed.Cluster, dir string, args []string) (gated []string, ended func() error) {
	gate := filepath.Join(dir, "gate")
	must.OK(t, syscall.Mkfifo(gate, 0o600))
	write(t, dir, "gate.sh", "mkdir "+gate+".taken 2>/dev/null && cat "+gate+"\nexec \"$@\"\n")
	gated = slices.Concat(args, []string{"-file", "gate.sh"})
	at := slices.Index(gated, "-mapper") + 1
	gated[at] = "gate.sh " + gated[at]

	leader, err := cluster.Leader(t.Context())
	must.OK(t, err)
	var killer errgroup.Group
	killer.Go(func() error {
		held, err := os.OpenFile(gate, os.O_WRONLY, 0)
		if err != nil {
			return err
		}
		leader.Kill()
		held.Close()
		return cluster.Start()
	})
	return gated, func() error {
		// That mapper may have lost to a backup before it reached the pipe.
		reader, err := os.OpenFile(gate, os.O_RDONLY|syscall.O_NONBLOCK, 0)
		if err != nil {
			return err
		}
		defer reader.Close()
		return killer.Wait()
	}
}
