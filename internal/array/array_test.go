package array

import (
	"fmt"
	"iter"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"github.com/jobtracker/jobtracker/api"
)

func TestParseRanges(t *testing.T) {
	for text, want := range map[string]string{
		"7":            "7",
		"0-2":          "0 1 2",
		"0-25:10":      "0 10 20",
		"08-10":        "08 09 10",
		"-2-0":         "-2 -1 0",
		"-5--3:2":      "-5 -3",
		" 1 - 2 , 9 ":  "1 2 9",
		"":             "bad range",
		"1,":           "bad range",
		"1..3":         "bad range",
		"1-3:0":        "bad range",
		"1-10%2":       "bad range",
		"3-1":          "ends before",
		"1-10000001":   "at most 10000000",
		"1-10000000,0": "at most 10000000",
	} {
		ranges, count, err := ParseRanges(text)
		var items []string
		for _, r := range ranges {
			for i := range int64(r.Count) {
				items = append(items, fmt.Sprintf("%0*d", r.Width, r.First+i*r.Step))
			}
		}
		if got := strings.Join(items, " "); got != want && !strings.Contains(fmt.Sprint(err), want) || int(count) != len(items) {
			t.Errorf("%q gave %d items %q, %v; want %q", text, count, got, err, want)
		}
	}
}

func FuzzParseRanges(f *testing.F) {
	f.Add("1-5,007-90:10")
	f.Add("-99999999999999999-999999999999999999:999999999999999999")
	f.Fuzz(func(t *testing.T, text string) {
		ranges, count, _ := ParseRanges(text)
		sum := uint64(0)
		for _, r := range ranges {
			if sum += uint64(r.Count); r.Count == 0 || r.Step <= 0 || r.First+int64(r.Count-1)*r.Step < r.First {
				t.Fatalf("%q gave the range %v", text, r)
			}
		}
		if sum != uint64(count) || count > api.MaxTasks {
			t.Fatalf("%q gave a count of %d for %d items", text, count, sum)
		}
	})
}

func TestAListReadsTheSameHoweverItWasSaved(t *testing.T) {
	const clean = "é one\n two \n"
	utf16 := func(order unicode.Endianness) string {
		text, _ := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(clean)
		return text
	}
	for _, saved := range []string{
		clean, strings.TrimSuffix(clean, "\n"), "\uFEFF" + clean, "\n \t\n" + clean + "\n\n",
		strings.ReplaceAll(clean, "\n", "\r\n"), strings.ReplaceAll(clean, "\n", "\r"),
		utf16(unicode.LittleEndian), utf16(unicode.BigEndian),
	} {
		if items, err := ReadLines(iotest.OneByteReader(strings.NewReader(saved))); string(items) != "é one\x00 two \x00" || err != nil {
			t.Errorf("%q gave %q, %v", saved, items, err)
		}
	}
}

func TestListsThatAreRefused(t *testing.T) {
	longest := strings.Repeat("x", MaxItemBytes)
	for list, want := range map[string]string{
		"\n":                        "no items",
		"a\nb\x00c":                 "item 2 holds a NUL byte",
		longest + "\n" + longest:    "<nil>",
		"a\n" + longest + "x\nmore": "item 2 is over 100 KiB",
	} {
		if _, err := ReadLines(strings.NewReader(list)); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%.20q gave %v, want %q", list, err, want)
		}
	}
}

func TestItemsNeverBecomeShellText(t *testing.T) {
	for command, refused := range map[string]bool{
		"sh|-c|gzip {}":                            true,
		"/bin/bash|-o|pipefail|-ec|gzip '{}'":      true,
		"env|A=b|bash|--norc|-c|-e|cat {}":         true,
		"sh|-c|{}":                                 false,
		`sh|-c|gzip "$1"|sh|{}`:                    false,
		`sh|-c|gzip "$JOBTRACKER_ITEM"`:            false,
		"bash|script.sh|-c|{}.gz":                  false,
		"gzip|-c|{}.txt":                           false,
		"bash|-euo|pipefail|run-{}.sh|-c|other {}": false,
	} {
		words := strings.Split(command, "|")
		if err := checkShellText(words, "{}", []byte("a\x00b; c\x00")); (err != nil) != refused {
			t.Errorf("%q gave %v", words, err)
		}
		if err := checkShellText(words, "{}", []byte("logs/é-1_2.gz\x00a=b,c:d@e+f%\x00")); err != nil {
			t.Errorf("%q refused plain words: %v", words, err)
		}
	}
}

func win(task uint32) *api.Event {
	return &api.Event{Type: api.Event_ATTEMPT_ENDED, State: api.AttemptState_ATTEMPT_SUCCEEDED, Attempt: &api.AttemptID{Task: task}}
}

// ending draws the events of an array's run, in which each task wins, is given up, or is stopped.
func ending(t *rapid.T, array *api.Array) (events []*api.Event, winners, others []uint32) {
	for task := range Tasks(array) {
		switch rapid.IntRange(0, 2).Draw(t, "fate") {
		case 0:
			events, winners = append(events, win(task)), append(winners, task)
			continue
		case 1:
			cleanup := win(task)
			cleanup.Attempt.CleanupTry = 1
			events = append(events, cleanup, &api.Event{Type: api.Event_TASK_FAILED, Attempt: &api.AttemptID{Task: task}})
		}
		others = append(others, task)
	}
	return append(rapid.Permutation(events).Draw(t, "order"), &api.Event{Type: api.Event_JOB_ENDED}), winners, others
}

func history(events []*api.Event) iter.Seq2[*api.Event, error] {
	return func(yield func(*api.Event, error) bool) {
		for i := 0; i < len(events) && yield(events[i], nil); i++ {
		}
	}
}

func TestRetriesRunJustWhatIsLeftAndPrintInOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		spec := &api.JobSpec{Work: &api.JobSpec_Array{Array: &api.Array{Count: rapid.Uint32Range(1, 30).Draw(t, "count")}}}
		for range 3 {
			events, winners, others := ending(t, spec.GetArray())
			order := NewOrder(spec.GetArray())
			var printed []uint32
			for _, event := range events {
				for _, released := range order.Add(event) {
					printed = append(printed, released.Attempt.Task)
				}
			}
			if !slices.Equal(printed, winners) {
				t.Fatalf("printed %v, want %v", printed, winners)
			}
			var err error
			if spec, err = RetryFailed(&api.Job{Spec: spec, Status: &api.JobStatus{}}, history(events)); err != nil && len(others) == 0 {
				return
			} else if err != nil {
				t.Fatal(err)
			}
			if left := slices.Collect(Tasks(spec.GetArray())); !slices.Equal(left, others) {
				t.Fatalf("a retry runs %v, want %v", left, others)
			}
		}
	})
}
