//go:build s3

package s3

import (
	"bytes"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/jobtracker/jobtracker/internal/local"
	"github.com/jobtracker/jobtracker/internal/storage/storagetest"
	"github.com/jobtracker/jobtracker/test/testbed"
)

// manyObjects is past the thousand that one listing, or one deletion, covers.
const manyObjects = 1100

func TestJobsOnACluster(t *testing.T) {
	cluster := testbed.ForTest(t, testbed.Options{Trackers: 3, ServerSettings: "tracker_grace: 2s"})
	input := newPlace(t)
	objects := files{}
	var want []string
	for i := range manyObjects {
		objects[fmt.Sprintf("%d/%04d", i%2, i)] = fmt.Sprintf("%d\tline\n", i)
		want = append(want, fmt.Sprintf("%d\tline\n", i))
	}
	slices.Sort(want)
	input.Write(objects)

	// identity runs a job over all those objects, while strike hits the cluster at the nth request of the kind.
	identity := func(t *testing.T, reduces int, kind func(*http.Request) bool, n int32, strike func()) testbed.Result {
		p := newPlace(t)
		var seen atomic.Int32
		var held sync.RWMutex // Other requests wait, so that the job cannot end meanwhile.
		watch := func(w http.ResponseWriter, r *http.Request, store http.Handler) {
			if kind(r) && seen.Add(1) == n {
				held.Lock()
				strike()
				held.Unlock()
			}
			held.RLock()
			defer held.RUnlock()
			pass(w, r, store)
		}
		intercept(input, watch)
		intercept(p, watch)
		result := cluster.Run("streaming", "-input", input.Root, "-output", p.URI("out"), "-numReduceTasks", fmt.Sprint(reduces),
			"-D", "mapreduce.job.maps=1", "-D", "mapreduce.map.speculative=false")
		if result.Code != 0 || seen.Load() < n {
			t.Fatalf("after %d such requests: %s", seen.Load(), result)
		}
		if got := sortedLines(p); !slices.Equal(got, want) {
			t.Fatalf("the output has %d lines, not the %d of the input", len(got), len(want))
		}
		p.Must(cluster.Start())
		return result
	}
	reads := func(r *http.Request) bool { return r.Header.Get("Range") != "" }
	completes := func(r *http.Request) bool { return r.Method == http.MethodPost && r.URL.Query().Has("uploadId") }
	uploads := func(r *http.Request) bool {
		return r.Method == http.MethodPut && strings.Contains(r.URL.Path, "/part-")
	}
	killLeader := func() {
		if leader, err := cluster.Leader(t.Context()); err != nil {
			t.Error(err)
		} else {
			leader.Kill()
		}
	}

	t.Run("a leader kill in mid-map reruns nothing", func(t *testing.T) {
		result := identity(t, 3, reads, 500, killLeader)
		if !strings.Contains(result.Stderr, fmt.Sprintf("Launched map tasks=%d\n", manyObjects)) {
			t.Fatal(result)
		}
	})
	t.Run("a leader kill in mid-commit", func(t *testing.T) { identity(t, 3, completes, 2, killLeader) })
	t.Run("a tracker is lost with its maps' output", func(t *testing.T) {
		if result := identity(t, 3, reads, 500, cluster.Trackers[0].Kill); strings.Contains(result.Stderr, fmt.Sprintf("Launched map tasks=%d\n", manyObjects)) {
			t.Fatalf("no map ran again: %s", result)
		}
	})
	restartTrackers := func() {
		for _, tracker := range cluster.Trackers {
			if err := tracker.Restart(); err != nil {
				t.Error(err)
			}
		}
	}
	t.Run("all trackers are lost in mid-upload", func(t *testing.T) { identity(t, 1, uploads, 1, restartTrackers) })
	t.Run("all trackers are lost in the commit of a part for each object", func(t *testing.T) { identity(t, 0, completes, 500, restartTrackers) })

	t.Run("shipped files, side files, compression and no secret", func(t *testing.T) {
		p := newPlace(t)
		p.Write(files{"in": "a\n", "map.sh": "#!/bin/sh\ncat; env | grep -e input_file -e test-secret >${mapreduce_task_output_dir#file:}/env-$mapreduce_task_partition\n"})
		s3a := strings.Replace(p.Root, "s3:", "s3a:", 1)
		cluster.Run("streaming", "-files", s3a+"/map.sh", "-mapper", "map.sh", "-input", s3a+"/in", "-output", s3a+"/zipped",
			"-D", "mapreduce.job.maps=1", "-D", "mapreduce.output.fileoutputformat.compress=true").OK(t)
		cluster.Run("streaming", "-input", p.URI("zipped/part-*.deflate"), "-output", p.URI("out")).OK(t)
		p.Holds("out", files{"part-00000": "a\t\n", "_SUCCESS": ""})
		if env := p.Read("zipped")["env-0"]; !strings.Contains(env, "mapreduce_map_input_file="+p.URI("in")) || strings.Contains(env, secretKey) {
			t.Fatalf("the task's environment is:\n%s", env)
		}
		for _, bad := range [][]string{{"-D", "fs.s3a.secret.key=" + secretKey}, {"-input", "s3a://" + keyID + ":" + secretKey + "@data/in"}} {
			result := cluster.Run(append([]string{"streaming", "-input", p.URI("in"), "-output", p.URI("never")}, bad...)...)
			if result.Code == 0 || !strings.Contains(result.Stderr, "AWS_SECRET_ACCESS_KEY") || strings.Contains(result.Stderr, secretKey) {
				t.Fatal(result)
			}
		}
	})
	t.Run("an array, and the retry of its failed item", func(t *testing.T) {
		p, flag := newPlace(t), filepath.Join(t.TempDir(), "mended")
		id := strings.TrimSpace(cluster.Run("run", "--detach", "--array", "1-2", "--keep-going", "--retries", "0", "--output", p.URI("out"),
			"--", "sh", "-c", `[ $1 = 1 -o -e $0 ] && echo $1`, flag, "{}").OK(t).Stdout)
		cluster.Run("job", "wait", id)
		p.Holds("", files{"out/part-00000": "1\n"})
		p.Must(os.WriteFile(flag, nil, 0o600))
		cluster.Run("job", "retry", "--failed", id).OK(t)
		p.Holds("", files{"out/part-00000": "1\n", "out/part-00001": "2\n", "out/_SUCCESS": ""})
	})
	t.Run("a failed job leaves nothing", func(t *testing.T) {
		p := newPlace(t)
		p.Write(files{"in/a": "good\n", "in/b": "bad\n"})
		if result := cluster.Run("streaming", "-input", p.URI("in"), "-output", p.URI("out"), "-mapper", "grep good", "-numReduceTasks", "0", "-D", "mapreduce.job.maps=1"); result.Code != 1 {
			t.Fatal(result)
		}
		p.Holds("", files{"in/a": "good\n", "in/b": "bad\n"})
	})

	err := filepath.WalkDir(cluster.Dir, func(name string, entry fs.DirEntry, _ error) error {
		if !entry.Type().IsRegular() {
			return nil
		}
		if content, _ := os.ReadFile(name); bytes.Contains(content, []byte(secretKey)) {
			return fmt.Errorf("%s holds the secret key", name)
		}
		return nil
	})
	input.Must(err)
	input.Must(storagetest.Store.RemoveAll(t.Context(), input.Root))
	input.Holds("", nil)
}

// sortedLines also checks that the output is sealed, and that no staging object is left beside it.
func sortedLines(p storagetest.Place) (lines []string) {
	all := p.Read("")
	if _, sealed := all["out/_SUCCESS"]; !sealed {
		p.Fatal("there is no _SUCCESS")
	}
	for name, content := range all {
		if !strings.HasPrefix(name, "out/") {
			p.Errorf("%s is left", name)
		}
		lines = slices.AppendSeq(lines, strings.Lines(content))
	}
	slices.Sort(lines)
	return lines
}

func TestTroubleIsNamedOnTheCommandLine(t *testing.T) {
	binary, err := testbed.Binary()
	p := newPlace(t)
	p.Must(err)
	for _, c := range []struct{ input, env, want string }{
		{"s3://absent/in", "", `no such bucket "absent"`},
		{"s3://closed/in", "", "input s3://closed/in cannot be read"},
		{"gs://data/in", "", `unknown scheme "gs"`},
		{"s3://data/in", "AWS_SECRET_ACCESS_KEY=wrong", "SignatureDoesNotMatch"},
		{"s3://data/in", "AWS_ACCESS_KEY_ID=wrong", "InvalidAccessKeyId"},
		{"s3://data/in", "AWS_ACCESS_KEY_ID=", "found no AWS credentials"},
	} {
		cmd := testbed.Command(binary, "streaming", "-input", c.input, "-output", p.URI("out"))
		cmd.Env = append(cmd.Env, strings.Fields(c.env)...)
		result := testbed.Run(cmd)
		if result.Code <= 0 || !strings.Contains(result.Stderr, c.want) || strings.Contains(result.Stderr, secretKey) || strings.Contains(result.Stderr, "may be left") {
			t.Errorf("want %s: %s", c.want, result)
		}
	}
	p.Holds("", nil)

	var ports local.Ports
	defer ports.Release()
	nobody, err := ports.Reserve()
	p.Must(err)
	cmd := testbed.Command(binary, "streaming", "-input", "s3://data/in", "-output", p.URI("out"))
	cmd.Env = append(cmd.Env, "AWS_ENDPOINT_URL_S3=http://"+nobody, "AWS_MAX_ATTEMPTS=1")
	if result := testbed.Run(cmd); result.Code != 1 || !strings.Contains(result.Stderr, "the store cannot be reached: dial tcp "+nobody) {
		t.Error(result)
	}
}

func TestTheHadoopShell(t *testing.T) {
	binary, err := testbed.Binary()
	p, link := newPlace(t), filepath.Join(t.TempDir(), "hadoop")
	p.Must(err)
	p.Must(os.Symlink(binary, link))
	shell := func(line string) string {
		cmd := testbed.Command(link, strings.Fields("fs "+line)...)
		cmd.Env, cmd.Stdin = append(cmd.Env, "JOBTRACKER_HDFS_ROOT="+p.Root), strings.NewReader("text\n")
		return testbed.Run(cmd).OK(t).Stdout
	}
	got := shell("-mkdir -p hdfs:///d/e") + shell("-put - hdfs:///a") + shell("-cp hdfs:///a hdfs:///d/e") + shell("-ls -R -C hdfs:///d") +
		shell("-du -s hdfs:///") + shell("-cat hdfs:///d/*/a") + shell("-rm -R hdfs:///d") + shell("-ls -C hdfs:///")
	if want := "hdfs:///d/e\nhdfs:///d/e/a\n10  10  hdfs:///\ntext\nDeleted hdfs:///d\nhdfs:///a\n"; got != want {
		t.Fatalf("got:\n%swant:\n%s", got, want)
	}
}
