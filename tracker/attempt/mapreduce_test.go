package attempt

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jobtracker/jobtracker/api"
)

const (
	keyValueFormat = "org.apache.hadoop.mapred.KeyValueTextInputFormat"
	nLineFormat    = "org.apache.hadoop.mapred.lib.NLineInputFormat"
	fieldSelection = "org.apache.hadoop.mapred.lib.FieldSelectionMapReduce"
)

func TestOutputs(t *testing.T) {
	long := strings.Repeat("x", 3*blockBytes)
	for name, test := range map[string]struct {
		input, want string
		args        []string
	}{
		"every line end of a program": {"", "a\t\nb\t\nc\t\n\t\nd\t\n", []string{"-mapper", `printf a\rb\r\nc\n\nd`, "-reducer", "NONE"}},
		"lines longer than a block":   {"k\t" + long + "\n" + long + "\n", "k\t" + long + "\n" + long + "\t\n", []string{"-mapper", "cat", "-reducer", "cat"}},
		"a separator of two bytes": {"a::b::c\nd::e\n", "a::b=c\nd::e=\n", []string{"-mapper", "cat", "-reducer", "NONE",
			"-D", "stream.map.output.field.separator=::", "-D", "stream.num.map.output.key.fields=2", "-D", "mapred.textoutputformat.separator=="}},
		"the reducer's key fields": {"a\tb\tc\nd\te\n", "a\tb\tc\nd\te\t\n", []string{"-reducer", "cat", "-D", "stream.num.reduce.output.key.fields=2"}},
		"a combiner keeps a short key": {"a\nb\tc\td\n", "a|\nb\tc|d\n", []string{"-combiner", "cat",
			"-D", "stream.num.map.output.key.fields=2", "-D", "mapred.textoutputformat.separator=|"}},
		"offsets count a CRLF": {"ab\r\nc\r\n", "0\tab\n4\tc\n", []string{"-mapper", "cat", "-reducer", "NONE",
			"-inputformat", nLineFormat, "-D", "mapred.line.input.format.linespermap=2"}},
		"the mapper's input separator": {"a,b,c\nd\n", "a=b,c\t\nd=\t\n", []string{"-mapper", "cat", "-inputformat", keyValueFormat,
			"-D", "key.value.separator.in.input.line=,", "-D", "stream.map.input.field.separator=="}},
		"values alone": {"a\tb\n", "b\t\n", []string{"-mapper", "cat", "-inputformat", keyValueFormat, "-D", "stream.map.input.ignoreKey=true"}},
		"fields of a key and its value": {"a\tb\tc\n", "c\ta\n", []string{"-mapper", fieldSelection, "-inputformat", keyValueFormat,
			"-D", "map.output.key.value.fields.spec=2:0"}},
		"a reducer that selects no value":  {"a\tb\tc\n", "c\ta\n", []string{"-reducer", fieldSelection, "-D", "reduce.output.key.value.fields.spec=2,0:"}},
		"a combiner sees one partition":    {"a\nb\nc\nd\n", "a\t\nb\t\n", []string{"-combiner", "head -1", "-numReduceTasks", "2"}},
		"long lines are skipped":           {"abc\nabcd\r\nabc\r\nabcd\n", "abc\t\nabc\t\n", []string{"-D", "mapred.linerecordreader.maxlength=5"}},
		"the identity class keeps offsets": {"a\nb\n", "0\ta\n2\tb\n", []string{"-mapper", "org.apache.hadoop.mapred.lib.IdentityMapper", "-reducer", "NONE"}},
		"no separator in the output":       {"a\nb\tc\n", "a\nbc\n", []string{"-reducer", "cat", "-D", "mapred.textoutputformat.separator="}},
		"a combiner that passes lines on": {"a,b,c,d\ne\n", "a,b\tc,d\ne\t\n", []string{"-combiner", "cat",
			"-D", "stream.map.output.field.separator=,", "-D", "stream.num.map.output.key.fields=2", "-D", "stream.reduce.input.field.separator=,"}},
		"a PATH of the job's own": {"a\n", "/nowhere\t\n", []string{"-reducer", "printenv PATH", "-cmdenv", "PATH=/nowhere"}},
		"strings in Java's order": {"StringValueMax:k\t\uFFFD\nStringValueMax:k\t😀\nStringValueMin:k\tb\nStringValueMin:k\t\n",
			"k\t\uFFFD\nk\t\n", []string{"-reducer", "aggregate"}},
		"distinct values":  {"UniqValueCount:k\ta\nUniqValueCount:k\ta\tb\nUniqValueCount:k\ta\nUniqValueCount:l\tc\n", "k\t2\nl\t1\n", []string{"-reducer", "aggregate"}},
		"repeated records": {strings.Repeat("LongValueSum:k\t2\nDoubleValueSum:d\t 0.5d\n", 3), "d\t1.5\nk\t6\n", []string{"-reducer", "aggregate"}},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t)
			if got, _ := b.output(b.streaming([]string{test.input}, test.args...)); got != test.want {
				t.Errorf("got %.100q, want %.100q", got, test.want)
			}
		})
	}
}

func TestASumOfDoublesDoesNotDependOnTheSplits(t *testing.T) {
	b := newBench(t)
	got, _ := b.output(b.streaming([]string{"DoubleValueSum:k\t0.1\n", "DoubleValueSum:k\t0.2\nDoubleValueSum:k\t0.3\n"}, "-reducer", "aggregate"))
	if want := "k\t0.6000000000000001\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestBuiltInCounters(t *testing.T) {
	b := newBench(t)
	_, counters := b.output(b.streaming([]string{"a\na\nb\n", "a\n"}, "-mapper", "cat", "-combiner", "uniq", "-reducer", "uniq"))
	for counter, want := range map[api.Counter]int64{
		api.Counter_MAP_INPUT_RECORDS: 4, api.Counter_MAP_INPUT_BYTES: 8, api.Counter_MAP_OUTPUT_RECORDS: 4,
		api.Counter_COMBINE_INPUT_RECORDS: 4, api.Counter_COMBINE_OUTPUT_RECORDS: 3, api.Counter_REDUCE_INPUT_RECORDS: 3,
		api.Counter_REDUCE_INPUT_GROUPS: 2, api.Counter_REDUCE_OUTPUT_RECORDS: 2, api.Counter_BYTES_WRITTEN: 6, api.Counter_UNREAD_INPUT_BYTES: 0,
	} {
		if got := counters.Get(counter); got != want {
			t.Errorf("%v is %d, want %d", counter, got, want)
		}
	}
}

func TestUnreadInputIsCountedWhateverItsSize(t *testing.T) {
	for _, lines := range []int{2, 1 << 20} {
		b := newBench(t)
		got, counters := b.output(b.streaming([]string{strings.Repeat("abc\n", lines)}, "-mapper", "sh -c 'read line; echo $line'"))
		if unread := counters.Get(api.Counter_UNREAD_INPUT_BYTES); got != "abc\t\n" || unread != int64(4*(lines-1)) {
			t.Errorf("%d lines gave %q, and %d bytes unread", lines, got, unread)
		}
	}
}

func TestAReducerWithNoRecordsRunsButLeavesNothing(t *testing.T) {
	b := newBench(t)
	got, counters := b.output(b.streaming([]string{""}, "-reducer", "sh -c 'echo out; echo reporter:counter:g,n,1 >&2; echo ran >&2'"))
	if log := b.logs[api.LogStream_STDERR].String(); got != "" || len(counters.User) > 0 || log != "ran\n" {
		t.Errorf("got %q, counters %v, log %q", got, counters.User, log)
	}
}

func TestLazyOutputWritesNoEmptyPart(t *testing.T) {
	b := newBench(t)
	b.output(b.streaming([]string{"a\n"}, "-numReduceTasks", "3", "-lazyOutput"))
	if parts, _ := filepath.Glob(filepath.Join(b.dir, "out", "part-*")); len(parts) != 1 {
		t.Errorf("got %v", parts)
	}
}

func TestAMapOfAJobWithReducesMayLeaveSideFiles(t *testing.T) {
	b := newBench(t)
	b.output(b.streaming([]string{"a\n"}, "-mapper", `sh -c 'tee $TMPDIR/x "${mapred_work_output_dir#file:}/side"'`))
	if side, err := os.ReadFile(filepath.Join(b.dir, "out", "side")); string(side) != "a\n" {
		t.Errorf("got %q, %v", side, err)
	}
}

func TestAScriptWithNoInterpreterLineRunsInTheShell(t *testing.T) {
	b := newBench(t)
	b.shipped = map[string]string{"cat": "echo shipped $1\n"}
	if got, _ := b.output(b.streaming([]string{"", ""}, "-mapper", "cat first")); got != "shipped first\t\nshipped first\t\n" {
		t.Errorf("got %q", got)
	}
}
