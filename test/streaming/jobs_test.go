package streaming

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/jobtracker/jobtracker/test/must"
	"github.com/jobtracker/jobtracker/test/testbed"
)

// desk is a user's folder, from which jobs are run.
type desk struct {
	must.T
	dir     string
	command commander
}

func newDesk(t *testing.T, command commander, files map[string]string) desk {
	d := desk{t, t.TempDir(), command}
	for name, content := range files {
		write(t, d.dir, name, content)
	}
	return d
}

func (d desk) run(output string, args ...string) testbed.Result {
	return testbed.Run(in(d.dir, d.command(slices.Concat([]string{"streaming", "-output", output}, args)...)))
}

// parts runs a job that must succeed.
func (d desk) parts(output string, args ...string) (map[string]string, testbed.Result) {
	d.Helper()
	result := d.run(output, args...).OK(d)
	return readParts(d, filepath.Join(d.dir, output)), result
}

func (d desk) wantOutput(want, output string, args ...string) testbed.Result {
	d.Helper()
	parts, result := d.parts(output, args...)
	if len(parts) != 1 || parts["part-00000"] != want {
		d.Fatalf("%q: got %.300q, want %.300q", args, parts, want)
	}
	return result
}

// wantFailure runs a job that must fail, say why, and leave nothing behind.
func (d desk) wantFailure(code int, args []string, patterns ...string) {
	d.Helper()
	before, _ := filepath.Glob(filepath.Join(d.dir, "*"))
	result := d.run("failed", args...)
	says(d, result, patterns...)
	if after, _ := filepath.Glob(filepath.Join(d.dir, "*")); result.Code != code || !slices.Equal(after, before) {
		d.Fatalf("want exit status %d and only %q; got %q and %.2000v", code, before, after, result)
	}
}

func jobName(result testbed.Result) string {
	return regexp.MustCompile(`job_\d+_\d+`).FindString(result.Stderr)
}

func testExitCodes(t *testing.T, command commander) {
	d := newDesk(t, command, map[string]string{"in": "a\n"})
	d.wantFailure(1, []string{"-mapper", "cat"}, "-input is required")
	d.wantFailure(2, []string{"-input", "in", "-file", "gone.py"}, `gone\.py`)
	d.wantFailure(3, []string{"-input", "in", "-io", "typedbytes"}, "typedbytes")
	d.wantFailure(5, []string{"-input", "in,gone"}, "gone does not exist")
	write(t, d.dir, "failed/kept", "")
	d.wantFailure(4, []string{"-input", "in"}, "already exists")
}

func testAFailureExplainsItself(t *testing.T, command commander) {
	d := newDesk(t, command, map[string]string{"in/good": "a\n", "in/bad": "b\n", "m.sh": "#!/bin/sh\ngrep a && exit\necho 'no column \033[2J' >&2\nkill -SEGV $$\n"})
	d.wantFailure(1, []string{"-input", "in", "-file", "m.sh", "-mapper", "m.sh", "-D", "mapred.map.tasks=1"},
		"cause: +the mapper `m.sh` was ended by the signal SIGSEGV", `input: +\S+/in/bad\n`, `tracker: \S+`, `\| no column [^\x1b]+2J`)
	d.wantFailure(1, []string{"-input", "in", "-reducer", "sh -c 'exit 9'"}, "the reducer `sh -c 'exit 9'` exited with status 9", "partition 0 of 1")
}

func testHistoryExport(t *testing.T, command commander) {
	d := newDesk(t, command, map[string]string{"in": "a\n"})
	for mapper, state := range map[string]string{"cat": "SUCCEEDED", "false": "FAILED"} {
		result := d.run(mapper, "-input", "in", "-mapper", mapper, "-D", "hadoop.job.history.location=history/"+mapper, "-D", "mapred.jobtracker.restart.recover=true")
		says(t, result, "recovery is always on")
		text, err := os.ReadFile(filepath.Join(d.dir, "history", mapper, jobName(result)+".jsonl"))
		must.OK(t, err)
		var events []struct{ Type, State string }
		must.OK(t, json.Unmarshal([]byte("["+strings.ReplaceAll(strings.TrimSpace(string(text)), "\n", ",")+"]"), &events))
		if events[0].Type != "JOB_SUBMITTED" || events[len(events)-1].State != state {
			t.Errorf("the history of a job that %s:\n%s", state, text)
		}
	}
}

func testEachCodecReadsWhatItWrote(t *testing.T, command commander) {
	d := newDesk(t, command, map[string]string{"in": "b\t2\na\t1\n"})
	for codec, suffix := range map[string]string{"DefaultCodec": ".deflate", "GzipCodec": ".gz", "BZip2Codec": ".bz2", "ZStandardCodec": ".zst"} {
		parts, _ := d.parts(codec, "-input", "in", "-numReduceTasks", "3", "-D", "mapreduce.output.fileoutputformat.compress=true",
			"-D", "mapreduce.output.fileoutputformat.compress.codec=org.apache.hadoop.io.compress."+codec)
		if len(parts) != 3 || parts["part-00002"+suffix] == "" {
			t.Errorf("%s wrote %q", codec, parts)
		}
		d.wantOutput("a\t1\nb\t2\n", codec+"-plain", "-input", codec)
	}
}

func testFoldersAreShipped(t *testing.T, command commander) {
	d := newDesk(t, command, map[string]string{"in": "", "lib/sub/m.sh": "#!/bin/sh\ncat $1\n", "lib/words": "shipped\n"})
	d.wantOutput("shipped\t\n", "whole", "-input", "in", "-files", "lib#l", "-mapper", "l/sub/m.sh l/words")
	d.wantOutput("shipped\t\n", "contents", "-input", "in", "-file", "lib", "-mapper", "sub/m.sh words")
}

func testFilesAsPeopleSaveThem(t *testing.T, command commander) {
	const clean = "b\t1\né\t2\na\t3\n"
	for name, saved := range map[string]string{
		"CRLF": strings.ReplaceAll(clean, "\n", "\r\n"), "CR": strings.ReplaceAll(clean, "\n", "\r"), "BOM": "\uFEFF" + clean, "unended": strings.TrimSpace(clean),
	} {
		for _, format := range []string{"TextInputFormat", "KeyValueTextInputFormat"} {
			d := newDesk(t, command, map[string]string{name: saved})
			d.wantOutput("a\t3\nb\t1\né\t2\n", "out", "-input", name, "-inputformat", format, "-mapper", "cat", "-D", fmt.Sprint("mapred.map.tasks=", len(saved)))
		}
	}
}
