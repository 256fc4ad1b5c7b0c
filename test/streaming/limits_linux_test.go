//go:build limits

package streaming

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/internal/jobconf"
	"github.com/jobtracker/jobtracker/test/must"
	"github.com/jobtracker/jobtracker/test/testbed"
	"github.com/jobtracker/jobtracker/tracker/logs"
)

const (
	// memoryCap is what the kernel lets each node map for writing, touched or not.
	memoryCap = 1280 << 20
	// A tracker of one slot may hold a record twice: as the program reads it, and as it prints it.
	recordResident = 700 << 20
	plainResident  = 200 << 20
)

// capped is a desk on a server and a tracker that run under memoryCap.
type capped struct {
	desk
	t       *testing.T
	cluster *testbed.Cluster
}

// underCap checks at the end that both nodes still run a job, and that the tracker never held more than resident bytes.
func underCap(t *testing.T, resident int) capped {
	cluster := testbed.ForTest(t, testbed.Options{Servers: 1, Trackers: 1, Slots: 1, TrackerSettings: "sort_memory: 64MiB"})
	tracker := cluster.Trackers[0]
	for _, node := range []*testbed.Node{cluster.Servers[0], tracker} {
		must.OK(t, unix.Prlimit(node.Process().PID(), unix.RLIMIT_DATA, &unix.Rlimit{Cur: memoryCap, Max: memoryCap}, nil))
	}
	c := capped{newDesk(t, cluster.Command, map[string]string{"in": "a\n"}), t, cluster}
	t.Cleanup(func() {
		must.OK(t, cluster.Crashed())
		c.wantOutput("a\t\n", "afterwards", "-input", "in", "-mapper", "cat")
		status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", tracker.Process().PID()))
		must.OK(t, err)
		kibibytes, err := strconv.Atoi(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindStringSubmatch(string(status))[1])
		must.OK(t, err)
		if t.Logf("the tracker held at most %d MiB", kibibytes>>10); kibibytes<<10 > resident {
			t.Errorf("that is over %d MiB", resident>>20)
		}
	})
	return c
}

func (c capped) shell(script string) { succeed(c, in(c.dir, exec.Command("sh", "-ec", script))) }

func TestARecordWithinTheLimit(t *testing.T) {
	c := underCap(t, recordResident)
	c.shell(`{ printf 'k\t'; head -c 268435456 /dev/zero | tr '\0' x; printf '\nl\t1\n'; } > big`)
	if result := c.run("out", "-input", "big", "-mapper", "cat", "-combiner", "cat", "-reducer", "cat"); result.Code != 0 {
		t.Fatal(result)
	}
	c.shell("cmp big out/part-00000")
}

func TestARecordPastTheLimit(t *testing.T) {
	c := underCap(t, recordResident)
	c.shell(`truncate -s 301M big; printf '\nshort\n' >> big`)
	c.wantFailure(1, []string{"-input", "big", "-mapper", "cat"}, "big: a line is longer than 300 MiB", `line\.maxlength`)
	c.wantOutput("short\t\n", "out", "-input", "big", "-D", "mapreduce.input.linerecordreader.line.maxlength=100")
	c.wantFailure(1, []string{"-input", "in", "-mapper", "cat /dev/zero"}, "in what the mapper printed, a line is longer than 300 MiB")
}

func TestTheLimitOfCounters(t *testing.T) {
	c := underCap(t, plainResident)
	write(t, c.dir, "m.awk", `BEGIN { for (i = 0; i < 200000; i++) printf "reporter:counter:g,c%d%0*d,1\n", i, i < 10 ? 5000 : 1, 0 > "/dev/stderr" }`)
	_, result := c.parts("out", "-input", "in", "-file", "m.awk", "-mapper", "awk -f m.awk", "-D", "mapred.map.tasks=1")
	says(t, result, fmt.Sprintf("Dropped counter updates=%d", 200_000-api.MaxCounters), fmt.Sprintf(`\tc10{%d}=1\n`, api.MaxCounterNameBytes-2))
}

func TestALogPastTheLimitKeepsItsHeadAndTail(t *testing.T) {
	c := underCap(t, plainResident)
	_, result := c.parts("out", "-input", "in", "-D", "mapred.map.tasks=1", "-mapper", `sh -c 'exec >&2; echo first; yes "a line of a talkative mapper" | head -c 1000000000; echo last'`)
	log := succeed(t, c.command("job", "logs", strings.Replace(jobName(result), "job", "attempt", 1)+"_m_000000_0"))
	text := log.Stdout + log.Stderr
	if extra := len(text) - logs.HeadBytes - logs.TailBytes; !strings.Contains(text, "first\n") || !strings.Contains(text, "last\n") || extra < 0 || extra > 1000 {
		t.Errorf("got %d bytes: %.100q ... %q", len(text), text, text[max(0, len(text)-100):])
	}
}

func TestTheLimitsOfTheEnvironment(t *testing.T) {
	c := underCap(t, plainResident)
	conf := func(count, valueBytes int) string {
		var text strings.Builder
		for i := range count {
			fmt.Fprintf(&text, `<property name="p%d" value="%s"/>`, i, strings.Repeat("x", valueBytes))
		}
		write(t, c.dir, "job.xml", "<configuration>"+text.String()+"</configuration>")
		return "job.xml"
	}
	most := jobconf.MaxVariableBytes - len("p0=")
	c.wantOutput(fmt.Sprint(most, "\t\n"), "out", "-input", "in", "-D", "mapred.map.tasks=1", "-conf", conf(7, most), "-mapper", "sh -c 'echo ${#p6}'")
	c.wantFailure(3, []string{"-input", "in", "-conf", conf(1, most+1)}, "the variable p0 .* the limit is 131071")
	c.wantFailure(3, []string{"-input", "in", "-conf", conf(8, most)}, "the limit is 1048576")
}

func TestTheLimitOfShippedBytes(t *testing.T) {
	c := underCap(t, plainResident)
	c.shell(fmt.Sprintf("head -c %d /dev/urandom > most; echo > one; cat most one > over", api.MaxShippedBytes))
	job := func(files string) []string {
		return []string{"-input", "in", "-D", "mapred.map.tasks=1", "-files", files, "-mapper", "cmp shipped " + filepath.Join(c.dir, "most")}
	}
	c.wantOutput("", "out", job("most#shipped")...)
	c.wantFailure(1, job("most#shipped,one"), "past 128 MiB of shipped files")
	c.wantOutput("134217729\t\n", "in-place", "-input", "in", "-D", "mapred.map.tasks=1", "-files", "file://"+c.dir+"/over", "-mapper", "sh -c 'wc -c < over'")
}

func TestTheLimitOfInputs(t *testing.T) {
	c := underCap(t, plainResident)
	const count = 10_000
	names := []string{"-input"}
	for i := range count {
		names = append(names, fmt.Sprint("f/", i))
		write(t, c.dir, names[i+1], "LongValueSum:files\t1\n")
	}
	c.wantOutput(fmt.Sprint("files\t", count, "\n"), "out", append(names, "-reducer", "aggregate")...)
	for range 2 {
		names = append(names, names[1:]...)
	}
	c.wantFailure(1, names, "the limit is 1048576; use a glob")
}

func TestTheLimitsOfTasks(t *testing.T) {
	c := underCap(t, 2*plainResident)
	c.shell(fmt.Sprintf("seq %d > lines", api.MaxSplits+1))
	c.wantFailure(1, []string{"-input", "lines", "-inputformat", "NLineInputFormat"}, "more than 1000000 maps")
	c.wantFailure(1, []string{"-input", "lines", "-D", "mapred.max.split.size=1"}, "more than 1000000 maps")
	c.wantFailure(3, []string{"-input", "in", "-numReduceTasks", "100001"}, "0 to 100000")
}

func TestAnArchiveIsLimitedToItsFolder(t *testing.T) {
	c := underCap(t, plainResident)
	c.shell("mkdir d; echo x > escaped; tar -C d -Pcf up.tar ../escaped; rm escaped")
	c.wantFailure(1, []string{"-input", "in", "-archives", "up.tar", "-mapper", "cat"}, `up\.tar.*leads out of the archive's folder`)
}
