package mapred_test

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/jobtracker/jobtracker/test/must"
	"github.com/jobtracker/jobtracker/test/testbed"
)

// buildOutside builds the examples and testdata/faulty as a user would: in a module of their own, outside the checkout.
func buildOutside(t *testing.T) (bin string) {
	checkout, err := filepath.Abs("../..")
	must.OK(t, err)
	dir := t.TempDir()
	must.OK(t, os.CopyFS(dir, os.DirFS("examples")))
	must.OK(t, os.CopyFS(dir, os.DirFS("testdata/programs")))
	// The checkout's requirements stand in for `go mod tidy`, which would use the network.
	const module = "github.com/jobtracker/jobtracker"
	for _, name := range []string{"go.mod", "go.sum"} {
		text, err := os.ReadFile(filepath.Join(checkout, name))
		must.OK(t, err)
		must.OK(t, os.WriteFile(filepath.Join(dir, name), text, 0o644))
	}
	for _, args := range [][]string{
		{"mod", "edit", "-module=example.com/jobs", "-require=" + module + "@v0.0.0", "-replace=" + module + "=" + checkout},
		{"build", "-ldflags=-w", "-o", "bin/", "./..."},
	} {
		cmd := exec.Command("go", args...)
		cmd.Dir = dir
		if said, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%v: %v\n%s", cmd, err, said)
		}
	}
	return filepath.Join(dir, "bin")
}

// user runs programs in a folder of its own.
type user struct {
	*testing.T
	dir, bin string
	env      []string
}

func (u user) write(name, text string) {
	must.OK(u.T, os.WriteFile(filepath.Join(u.dir, name), []byte(text), 0o644))
}

func (u user) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(u.bin, program), args...)
	cmd.Dir, cmd.Env = u.dir, u.env
	return cmd
}

func (u user) run(code int, said []string, program string, args ...string) {
	u.Helper()
	result := testbed.Run(u.command(program, args...))
	if result.Code != code || slices.ContainsFunc(said, func(part string) bool { return !strings.Contains(result.Stderr, part) }) {
		u.Fatalf("want exit status %d and %q, but %v", code, said, result)
	}
}

// expect takes the lines of all parts; none means that there is no output.
func (u user) expect(output string, want ...string) {
	u.Helper()
	parts, err := filepath.Glob(filepath.Join(u.dir, output, "part-*"))
	must.OK(u.T, err)
	var got []string
	for _, part := range parts {
		text, err := os.ReadFile(part)
		must.OK(u.T, err)
		for line := range strings.Lines(string(text)) {
			got = append(got, strings.TrimSuffix(line, "\n"))
		}
	}
	if len(parts) > 1 {
		slices.Sort(got)
	}
	if !slices.Equal(got, want) {
		u.Errorf("%s holds %q, want %q", output, got, want)
	}
}

func TestOnACluster(t *testing.T) {
	bin, cluster := buildOutside(t), testbed.ForTest(t, testbed.Options{Servers: 1})
	for name, story := range map[string]func(user){
		"word count": func(u user) {
			u.run(0, []string{"Map output records=6", "Combine input records=6"}, "wordcount", "in", "out")
			u.expect("out", "be\t2", "not\t1", "or\t1", "to\t2")
			u.run(1, []string{"already exists"}, "wordcount", "in", "out")
		},
		"hdfs paths": func(u user) {
			u.env = append(slices.Clone(u.env), "JOBTRACKER_HDFS_ROOT="+u.dir)
			u.run(0, nil, "wordcount", "hdfs:///in", "hdfs:///out")
			u.expect("out", "be\t2", "not\t1", "or\t1", "to\t2")
		},
		"join": func(u user) {
			u.write("customers", "10\tAda\n-2\tBo\n9\tCy\n")
			u.write("orders", "10\t5\n7\t1\n10\t20\n-2\t3\n")
			u.run(0, []string{"Orders with no customer=1"}, "join", "customers", "orders", "out")
			u.expect("out", "-2\tBo\t1\t3", "9\tCy\t0\t0", "10\tAda\t2\t25")
		},
		"two steps": func(u user) {
			u.run(0, nil, "topwords", "-top", "3", "in", "out")
			u.expect("out", "be\t2", "to\t2", "not\t1")
		},
		"no reduces, and a program that prints": func(u user) {
			u.run(0, nil, "faulty", "print")
			u.expect("out", "not to be\t9", "to be or\t8")
		},
		"a panic": func(u user) {
			u.run(1, []string{"panic: no such luck", "FAILED"}, "faulty", "panic", "-D", "mapreduce.map.maxattempts=1")
			u.expect("out")
		},
		"an exit before the end": func(u user) {
			u.run(1, []string{"exited before it had run its task"}, "faulty", "exit", "-D", "mapreduce.map.maxattempts=1")
			u.expect("out")
		},
		"options of streaming alone": func(u user) {
			u.run(1, []string{"cannot set a mapper"}, "faulty", "print", "-mapper", "cat")
			u.run(1, []string{"cannot set the number of reduces"}, "faulty", "print", "-numReduceTasks", "3")
			u.run(1, []string{"cannot set a comparator or a partitioner"}, "faulty", "print", "-partitioner", "KeyFieldBasedPartitioner")
			u.run(1, []string{"cannot set keys"}, "faulty", "print", "-inputformat", "KeyValueTextInputFormat")
		},
		"no cluster": func(u user) {
			u.env = testbed.Command("").Env
			u.run(1, []string{"no cluster is configured", "`jobtracker dev --`"}, "wordcount", "in", "out")
			u.bin = filepath.Dir(cluster.Binary)
			u.run(0, nil, filepath.Base(cluster.Binary), "dev", "--ui-listen", "127.0.0.1:0", "--", filepath.Join(bin, "wordcount"), "in", "out")
			u.expect("out", "be\t2", "not\t1", "or\t1", "to\t2")
		},
		"Ctrl-C": func(u user) {
			cmd := u.command("faulty", "hang")
			stderr, err := cmd.StderrPipe()
			must.OK(u.T, err)
			must.OK(u.T, cmd.Start())
			said := bufio.NewReader(stderr)
			var id string
			_, err = fmt.Fscanf(said, "Running job: %s\n", &id)
			must.OK(u.T, err)
			must.OK(u.T, cmd.Process.Signal(os.Interrupt))
			rest, _ := io.ReadAll(said)
			if err := cmd.Wait(); err == nil || !strings.Contains(cluster.Run("job", "status", id).Stdout, "KILLED") {
				u.Errorf("%s was not killed, and the program gave %v:\n%s", id, err, rest)
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			u := user{T: t, dir: t.TempDir(), bin: bin, env: cluster.Command().Env}
			u.write("in", "to be or\r\nnot to be")
			story(u)
		})
	}
}
