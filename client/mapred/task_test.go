package mapred

import (
	"bytes"
	"errors"
	"io"
	"iter"
	"math/rand"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/jobtracker/jobtracker/internal/gotask"
)

// runAlone stands in for the cluster: one map, a stable sort and one reduce.
func runAlone[K comparable, V any](s Step[K, V], input string) (output, log string, err error) {
	var mapped, logged bytes.Buffer
	if err := s.runTask(gotask.Task{Map: true}, streams{strings.NewReader(input), &mapped, &logged}); err != nil {
		return "", logged.String(), err
	}
	records := recordsOf(&mapped)
	if s.reduces() > 0 {
		var sorted, reduced bytes.Buffer
		slices.SortStableFunc(records, func(a, b [2]string) int { return strings.Compare(a[0], b[0]) })
		w := gotask.NewWriter(&sorted)
		for _, record := range records {
			err = errors.Join(err, w.Add([]byte(record[0]), []byte(record[1])))
		}
		err = errors.Join(err, w.Close(0), s.runTask(gotask.Task{}, streams{&sorted, &reduced, &logged}))
		records = recordsOf(&reduced)
	}
	for _, record := range records {
		output += record[0] + record[1] + "\n"
	}
	return output, logged.String(), err
}

func recordsOf(stream io.Reader) (records [][2]string) {
	for r := gotask.NewReader(stream, func([]byte) {}); r.Next(); {
		records = append(records, [2]string{string(r.Key()), string(r.Value())})
	}
	return records
}

func pairs(m *Mapper[string, int], line string) error {
	key, digits, _ := strings.Cut(line, " ")
	n, err := strconv.Atoi(digits)
	m.Emit(key, n)
	return err
}

func sum(a, b int) int { return a + b }

func TestSteps(t *testing.T) {
	first := func(r *Reducer, key string, values iter.Seq[int]) error {
		for value := range values {
			r.Write(value, key)
			break
		}
		return nil
	}
	none := func(r *Reducer, key string, _ iter.Seq[int]) error { r.Write(key); return nil }
	for name, test := range map[string]struct {
		step Step[string, int]
		want string
	}{
		"map only":            {Step[string, int]{}, "b\t3\n\t-1\nb\t2\na\t1\n"},
		"sort":                {Step[string, int]{Reduces: 1}, "\t-1\na\t1\nb\t3\nb\t2\n"},
		"combine":             {Step[string, int]{Combine: sum}, "\t-1\na\t1\nb\t5\n"},
		"reduce reads a part": {Step[string, int]{Reduce: first}, "-1\t\n1\ta\n3\tb\n"},
		"reduce reads none":   {Step[string, int]{Reduce: none}, "\na\nb\n"},
	} {
		test.step.Map = pairs
		if got, _, err := runAlone(test.step, "b 3\n -1\nb 2\na 1\n"); got != test.want || err != nil {
			t.Errorf("%s: got %q, %v; want %q", name, got, err, test.want)
		}
	}
}

func TestEmitKeepsNothingOfItsValue(t *testing.T) {
	reused := make([]int, 1)
	got, _, err := runAlone(Step[bool, []int]{
		Map: func(m *Mapper[bool, []int], line string) error {
			reused[0] = len(line)
			m.Emit(true, reused)
			return nil
		},
		Combine: func(a, b []int) []int { return append(a, b...) },
	}, "a\nbb\nccc\n")
	if got != "true\t1\t2\t3\n" || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestErrorsNameTheirRecord(t *testing.T) {
	_, _, badLine := runAlone(Step[string, int]{Map: pairs}, "a 1\nb two\n")
	_, _, badKey := runAlone(Step[string, int]{Map: pairs, Reduce: func(*Reducer, string, iter.Seq[int]) error { return io.EOF }}, "a 1\n")
	_, _, twoLines := runAlone(Step[string, int]{Map: pairs, Reduce: func(r *Reducer, _ string, _ iter.Seq[int]) error { r.Write("x\ny"); return nil }}, "a 1\n")
	for want, err := range map[string]error{`in the line "b two"`: badLine, `at the key "a"`: badKey, `"x\ny" holds a line end`: twoLines} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestCountersAndStatusStayOnTheirLines(t *testing.T) {
	_, log, err := runAlone(Step[int, int]{Map: func(m *Mapper[int, int], _ string) error {
		m.Count("a,b", "c\nd", 2)
		m.Status("e\rf")
		return nil
	}}, "\n\n")
	if want := "reporter:status:e f\nreporter:status:e f\n\nreporter:counter:a;b,c d,4\n"; log != want || err != nil {
		t.Errorf("got %q, %v", log, err)
	}
}

func BenchmarkWordCountMap(b *testing.B) {
	random := rand.New(rand.NewSource(1))
	words := make([]string, 500_000)
	for i := range words {
		words[i] = strconv.FormatUint(random.Uint64()|1<<63, 36)[3:][:3+random.Intn(8)]
	}
	var text []byte
	for zipf := rand.NewZipf(random, 1.1, 1, uint64(len(words)-1)); len(text) < 64<<20; text[len(text)-1] = '\n' {
		for range 5 + random.Intn(11) {
			text = append(append(text, words[zipf.Uint64()]...), ' ')
		}
	}
	step := Step[string, int]{Combine: sum, Map: func(m *Mapper[string, int], line string) error {
		for word := range strings.FieldsSeq(line) {
			m.Emit(word, 1)
		}
		return nil
	}}
	b.SetBytes(int64(len(text)))
	for b.Loop() {
		if err := step.runTask(gotask.Task{Map: true}, streams{bytes.NewReader(text), io.Discard, io.Discard}); err != nil {
			b.Fatal(err)
		}
	}
}
