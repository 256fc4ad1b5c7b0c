package attempt

import (
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/jobtracker/jobtracker/api"
)

func arraySpec(array *api.Array, command ...string) *api.JobSpec {
	array.Command = command
	return &api.JobSpec{Work: &api.JobSpec_Array{Array: array}}
}

func (b *bench) item(spec *api.JobSpec, task int) *api.Result {
	return b.attempt(b.t.Context(), jobOf(spec), api.TaskKind_MAP, task, nil)
}

func TestAnItemStaysOneArgument(t *testing.T) {
	b := newBench(t)
	var items []string
	for i := range 2*itemsPerMark + 1 {
		items = append(items, fmt.Sprintf("%d $HOME; '{}' *\n\xff", i))
	}
	text := strings.Join(items, "\x00") + "\x00"
	b.chunks = map[string][]byte{"1": []byte(text[:100]), "2": []byte(text[100:])}
	spec := arraySpec(&api.Array{Items: &api.Blob{Chunks: [][]byte{{'1'}, {'2'}}}, WorkingDir: b.dir},
		"sh", "-c", `printf '%s|' "$1" "$JOBTRACKER_ITEM" "$JOBTRACKER_INDEX" "$PWD" "$LC_ALL"`, "sh", "<{}{}>")
	spec.Env = []string{"LC_ALL=POSIX"}
	for _, task := range []int{0, itemsPerMark - 1, itemsPerMark, len(items) - 1} {
		want := fmt.Sprintf("<%[1]s%[1]s>|%[1]s|%d|%s|POSIX|", items[task], task, b.dir)
		if result := b.item(spec, task); string(result.Stdout) != want {
			t.Errorf("got %v, want %q", result, want)
		}
	}
	if b.workDirs > 0 || b.logs[0].Len()+b.logs[1].Len() > 0 {
		t.Error("a folder or a log was made for nothing")
	}
	if result := b.item(spec, len(items)); result.Outcome != api.Outcome_OUTCOME_FATAL {
		t.Errorf("past the last item: %v", result)
	}
}

func TestNumberedItems(t *testing.T) {
	ranges := []*api.NumberRange{{First: 8, Step: 2, Count: 2, Width: 3}, {First: 0, Step: -5, Count: 2}}
	for task, want := range []string{"008", "010", "0", "-5"} {
		if got := numberedItem(ranges, uint32(task)); got != want {
			t.Errorf("item %d is %q, want %q", task, got, want)
		}
	}
}

func TestStdoutIsInlineOnlyWhenShort(t *testing.T) {
	for _, size := range []int{0, api.MaxInlineStdout, api.MaxInlineStdout + 1, 1 << 20} {
		b := newBench(t)
		result := b.item(arraySpec(&api.Array{}, "sh", "-c", fmt.Sprintf("yes | head -c %d", size)), 0)
		kept, other := string(result.Stdout), b.logs[api.LogStream_STDOUT].String()
		if size > api.MaxInlineStdout {
			kept, other = other, kept
		}
		if kept != strings.Repeat("y\n", size)[:size] || other != "" || result.StdoutBytes != uint64(size) {
			t.Errorf("of %d bytes, %d were counted, %d kept and %d misplaced", size, result.StdoutBytes, len(kept), len(other))
		}
	}
}

func TestAnOutputFolderGetsTheVeryBytes(t *testing.T) {
	b := newBench(t)
	spec := arraySpec(&api.Array{Count: 2, Ranges: []*api.NumberRange{{First: 1, Step: 1, Count: 2}}}, "printf", `{}\r\n{}`)
	spec.Output = filepath.Join(b.dir, "out")
	if got, _ := b.output(jobOf(spec)); got != "1\r\n12\r\n2" {
		t.Errorf("got %q", got)
	}
}

func TestTheRunTimeOutStopsAChattyCommand(t *testing.T) {
	spec := arraySpec(&api.Array{}, "sh", "-c", "while :; do echo busy >&2; sleep 0.01; done")
	spec.Map = &api.TaskPolicy{RunTimeoutMs: 50}
	if result := newBench(t).item(spec, 0); result.Outcome != api.Outcome_OUTCOME_FAILED || result.Failure.Cause != api.Cause_CAUSE_TIMEOUT {
		t.Errorf("got %v", result)
	}
}

func TestATaskEndsWithItsCommand(t *testing.T) {
	if result := newBench(t).item(arraySpec(&api.Array{}, "sh", "-c", "sleep 300 & echo done"), 0); !succeeded(result) || string(result.Stdout) != "done\n" {
		t.Errorf("got %v", result)
	}
}

func BenchmarkTrue(b *testing.B) {
	bench := newBench(b)
	job := jobOf(arraySpec(&api.Array{WorkingDir: bench.dir}, "true"))
	b.ReportAllocs()
	for b.Loop() {
		if result := job.Run(b.Context(), bench, &api.Assignment{}, bench.progress); !succeeded(result) {
			b.Fatal(result)
		}
	}
}

// fullDisk is a bench whose logs cannot be written.
type fullDisk struct{ *bench }

func (d fullDisk) Log(api.LogStream) io.Writer { return d }
func (fullDisk) Write([]byte) (int, error)     { return 0, syscall.ENOSPC }

func TestACommandThatHasRunIsNotRepeatedForAFullDisk(t *testing.T) {
	job := jobOf(arraySpec(&api.Array{}, "head", "-c", "100000", "/dev/zero"))
	result := job.Run(t.Context(), fullDisk{newBench(t)}, &api.Assignment{Attempt: &api.AttemptID{Job: 1}}, &Progress{})
	if result.Outcome != api.Outcome_OUTCOME_FAILED || !strings.Contains(result.Failure.Message, "no space left") {
		t.Errorf("got %v, want a failure that counts against the item", result)
	}
}
