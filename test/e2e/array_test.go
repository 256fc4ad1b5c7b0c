package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jobtracker/jobtracker/test/testbed"
)

func TestRangesAndOneCommand(t *testing.T) {
	bothWays(t, func(u *user) {
		u.equal(u.ok(words("run -k --array 08-12:2,-1 -- echo <{}>")...), "<08>\n<10>\n<12>\n<-1>\n")
		u.equal(u.ok("run", "echo", "--array", "once"), "--array once\n")
	})
}

func TestEmbeddedSaysSoAndLeavesNothing(t *testing.T) {
	t.Parallel()
	u := newUser(t, nil)
	u.env = []string{"TMPDIR=" + u.dir}
	u.exits(0, words("run true"), "embedded server and tracker")
	u.equal(u.list("."), "")
	u.exits(1, words("run --detach true"), "a detached job needs a cluster")
	u.exits(1, words("run --output out --slots 9999 true"), "asks for 9999 slots.*no other can join")
	u.absent("out")
	u.exits(1, words("job list"), "no cluster is configured")
}

func TestTheStderrOfSuccessfulTasksIsWithinReach(t *testing.T) {
	t.Parallel()
	u := newUser(t, nil)
	quiet := u.exits(0, script("run -q --array 1-3", `echo a{} >&2; echo reporter:status:x >&2; sleep 0.01; printf b{} >&2; echo out`))
	u.matches(quiet.Stderr, `^jobtracker: .*\n(a\d\nb\d\n){3}$`, "a1\nb1\n", "a2\nb2\n", "a3\nb3\n")
	u.equal(quiet.Stdout, "out\nout\nout\n")
	u.write("in", "a\n")
	u.exits(0, words("streaming -input in -output out -mapper", "sh -c 'cat; echo mapped >&2'", "-reducer", "sh -c 'cat; echo reduced >&2'"),
		"\nmapped\n", "\nreduced\n")
	u.matches(u.openTerminal(script("run", `printf 'x\033y' >&2`)...).screen(0), "\nx␛y\n")

	u = newUser(t, shared)
	said := u.exits(0, script("run", "echo warning >&2"), "jobtracker job logs job_").Stderr
	u.matches(u.ok("job", "logs", jobIn(said)), "\nwarning\n")
	u.matches(u.exits(0, words("run true")).Stderr, `1/1 tasks\n$`)
}

func TestAnItemStaysOneArgument(t *testing.T) {
	u := onShared(t)
	items := []string{"two words", "$(touch pwned)", "it's", "*", "{}", " padded ", "line\nbreak", "\xff\xfe", "-n"}
	cmd := u.command(words("run -k -0 --items - --workdir . -- sh -c", `printf '%s|%s|%s\0' $# "$1" "$JOBTRACKER_ITEM"`, "sh", "{}")...)
	cmd.Stdin = strings.NewReader(strings.Join(items, "\x00"))
	want := ""
	for _, item := range items {
		want += fmt.Sprintf("1|%s|%s\x00", item, item)
	}
	u.equal(testbed.Run(cmd).Stdout, want)
	u.absent("pwned")

	u.write("items", "plain\na; touch pwned\n")
	u.exits(1, script("run --items items --workdir .", "echo {}"), `"a; touch pwned" into a shell script.*JOBTRACKER_ITEM`)
	u.absent("pwned")
}

func TestAnotherPlaceholderLeavesBracesAlone(t *testing.T) {
	u := onShared(t)
	u.write("data", "found\n")
	u.equal(u.ok(words(`run -k --array 1-2 -I @@ echo {"n":@@,"rest":{}}`)...), `{"n":1,"rest":{}}`+"\n"+`{"n":2,"rest":{}}`+"\n")
	find := words("--workdir . find . -name data -exec cat {} +")
	u.exits(1, words("run", find...), "has {}, but there are no items.*-I @@")
	u.equal(u.ok(words("run -I @@", find...)...), "found\n")
	u.exits(1, words("run -I @@ echo @@"), "has @@, but there are no items")
	u.write("items", "a; b\n")
	u.exits(1, script("run --items items -I @@", "echo @@"), "@@ would put the item")
	u.equal(u.ok(script("run --items items -I @@", "echo {}")...), "{}\n")
}

func TestFolderAndEnvironmentOfATask(t *testing.T) {
	bothWays(t, func(u *user) {
		u.write("data", "shipped\n")
		u.write("show.sh", "#!/bin/sh\ncat - renamed pack/data; ls; echo $A $JOBTRACKER_INDEX $JOBTRACKER_ITEM; touch litter\n")
		u.must(exec.Command("tar", "-C", u.dir, "-czf", u.path("pack.tgz"), "data").Run())
		want := ""
		for index, item := range []int{7, 8, 9} {
			want += fmt.Sprintf("shipped\nshipped\npack\nrenamed\nshow.sh\nb=c %d %d\n", index, item)
		}
		u.equal(u.ok(words("run -k -j 1 --array 7-9 --file data#renamed --archive pack.tgz#pack --env A=b=c ./show.sh")...), want)
		u.equal(u.ok(words("run --workdir . cat data")...), "shipped\n")
		u.equal(u.ok(words("run --file . cat", filepath.Base(u.dir)+"/data")...), "shipped\n")
		u.exits(1, words("run cat data"), "--workdir . runs them in this one")
	})
}

// The sizes lie on both sides of what a result can carry.
func TestStdoutIsWholeAndUnmixed(t *testing.T) {
	bothWays(t, func(u *user) {
		sizes := []int{0, 1, 8191, 8192, 8193, 70000, 3000001}
		var items, want strings.Builder
		for i, size := range sizes {
			fmt.Fprintf(&items, "%d:%d\n", i, size)
			want.WriteString(strings.Repeat(fmt.Sprint(i), size))
		}
		u.write("items", items.String())
		const print = `head -c ${JOBTRACKER_ITEM#*:} /dev/zero | tr '\0' ${JOBTRACKER_ITEM%:*}`
		u.equal(u.ok(script("run -k --items items", print)...), want.String())
		unordered := u.ok(script("run --items items", print)...)
		for i, size := range sizes {
			unordered = strings.Replace(unordered, strings.Repeat(fmt.Sprint(i), size), "", 1)
		}
		u.equal(unordered, "")
	})
}

func TestADetachedArraysStdoutComesInOrder(t *testing.T) {
	u := onShared(t)
	u.exits(1, words("run --detach --keep-order true"), "give --keep-order to `jobtracker job wait`")
	id := u.detach(script("--array 1-2", `[ {} = 2 ] || `+untilGo+"; echo {}")...)
	u.await("the second task", func() bool { return u.status(id).Maps.Succeeded == 1 })
	u.write("go", "")
	u.equal(u.ok("job", "wait", "--stdout", id), "2\n1\n")
	u.equal(u.ok("job", "wait", "--keep-order", id), "1\n2\n")
	id = u.detach(words("--output out echo a")...)
	u.exits(0, words("job wait --stdout", id), "its output is "+u.path("out"))
	u.exits(0, words("job logs --stdout", id), "its output is "+u.path("out"))
	u.exits(0, words("job config", id), "an array has no properties; --json")
}

func TestOutputHasOneFileATask(t *testing.T) {
	bothWays(t, func(u *user) {
		u.equal(u.ok(words("run --array 5-7 --output out echo {}")...), "")
		u.equal(u.list("out"), "_SUCCESS part-00000 part-00001 part-00002")
		u.equal(u.read("out/part-00002"), "7\n")
		u.exits(4, words("run --output out true"), "out already exists")
		u.exits(1, words("run --array 1-3 --output failed test {} -ne 2"))
		u.absent("failed")
	})
}

func TestMaxParallel(t *testing.T) {
	u := onShared(t)
	u.ok(script("run --array 1-12 --max-parallel 2", `echo + >> "$HERE/log"; sleep 0.03; echo - >> "$HERE/log"`)...)
	running := 0
	for _, mark := range strings.Fields(u.read("log")) {
		if running += map[string]int{"+": 1, "-": -1}[mark]; running > 2 {
			t.Fatalf("more than two ran at once: %q", u.read("log"))
		}
	}
	u.equal(fmt.Sprint(strings.Count(u.read("log"), "+")), "12")
}

func TestRetriesAndTimeout(t *testing.T) {
	u := onShared(t)
	u.exits(1, script("run", `echo ran >> "$HERE/once"; false`))
	u.equal(u.read("once"), "ran\n")
	const thirdTimeLucky = `echo ran >> "$HERE/runs"; echo try; [ $(wc -l < "$HERE/runs") -eq 3 ]`
	u.equal(u.ok(script("run --retries 2", thirdTimeLucky)...), "try\n")
	u.exits(1, script("run --retries 1", thirdTimeLucky), "failed 2 times")
	u.exits(1, words("run --timeout 100ms sleep 100"), "time-out of 100ms")
}

func TestAFailureExplainsItself(t *testing.T) {
	bothWays(t, func(u *user) {
		u.exits(1, script("run -q --array 40-42", `[ {} != 41 ] || { echo partial; seq 10000 >&2; exit 7; }`),
			`exited with status 7`, `input: +41\n`, `tracker: (tracker-\d|embedded)\n`, `\| 10000\n`, `\| partial\n`)
		u.exits(1, script("run", `seq 50000; false`), `stdout:\n(?s:.*)\| 50000\n`)
		u.exits(1, script("run", `kill -SEGV $$`), "SIGSEGV")
		u.exits(1, words("run no-such-program"), "no-such-program is neither a shipped file nor on the tracker's PATH")
	})
}

func TestKeepGoingThenRetryFailed(t *testing.T) {
	u := onShared(t)
	const fragile = "#!/bin/sh\necho $1 >> \"$HERE/runs\"; case $1 in %s) echo \"no $1\" >&2; exit 3; esac; echo did $1\n"
	u.write("work.sh", fmt.Sprintf(fragile, "b|d"))
	u.write("items", "a\nb\nc\nd\ne\n")
	first := u.exits(1, words("run --items items --keep-going --output out --env HERE ./work.sh {}"),
		"3/5 tasks, 2 failed", "  b: exit status 3: no b\n", "  d: exit status 3: no d\n", "job retry --failed job_")
	u.equal(u.list("out"), "part-00000 part-00002 part-00004")

	u.write("mended", "a\nB\nc\nD\ne\n")
	u.exits(1, words("job retry --failed --items mended", jobIn(first.Stderr)), "--items is not the list that it ran")
	task := "task" + strings.TrimPrefix(jobIn(first.Stderr), "job") + "_m_000003"
	u.matches(u.ok("job", "logs", task), `^==> \S+_m_000003_0 on \S+ <==\nno d\n$`)
	u.exits(1, words("job logs", task+"_0"), "not a task id")

	u.must(os.Remove(u.path("runs")))
	u.write("work.sh", fmt.Sprintf(fragile, "d"))
	second := u.exits(1, words("job retry --failed --items items --file work.sh", jobIn(first.Stderr)), "1/2 tasks, 1 failed")
	u.write("work.sh", fmt.Sprintf(fragile, "none"))
	third := u.exits(0, words("job retry --failed --file work.sh", jobIn(second.Stderr)))
	u.equal(sortedLines(u.read("runs")), "b\nd\nd\n")
	u.equal(u.list("out"), "_SUCCESS part-00000 part-00001 part-00002 part-00003 part-00004")
	u.equal(u.read("out/part-00000")+u.read("out/part-00001")+u.read("out/part-00003"), "did a\ndid b\ndid d\n")
	u.exits(1, words("job retry --failed", jobIn(third.Stderr)), "none of its tasks failed")
}

func TestRetryRunsWhatAFailureStopped(t *testing.T) {
	u := onShared(t)
	first := u.exits(1, script("run -j 1 --array 1-5", `[ {} != 3 -o -e "$HERE/go" ] && echo {}`), "The failure stopped")
	u.write("go", "")
	u.equal(sortedLines(first.Stdout+u.ok("job", "retry", "--failed", jobIn(first.Stderr))), "1\n2\n3\n4\n5\n")
}

func TestAMillionItems(t *testing.T) {
	u := onShared(t)
	u.write("items", strings.Repeat("x\n", 1_000_000))
	for _, source := range []string{"--array 1-1000000", "--items items"} {
		id := u.detach(words(source + " -j 1 sleep 100")...)
		u.await("the first task", func() bool { return u.status(id).Maps.Running == 1 })
		u.equal(fmt.Sprint(u.status(id).Maps.Pending), "999999")
		u.ok("job", "kill", id)
		u.exits(1, words("job wait", id), "KILLED.* 0/1000000 tasks")
	}
}

func TestAClosedStdoutKillsTheJob(t *testing.T) {
	u := onShared(t)
	reader, writer, err := os.Pipe()
	u.must(err)
	u.must(reader.Close())
	defer writer.Close()
	var stderr strings.Builder
	cmd := u.command(words("run -j 1 --array 1-1000000 echo {}")...)
	cmd.Stdout, cmd.Stderr = writer, &stderr
	if cmd.Run() == nil {
		t.Fatal("the command succeeded")
	}
	u.equal(u.status(jobIn(stderr.String())).State, "KILLED")
}
