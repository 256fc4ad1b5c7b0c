package report

import (
	"errors"
	"io"
	"iter"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
	"unicode"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/jobtracker/jobtracker/api"
)

func TestBrief(t *testing.T) {
	for want, failure := range map[string]*api.Failure{
		"b.txt: exit status 7: last words": {
			Cause: api.Cause_CAUSE_EXIT_STATUS, ExitStatus: 7, Input: "b.txt", StderrTail: []byte("first\nlast words\n"),
			Message: "the command `sh -c a; b` exited with status 7",
		},
		"signal SIGSEGV":                  {Cause: api.Cause_CAUSE_SIGNAL, Signal: "SIGSEGV"},
		"the command `a; b` was too slow": {Message: "the command `a; b` was too slow; raise the limit"},
		"the output exists":               {Message: "the output exists; remove it"},
	} {
		if got := Brief(failure); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestUsersTextStaysText(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOf(rapid.SampledFrom([]string{"a", "\x1b[2J", "\r", "\n", "\x9b", "\u009b", "\u202e", "\x00", "; ", "` "})).Draw(t, "text"), "")
		failure := &api.Failure{Message: text, Input: text, StderrTail: []byte(text)}
		status := &api.JobStatus{
			Name: text, User: text, Queue: text, Output: text, Waiting: text, Published: true,
			Failure:  &api.JobFailure{Reason: text, Tracker: text, Failure: failure},
			Counters: &api.Counters{User: []*api.UserCounter{{Group: text, Name: text}}},
		}
		var out strings.Builder
		out.WriteString(Summary(status) + ProgressLine(status) + EventLine(nil, &api.Event{Tracker: text, Result: &api.Result{Failure: failure}}))
		if err := errors.Join(WriteStatus(&out, status), WriteJobs(&out, listOf(status), false)); err != nil {
			t.Fatal(err)
		}
		if !utf8.ValidString(out.String()) || strings.ContainsFunc(out.String(), func(r rune) bool {
			return unicode.IsControl(r) && r != '\n' && r != '\t' || r == '\u202e'
		}) {
			t.Fatalf("a control character got through: %q", out.String())
		}
	})
}

func listOf(jobs ...*api.JobStatus) iter.Seq2[*api.JobStatus, error] {
	return func(yield func(*api.JobStatus, error) bool) {
		for i := 0; i < len(jobs) && yield(jobs[i], nil); i++ {
		}
	}
}

func TestAListIsOneJSONArrayOnOneLine(t *testing.T) {
	jobs := []*api.JobStatus{{Name: "a\n"}, {Name: "<b>"}, {Name: "c"}}
	for count := range len(jobs) + 1 {
		var got, want strings.Builder
		err := errors.Join(WriteJobs(&got, listOf(jobs[:count]...), true), NewEncoder(&want).Encode(convert(jobs[:count], JobOf)))
		if err != nil || got.String() != want.String() {
			t.Errorf("got %q, %v; want %q", got.String(), err, want.String())
		}
	}
}

func TestColumnsAlignPastEmptyCells(t *testing.T) {
	var out strings.Builder
	table := NewTable(&out, "A", "B")
	table.Row("long", "")
	table.Row("é", "b")
	if err := table.Flush(); err != nil || out.String() != "A     B\nlong\né     b\n" {
		t.Errorf("got %q, %v", out.String(), err)
	}
}

func TestTimeLeftCountsOnlyTheProgressSeen(t *testing.T) {
	start := time.Now()
	p := &Progress{width: 80, baseTime: start, baseDone: 0.5, status: &api.JobStatus{
		Array: true, Maps: &api.TaskCounts{Total: 8, Succeeded: 6, Progress: 0.75},
	}}
	if got, want := p.bar(start.Add(time.Minute)), "[==================      ]  75%  6/8 tasks, 1m0s left"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAFailedWriteKeepsTheOldFile(t *testing.T) {
	dir := t.TempDir()
	path, broken := filepath.Join(dir, "file"), errors.New("broken")
	write := func(text string, fault error) error {
		return WriteWhole(path, func(w io.Writer) error {
			_, err := io.WriteString(w, text)
			return errors.Join(err, fault)
		})
	}
	if first, second := write("old", nil), write("new", broken); first != nil || !errors.Is(second, broken) {
		t.Fatalf("the writes gave %v and %v", first, second)
	}
	text, _ := os.ReadFile(path)
	if entries, _ := os.ReadDir(dir); string(text) != "old" || len(entries) != 1 {
		t.Errorf("the file holds %q, in a folder of %v", text, entries)
	}
}
