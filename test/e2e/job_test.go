package e2e

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/jobtracker/jobtracker/internal/report"
)

func TestInterruptKillsTheJob(t *testing.T) {
	bothWays(t, func(u *user) {
		run := u.start(script("run --output out", `echo >> "$HERE/began"; sleep 100`)...)
		u.awaitLines("began", 1)
		run.signal(syscall.SIGINT)
		run.exits(130, `interrupted: killing job_`, `KILLED`)
		u.absent("out")
	})
}

func TestInterruptKillsTheJobWhileStdoutIsStuck(t *testing.T) {
	u := onShared(t)
	pager, stdout, err := os.Pipe()
	u.must(err)
	defer pager.Close()
	defer stdout.Close()
	run := &background{user: u, cmd: u.command(script("run --array 1-2", "[ {} = 1 ] || sleep 100; seq 500000")...)}
	run.cmd.Stdout, run.cmd.Stderr = stdout, &run.stderr
	u.must(run.cmd.Start())
	_, err = pager.Read(make([]byte, 1))
	u.must(err)
	run.awaitSaying("Running job")
	run.signal(syscall.SIGINT)
	u.exits(1, words("job wait", jobIn(run.stderr.String())), "KILLED")
	u.must(pager.Close())
	run.exits(130)
}

func TestInterruptedWaitLeavesTheJob(t *testing.T) {
	u := onShared(t)
	id := u.detach(script("--array 1-2", `[ {} = 1 ] || `+untilGo+"; echo {}")...)
	u.matches(id, `^job_\d{12}_\d{4}$`)
	wait := u.start("job", "wait", "--stdout", id)
	wait.awaitSaying(`(?m)^ 1/2 tasks$`)
	wait.signal(syscall.SIGINT)
	wait.exits(130, "runs on")
	u.write("go", "")
	u.equal(u.ok("job", "wait", "--stdout", id), "1\n2\n")
}

func TestKillAndFailAnAttempt(t *testing.T) {
	u := onShared(t)
	id := u.detach(script("--retries 1", `echo >> "$HERE/began"; sleep 100`)...)
	for number, verb := range []string{"kill-task", "fail-task", "-kill-task", "-fail-task"} {
		u.awaitLines("began", number+1)
		u.ok("job", verb, attemptOf(id, 0, number))
	}
	u.exits(1, words("job wait", id), "FAILED", "failed by admin")
	tasks := u.status(id).Maps
	u.equal(fmt.Sprint(tasks.KilledAttempts, tasks.FailedAttempts, tasks.Progress), "2 2 1")
	u.exits(1, words("job kill", id), "has already ended")
}

func TestLogsFromAnyNode(t *testing.T) {
	u := onShared(t)
	id := u.detach(script("--array 1-2 --keep-going", "echo early {} >&2; "+untilGo+"; echo late {} >&2; echo out {}; [ {} = 1 ]")...)
	first, second := attemptOf(id, 0, 0), attemptOf(id, 1, 0)
	u.await("both launches", func() bool { return u.status(id).Maps.Running == 2 })
	var followers []*background
	for _, server := range shared.Servers {
		followers = append(followers, u.start("job", "logs", "-f", first, "--server", server.Address))
	}
	whole, stdout := u.start("job", "logs", "-f", id), u.start("job", "logs", "-f", "--stdout", second)
	for _, follower := range followers {
		follower.awaitSaying("early 1")
	}
	u.equal(u.ok("job", "logs", first), "early 1\n")
	u.exits(1, words("job logs --stdout", first), "has not ended")
	u.write("go", "")
	for _, follower := range followers {
		follower.exits(0)
		u.equal(follower.stdout.String(), "early 1\nlate 1\n")
	}
	stdout.exits(0)
	u.equal(stdout.stdout.String(), "out 2\n")
	whole.exits(0)
	u.matches(whole.stdout.String(), first+" on tracker-. <==\nearly 1\nlate 1\n", second+" on tracker-. <==\nearly 2\nlate 2\n")
	u.matches(u.ok("job", "logs", "--failed", id), `^==> `+second+".*\nearly 2\nlate 2\n$")
	u.matches(u.ok("job", "logs", "--stdout", id), "<==\nout 1\n", "<==\nout 2\n")
	u.exits(1, words("job logs", attemptOf(id, 9, 0)))
}

// countWords runs a small streaming job into "counts", and returns its id.
func (u *user) countWords() string {
	u.Helper()
	u.write("text", "a b a\n")
	u.write("map.sh", "#!/bin/sh\necho mapping >&2; echo reporter:counter:Mine,Seen,5 >&2; tr ' ' '\\n'\n")
	return jobIn(u.exits(0, words("streaming -D mapreduce.job.maps=1 -input text -output counts -file map.sh -mapper map.sh -reducer", "uniq -c"),
		"\t\tMap output records=3\n", "\t\tSeen=5\n").Stderr)
}

func TestHadoopSpellings(t *testing.T) {
	u := onShared(t)
	done, live := u.countWords(), u.detach("sleep", "100")
	attempt := attemptOf(done, 0, 0)
	for _, c := range []struct{ form, want string }{
		{"-list", live},
		{"-list all", done + " +SUCCEEDED"},
		{"-status " + done, "State +SUCCEEDED\n(?s:.*)Maps +100%"},
		{"-counter " + done + " Mine Seen", "^5\n$"},
		{"-counter " + done + " org.apache.hadoop.mapreduce.TaskCounter MAP_OUTPUT_RECORDS", "^3\n$"},
		{"-counter " + done + " org.apache.hadoop.mapred.Task$Counter REDUCE_OUTPUT_RECORDS", "^2\n$"},
		{"-events " + done + " 1 2", `^1 .*\n2 .*\n$`},
		{"-history counts", "JOB_ENDED +SUCCEEDED"},
		{"-history all counts", attempt},
		{"-list-attempt-ids " + done + " MAP completed", "^" + attempt + "\n$"},
		{"-list-attempt-ids " + done + " reduce running", "^$"},
		{"-list-active-trackers", "^tracker-1\ntracker-2\n$"},
		{"-list-blacklisted-trackers", "^$"},
		{"-logs " + done, attempt + ".*<==\nmapping\n"},
		{"-logs " + done + " " + attempt, "^mapping\n"},
		{"-set-priority " + live + " VERY_HIGH", "VERY_HIGH"},
		{"-status " + live, "Priority +VERY_HIGH"},
		{"-kill " + live, "Killed job " + live},
		{"-config " + done + " job.xml", "^$"},
	} {
		u.matches(u.ok(words("job "+c.form)...), c.want)
	}
	if strings.Contains(u.ok("job", "-list"), done) {
		t.Error("-list shows an ended job")
	}
	u.write("job.xml", strings.ReplaceAll(u.read("job.xml"), u.path("counts"), u.path("again")))
	u.ok("job", "wait", jobIn(u.ok("job", "-submit", "job.xml")))
	u.equal(u.read("again/part-00000"), u.read("counts/part-00000"))
	u.exits(255, words("job -status job_1_1"), "no job")
	u.exits(1, words("job -status"), "usage: job -status JOB")
	u.exits(1, words("job -frobnicate"), "unknown option -frobnicate")
}

func TestJSONOnAllThatPrints(t *testing.T) {
	u := onShared(t)
	id, live := u.countWords(), u.detach(script("", "echo hello >&2; sleep 100")...)
	u.await("the task's log", func() bool { return u.ok("job", "logs", live) != "" })
	for _, command := range []string{
		"version", "cluster status", "cluster trackers", "queue list", "credentials show " + u.config,
		"init --dir new --servers 127.0.0.1:1", "run echo hi", "run --detach true", "streaming -input text -output copy",
		"job list", "job wait " + id, "job history " + id, "job attempts " + id, "job config " + id, "job counter " + id + " a b",
		"job export --dir saved " + id, "job retry " + jobIn(u.exits(0, words("run true")).Stderr),
		"job logs " + live, "job set-priority " + live + " low", "job kill " + live,
	} {
		stdout := u.ok(append([]string{"--json"}, words(command)...)...)
		if stdout == "" {
			t.Errorf("%s printed nothing", command)
		}
		for line := range strings.Lines(stdout) {
			decode[any](u, line)
		}
	}
	status := u.status(id)
	u.equal(fmt.Sprint(status.ID, status.State, status.Counters["Mine"]["Seen"]), id+"SUCCEEDED5")
	listed := decode[[]report.Job](u, u.ok("job", "list", "--json", "--search", id))
	u.equal(fmt.Sprint(len(listed), listed[0].State), "1SUCCEEDED")
	u.equal(u.ok("job", "list", "--json", "--search", "no such job"), "[]\n")
	u.equal(u.read("saved/"+id+".jsonl"), u.ok("job", "history", id, "--json"))
	u.matches(u.read("saved/"+id+".jsonl"), `^\{"index":0,"time":"[^"]+","type":"JOB_SUBMITTED","attempt":""`)
}

func TestCompletion(t *testing.T) {
	u := onShared(t)
	u.matches(u.ok("completion", "bash"), "__complete")
	u.matches(u.ok("__complete", "job", "st"), "^status\t")
	u.matches(u.ok("__complete", "run", "--keep"), "--keep-going")
	u.matches(u.ok("__complete", "run", "--priority", ""), "VERY_HIGH")
	id := u.detach("--name", "to complete", "true")
	u.await("the id", func() bool {
		return regexp.MustCompile(id + `\t\w+ to complete`).MatchString(u.ok("__complete", "job", "status", id))
	})
}
