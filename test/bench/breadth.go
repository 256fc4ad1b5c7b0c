package main

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/jobtracker/jobtracker/test/testbed"
)

const (
	smallBytes = 1 * megabyte
	// A word count takes about ten times as long a byte as a sort.
	largeCountBytes = 64 * megabyte
	largeSortBytes  = 256 * megabyte
)

// breadth holds the shapes that the headline jobs lack. On its large input, each should beat its pipeline.
func breadth() []workload {
	return []workload{
		sorting("prefixes", "Keys that share 100 bytes", 2, shaped(strings.Repeat("/same/path", 10), 10, 8)),
		sorting("hot-key", "One hot key", 2, shaped("hot", 0, 20)),
		sorting("distinct", "Short distinct keys", 2, shaped("", 12, 1)),
		sorting("values", "Values of 100 kB", 2, shaped("", 10, 100_000)),
		sorting("reduces", "100 reduces", 100, sortRecords),
		smallAndLarge("comparator", numericOrder),
		counting("aggregate", "Aggregate", input{}, `< "$1"`, func(b *bench) contender {
			return b.streaming(2, "-mapper", `mawk '{for (i = 1; i <= NF; i++) print "LongValueSum:" $i "\t1"}'`, "-reducer", "aggregate")
		}),
		counting("combiner", "Combiner", input{}, `< "$1"`, func(b *bench) contender {
			return b.streaming(2, b.wordScripts("-combiner", b.path("wc_reduce.sh"))...)
		}),
		counting("gzip", "gzip input", input{compressor: "gzip"}, `gzip -dc "$1" |`, plainWordCount),
		counting("bzip2", "bzip2 input", input{compressor: "bzip2"}, `bzip2 -dc "$1" |`, plainWordCount),
		counting("files", "Files of 32 kB", input{files: largeCountBytes / (32 << 10)}, `cat "$1"/* |`, plainWordCount),
		counting("embedded", "Embedded mode", input{}, `< "$1"`, func(b *bench) contender {
			return contender{name: "jobtracker", run: func(in, out string) error {
				return b.execute(testbed.Command(b.cluster.Binary, streamingArgs(in, out, 2, b.wordScripts())...))
			}}
		}),
		{"breadth", "history", keptJobs},
	}
}

// smallAndLarge runs a race, which is given for the large input, on both.
func smallAndLarge(name string, describe func(*bench) race) workload {
	return workload{"breadth", name, func(b *bench) error {
		large := describe(b)
		small := large
		small.input.bytes, small.input.files, small.peers = smallBytes, large.input.files*smallBytes/large.input.bytes, slices.Clone(large.peers)
		small.peers[0].target = 0
		if err := small.run(b); err != nil {
			return err
		}
		return large.run(b)
	}}
}

func sorting(name, title string, reduces int, lines lines) workload {
	return smallAndLarge(name, func(b *bench) race {
		return race{
			title: title, input: input{lines: lines, bytes: largeSortBytes},
			ours: b.streaming(reduces, catAndCat...), peers: []contender{b.sortPeer(1, "")},
		}
	})
}

func plainWordCount(b *bench) contender { return b.streaming(2, b.wordScripts()...) }

func counting(name, title string, in input, reader string, ours func(*bench) contender) workload {
	in.lines, in.bytes = text, largeCountBytes
	return smallAndLarge(name, func(b *bench) race {
		return race{title: title, input: in, ours: ours(b), peers: []contender{b.shell("shell pipeline", 1, reader+" "+wordPipeline)}}
	})
}

func numericOrder(b *bench) race {
	score := func(line []byte) int {
		n, _ := strconv.Atoi(string(bytes.Split(line, []byte{'\t'})[1]))
		return n
	}
	return race{
		title: "KeyFieldBased comparator", input: input{lines: scores, bytes: largeSortBytes},
		order: func(a, b []byte) int { return cmp.Or(score(b)-score(a), byKey(a, b)) },
		ours: b.streaming(2, slices.Concat(catAndCat, []string{
			"-D", "stream.num.map.output.key.fields=2",
			"-D", "mapreduce.job.output.key.comparator.class=org.apache.hadoop.mapred.lib.KeyFieldBasedComparator",
			"-D", "mapreduce.partition.keycomparator.options=-k2,2nr -k1,1",
		})...),
		peers: []contender{b.sortPeer(1, fmt.Sprintf("-t '%c' -k2,2nr -k1,1", '\t'))},
	}
}
