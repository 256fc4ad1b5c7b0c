package jobconf

import (
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/internal/storage/paths"
)

// folder is a user's working folder.
type folder struct {
	testing.TB
	dir string
}

func newFolder(t testing.TB, files map[string]string) folder {
	f := folder{t, t.TempDir()}
	for name, content := range files {
		path := filepath.Join(f.dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o644)); err != nil {
			t.Fatal(err)
		}
	}
	return f
}

func (f folder) try(args ...string) (*Job, error) {
	return Parse(slices.Concat([]string{"-input", "in", "-output", "out"}, args), paths.Resolver{WorkDir: f.dir, HDFSRoot: f.dir})
}

func (f folder) parse(args ...string) *Job {
	f.Helper()
	job, err := f.try(args...)
	if err != nil {
		f.Fatalf("%q: %v", args, err)
	}
	return job
}

func (f folder) work(args ...string) *api.MapReduce { return f.parse(args...).Spec.GetMapReduce() }

func equal[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s: got %#v, want %#v", what, got, want)
	}
}

func xmlOf(properties string) string { return "<configuration>" + properties + "</configuration>" }

func TestDefaultsAreHadoops(t *testing.T) {
	job := newFolder(t, nil).parse()
	work, maps := job.Spec.GetMapReduce(), job.Spec.Map
	if work.Reduces != 1 || maps.MaxAttempts != 4 || maps.IdleTimeoutMs != 600_000 || !maps.Backups || maps.ToleratedFailuresPercent != 0 ||
		!proto.Equal(maps, job.Spec.Reduce) || !work.Input.IgnoreKey || string(work.OutputSeparator) != "\t" || len(job.Notes) > 0 {
		t.Errorf("got %v, with notes %q", job.Spec, job.Notes)
	}
}

func TestTheStrongestSourceWinsInAnyOrder(t *testing.T) {
	f := newFolder(t, map[string]string{"job.xml": xmlOf("<property><name>mapreduce.job.reduces</name><value> 5\n</value></property>")})
	sources := [][]string{{"-conf", "job.xml"}, {"-Dmapred.reduce.tasks=4"}, {"-jobconf", "mapreduce.job.reduces=3"}, {"--numReduceTasks=2"}, {"-reducer", "NONE"}}
	for i, want := range []uint32{5, 4, 3, 2, 0} {
		given := slices.Clone(sources[:i+1])
		equal(t, "weakest first", f.work(slices.Concat(given...)...).Reduces, want)
		slices.Reverse(given)
		equal(t, "strongest first", f.work(slices.Concat(given...)...).Reduces, want)
	}
}

func TestEveryNameOfAPropertyGivesTheSameJob(t *testing.T) {
	f := newFolder(t, map[string]string{"7": ""})
	for _, p := range table {
		var first *Job
		for _, name := range p.names {
			if byName[name] != p {
				t.Errorf("%s is in the table twice", name)
			}
			job, err := f.try("-D", name+"=7")
			if name == p.names[0] {
				first = job
			} else if (job == nil) != (first == nil) || job != nil && !proto.Equal(job.Spec, first.Spec) {
				t.Errorf("%s and %s differ: %v", p.names[0], name, err)
			}
		}
	}
}

func TestPoliciesAndResources(t *testing.T) {
	job := newFolder(t, nil).parse("-D", "mapreduce.reduce.maxattempts=2", "-D", "mapred.max.reduce.failures.percent=10", "-D", "mapreduce.reduce.speculative= False",
		"-D", "mapreduce.job.running.reduce.limit=3", "-D", "mapreduce.reduce.memory.mb=0x10", "-D", "mapreduce.reduce.cpu.vcores=2", "-D", "mapred.task.timeout=0",
		"-D", "mapreduce.reduce.resource.yarn.io/gpu=1", "-D", "mapred.child.env=A=1", "-D", "mapreduce.reduce.env=B=x,y,C=2", "-D", "mapred.job.priority=high")
	want := &api.TaskPolicy{
		MaxAttempts: 2, ToleratedFailuresPercent: 10, MaxParallel: 3, Env: []string{"B=x,y", "C=2"},
		Resources: &api.Resources{Slots: 2, MemoryBytes: 16 << 20, Named: map[string]uint32{"gpu": 1}},
	}
	if !proto.Equal(job.Spec.Reduce, want) || !job.Spec.Map.Backups || job.Spec.Map.Env[0] != "A=1" || job.Spec.Priority != api.Priority_HIGH || len(job.Notes) > 0 {
		t.Errorf("got %v, with notes %q", job.Spec, job.Notes)
	}
}

func TestBadArgumentsAreRefusedByName(t *testing.T) {
	const keyFields = "mapred.output.key.comparator.class=org.apache.hadoop.mapreduce.lib.partition.KeyFieldBasedComparator"
	f := newFolder(t, map[string]string{
		"a/x": "", "b/x": "", "cut.xml": "<configuration><property>", "other.xml": "<html/>", "nameless.xml": xmlOf("<property><value>1</value></property>"),
		"include.xml": xmlOf(`<xi:include xmlns:xi="http://www.w3.org/2001/XInclude" href="more.xml"/>`),
	})
	for _, test := range []struct {
		code int
		says string
		args []string
	}{
		{1, `unknown option "-maper"`, []string{"-maper", "cat"}},
		{1, `"map.py" belongs to no option`, []string{"-mapper", "python3", "map.py"}},
		{1, "-mapper needs a value", []string{"-mapper", "-reducer", "cat"}},
		{1, "-reducer is empty", []string{"-reducer", ""}},
		{1, "the command is empty", []string{"-reducer", " "}},
		{1, "quote ' is not closed", []string{"-mapper", "awk '{print"}},
		{1, "NAME=VALUE", []string{"-D", "mapred.reduce.tasks"}},
		{1, "NAME=VALUE", []string{"-cmdenv", "=x"}},
		{1, `unknown scheme "ftp"`, []string{"-input", "ftp://host/x"}},
		{1, "would both be named x", []string{"-file", "a/x", "b/x"}},
		{1, "plain name", []string{"-files", "a/x#../y"}},
		{2, "gone.py", []string{"-file", "gone.py"}},
		{2, "gone.tgz", []string{"-archives", "hdfs:///gone.tgz#x"}},
		{2, "gone.xml", []string{"-conf", "gone.xml"}},
		{3, "cut.xml", []string{"-conf", "cut.xml"}},
		{3, "other.xml", []string{"-conf", "other.xml"}},
		{3, "has no <name>", []string{"-conf", "nameless.xml"}},
		{3, "<include> is not read", []string{"-conf", "include.xml"}},
		{3, `-numReduceTasks is "two"`, []string{"-numReduceTasks", "two"}},
		{3, "from 0 to 100000", []string{"-numReduceTasks", "-1"}},
		{3, "mapreduce.map.failures.maxpercent", []string{"-D", "mapreduce.map.failures.maxpercent=101"}},
		{3, "true or false", []string{"-D", "mapred.output.compress=yes"}},
		{3, "cannot be empty", []string{"-D", "stream.map.output.field.separator="}},
		{3, "VERY_LOW", []string{"-D", "mapred.job.priority=urgent"}},
		{3, "form a loop", []string{"-D", "a=${b}", "-D", "b=${a}"}},
		{3, "grow past", []string{"-D", "a=" + strings.Repeat("${a}", 1000)}},
		{3, "-k0", []string{"-D", keyFields, "-D", "mapred.text.key.comparator.options=-k0"}},
		{3, "-x", []string{"-partitioner", "KeyFieldBasedPartitioner", "-D", "mapred.text.key.partitioner.options=-x"}},
		{3, "1:x", []string{"-mapper", "FieldSelectionMapReduce", "-D", "map.output.key.value.fields.spec=1:x"}},
		{3, "com.example.Mapper", []string{"-mapper", "com.example.Mapper"}},
		{3, "LongSumReducer", []string{"-combiner", "org.apache.hadoop.mapred.lib.LongSumReducer"}},
		{3, "my.Reducer", []string{"-D", "mapred.reducer.class=my.Reducer"}},
		{3, "com.example.KeyFieldBasedPartitioner", []string{"-partitioner", "com.example.KeyFieldBasedPartitioner"}},
		{3, "com.example.Order", []string{"-D", "mapreduce.job.output.key.comparator.class=com.example.Order"}},
		{3, "SequenceFileAsTextInputFormat", []string{"-inputformat", "SequenceFileAsTextInputFormat"}},
		{3, "SequenceFileOutputFormat", []string{"-outputformat", "org.apache.hadoop.mapred.SequenceFileOutputFormat"}},
		{3, "StreamXmlRecordReader", []string{"-inputreader", "StreamXmlRecordReader,begin=<a>"}},
		{3, `-io is "typedbytes"`, []string{"-io", "typedbytes"}},
		{3, "SnappyCodec", []string{"-D", "mapred.output.compress=true", "-D", "mapred.output.compression.codec=org.apache.hadoop.io.compress.SnappyCodec"}},
		{3, "textinputformat.record.delimiter", []string{"-D", "textinputformat.record.delimiter=\n\n"}},
		{3, "hdfs://namenode:8020", []string{"-fs", "hdfs://namenode:8020"}},
		{3, "fs.s3a.bucket.b.secret.key", []string{"-D", "fs.s3a.bucket.b.secret.key=hush"}},
		{3, "the variable long_value", []string{"-D", "long.value=" + strings.Repeat("x", MaxVariableBytes)}},
	} {
		_, err := f.try(test.args...)
		if err == nil || ExitCode(err) != test.code || !strings.Contains(err.Error(), test.says) || strings.Contains(err.Error(), "hush") {
			t.Errorf("%.80q: got %v; want code %d and %q", test.args, err, test.code, test.says)
		}
	}
}

func TestWhatHasNoEffectIsNoted(t *testing.T) {
	f := newFolder(t, map[string]string{"bin/m.py": ""})
	for says, args := range map[string][]string{
		"recovery is always on":         {"-D", "mapred.jobtracker.restart.recover=false"},
		"nothing is buffered":           {"-D", "mapred.jobtracker.job.history.block.size=1"},
		"-libjars has no effect":        {"-libjars", "a.jar"},
		"mapred.reduce.task":            {"-D", "mapred.reduce.task=3"},
		"KeyFieldBasedComparator":       {"-D", "mapred.text.key.comparator.options=-n"},
		"-partitioner":                  {"-D", "num.key.fields.for.partition=1"},
		"mapred.output.compress=true":   {"-D", "mapred.output.compression.codec=gzip"},
		"ship it with -files bin":       {"-mapper", "python3 bin/m.py"},
		"the first counts":              {"-output", "again"},
		"selects nothing among the key": {"-mapper", "FieldSelectionMapReduce", "-D", "map.output.key.value.fields.spec=0,2-:1"},
	} {
		if notes := f.parse(args...).Notes; len(notes) != 1 || !strings.Contains(notes[0], says) {
			t.Errorf("%q: got notes %q", args, notes)
		}
	}
	quiet := f.parse("-D", "my.own=1", "-D", "io.sort.factor=5", "-io", "text", "-fs", "local", "-outputformat", "org.apache.hadoop.mapred.TextOutputFormat")
	equal(t, "notes", quiet.Notes, nil)
}

func TestShippedFiles(t *testing.T) {
	f := newFolder(t, map[string]string{"bin/m.py": "", "bin/lib/x": "", "d.txt": "", "t.tgz": "", "my.Script": "", "big": ""})
	if err := os.Truncate(filepath.Join(f.dir, "big"), api.MaxShippedBytes+1); err != nil {
		t.Fatal(err)
	}
	job := f.parse("-file", "bin", "my.Script", "-files", "file://"+f.dir+"/d.txt#dict, bin/m.py,s3a://bucket/key#k,hdfs:///d.txt,file:"+f.dir+"/big",
		"-cacheArchive", "t.tgz#t", "-mapper", f.dir+"/bin/m.py bin/m.py", "-reducer", "my.Script")
	at := func(name string) string { return filepath.Join(f.dir, name) }
	equal(t, "files that travel", job.Files, []File{
		{at("bin/lib"), "lib", false}, {at("bin/m.py"), "m.py", false}, {at("my.Script"), "my.Script", false}, {at("d.txt"), "dict", false}, {at("t.tgz"), "t", true},
	})
	var inPlace []string
	for _, file := range job.Spec.Files {
		inPlace = append(inPlace, file.GetUri(), file.Name)
	}
	equal(t, "files that stay", inPlace, []string{"s3://bucket/key", "k", at("d.txt"), "d.txt", at("big"), "big"})
	equal(t, "mapper", job.Spec.GetMapReduce().Mapper.GetCommand().GetWords(), []string{"m.py", "bin/m.py"})
	equal(t, "name", job.Spec.Name, "m.py | my.Script")
}

func TestConfFilesAsPeopleSaveThem(t *testing.T) {
	f := newFolder(t, map[string]string{
		"windows.xml": "\uFEFF<?xml version=\"1.0\"?>\r\n<?xml-stylesheet href=\"c.xsl\"?>\r\n" + xmlOf(
			"\r\n<!-- c --><property><name>\r\n a </name><value>1 &amp; 2</value><final>true</final><description>d</description></property>\r\n"+
				`<property name="b" value="first"/><property><name>mapred.reduce.tasks</name><value></value></property>`),
		"later.xml": xmlOf(`<property name="a" value="later"/><property name="b" value="later"/>`),
	})
	got := f.parse("-conf", "windows.xml", "-conf", "later.xml").Spec.Properties
	equal(t, "a, b and reduces", []string{got["a"], got["b"], got["mapred.reduce.tasks"]}, []string{"1 & 2", "later", "1"})
}

func TestAJobsPropertiesDescribeItWhole(t *testing.T) {
	f := newFolder(t, map[string]string{"m.sh": ""})
	job := f.parse("-input", "more/*.{a,b}", "-file", "m.sh", "-mapper", "m.sh '${HOME} + 50%'", "-combiner", "uniq", "-reducer", "aggregate",
		"-numReduceTasks", "3", "-inputformat", "KeyValueTextInputFormat", "-lazyOutput")
	var args []string
	for name, value := range job.Spec.Properties {
		args = append(args, "-D", name+"="+value)
	}
	again, err := Parse(args, paths.Resolver{WorkDir: "/elsewhere"})
	if err != nil || !proto.Equal(again.Spec, job.Spec) || !slices.Equal(again.Files, job.Files) {
		t.Errorf("got %v, %v\nwant %v", again, err, job)
	}
}

func FuzzParse(f *testing.F) {
	f.Add("-mapper\x00awk '{print}'\x00-D\x00a=${b}${b}\x00-Db=${mapred.reduce.tasks}\x00-cmdenv\x00A=${a}\x00-input\x00{a,b}/[c]\x00-numReduceTasks=2")
	f.Add("-partitioner\x00KeyFieldBasedPartitioner\x00-D\x00num.key.fields.for.partition=2\x00-D\x00mapreduce.map.resource.gpu=1\x00-reducer\x00FieldSelectionMapReduce")
	folder := newFolder(f, nil)
	f.Fuzz(func(t *testing.T, joined string) {
		args := strings.Split(joined, "\x00")
		if lower := strings.ToLower(joined); strings.Contains(lower, "conf") || strings.Contains(lower, "file") {
			args = nil // These would read whatever path the fuzzer invents.
		}
		job, err := folder.try(args...)
		if err != nil {
			return
		}
		for _, program := range []*api.Program{job.Spec.GetMapReduce().Mapper, job.Spec.GetMapReduce().Reducer} {
			if command := program.GetCommand(); command != nil && command.Words[0] == "" {
				t.Errorf("an empty command passed: %v", job.Spec)
			}
		}
		if _, err := Environment(nil, job.Spec, Task{}); err != nil {
			t.Errorf("no task of this job could start: %v", err)
		}
	})
}
