package main

import (
	"fmt"
	"os"
	"os/exec"
	"time"
)

const (
	gnuSort      = "sort -S 2G --parallel=2"
	wordPipeline = "./wc_map.sh | " + gnuSort + ` | ./wc_reduce.sh > "$2"`
)

var catAndCat = []string{"-mapper", "cat", "-reducer", "cat"}

func headline() []workload {
	return []workload{
		{"headline", "wordcount", wordCount},
		{"headline", "sort", sortLines},
		{"headline", "go-wordcount", goWordCount},
		{"headline", "tiny", tinyJob},
		{"headline", "true", trueTasks},
		{"headline", "idle", idleMemory},
	}
}

func (b *bench) wordScripts(more ...string) []string {
	return append([]string{"-mapper", b.path("wc_map.sh"), "-reducer", b.path("wc_reduce.sh")}, more...)
}

func (b *bench) sparkWordCount(target float64, warmUps int) contender {
	return b.spark.job("Spark, same scripts", target, warmUps, "pipe", b.path("wc_map.sh"), b.path("wc_reduce.sh"), "2")
}

func wordCount(b *bench) error {
	return race{
		title: "Streaming word count", input: input{lines: text, bytes: 128 * megabyte},
		ours:  b.streaming(2, b.wordScripts()...),
		peers: []contender{b.sparkWordCount(4, 1), b.shell("shell pipeline", 2, `< "$1" `+wordPipeline)},
	}.run(b)
}

func sortLines(b *bench) error {
	return race{
		title: "Sort", input: input{lines: sortRecords, bytes: 512 * megabyte},
		ours:  b.streaming(4, catAndCat...),
		peers: []contender{b.spark.job("Spark, piped", 5, 1, "pipe", "cat", "cat", "4"), b.sortPeer(2, "")},
	}.run(b)
}

func (b *bench) sortPeer(target float64, keys string) contender {
	return b.shell("GNU sort", target, gnuSort+" "+keys+` "$1" > "$2"`)
}

func goWordCount(b *bench) error {
	program := b.path("wordcount")
	build := exec.Command("go", "build", "-o", program, "github.com/jobtracker/jobtracker/client/mapred/examples/wordcount")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if err := b.execute(build); err != nil {
		return err
	}
	return race{
		title: "Word count in Go", input: input{lines: text, bytes: 128 * megabyte}, order: anyOrder,
		ours: contender{name: "jobtracker", run: func(in, out string) error {
			cmd := exec.Command(program, in, out)
			cmd.Env = b.cluster.Command().Env
			return b.execute(cmd)
		}},
		peers: []contender{
			b.spark.job("Spark DataFrame", 2, 2, "words"),
			b.shell("awk's hash table", 0, `mawk '{for (i = 1; i <= NF; i++) n[$i]++} END {for (w in n) print w "\t" n[w]}' "$1" > "$2"`),
		},
	}.run(b)
}

func tinyJob(b *bench) error {
	return race{
		title: "Tiny word count", input: input{lines: text, bytes: 2 << 10}, short: true,
		ours:  b.streaming(2, b.wordScripts()...),
		peers: []contender{b.sparkWordCount(3, 10), b.shell("shell pipeline", 0, `< "$1" `+wordPipeline)},
	}.run(b)
}

func trueTasks(b *bench) error {
	tasks := fmt.Sprint(max(5000/b.shrink, 1))
	return race{
		title: tasks + " tasks of `true`",
		ours:  b.command("run", "--quiet", "--array", "1-"+tasks, "--", "true"),
		peers: []contender{b.spark.job("Spark", 5, 1, "true", tasks), b.shell("`xargs -P2`", 0.6, "seq "+tasks+" | xargs -P2 -n1 true")},
	}.run(b)
}

// idleMemory takes the most that any server holds, over ten seconds after the cluster has run a job.
func idleMemory(b *bench) error {
	if err := b.command("run", "--quiet", "--", "true").run("", ""); err != nil {
		return err
	}
	peak, err := watch(b.cluster.Servers, func() error {
		time.Sleep(10 * time.Second / time.Duration(b.shrink))
		return b.ctx.Err()
	})
	if err == nil {
		memoryRow("Idle server, resident", peak.resident, 40*megabyte).print()
	}
	return err
}
