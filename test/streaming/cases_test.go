package streaming

import (
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/jobtracker/jobtracker/test/must"
	"github.com/jobtracker/jobtracker/test/testbed"
)

// verdict is a case.json.
type verdict struct {
	About    string
	Exit     string // "ok" or "fail".
	Compare  string // "exact", "keys" (values in any order), "set" (lines in any part) or "gunzip".
	Says     []string
	Counters map[string]map[string]int
}

func TestOnACluster(t *testing.T) { runAll(t, testbed.ForTest(t, testbed.Options{}).Command) }

func TestEmbedded(t *testing.T) { runAll(t, embedded(t)) }

func runAll(t *testing.T, command commander) {
	for name, test := range map[string]func(*testing.T, commander){
		"cases": runCases, "exit codes": testExitCodes, "failures": testAFailureExplainsItself, "history": testHistoryExport,
		"codecs": testEachCodecReadsWhatItWrote, "folders": testFoldersAreShipped, "saved files": testFilesAsPeopleSaveThem,
	} {
		t.Run(name, func(t *testing.T) { test(t, command) })
	}
}

type commander func(args ...string) *exec.Cmd

func embedded(t *testing.T) commander {
	binary, err := testbed.Binary()
	must.OK(t, err)
	return func(args ...string) *exec.Cmd { return testbed.Command(binary, args...) }
}

func runCases(t *testing.T, command commander) {
	files, _ := filepath.Glob("testdata/*/*/case.json")
	if len(files) == 0 {
		t.Fatal("found no cases")
	}
	for _, file := range files {
		folder := filepath.Dir(file)
		t.Run(strings.TrimPrefix(folder, "testdata/"), func(t *testing.T) {
			t.Parallel()
			runCase(t, folder, command)
		})
	}
}

func runCase(t *testing.T, folder string, command commander) {
	want, args := readJSON[verdict](t, folder, "case.json"), readJSON[[]string](t, folder, "args.json")
	t.Log(want.About)
	work := t.TempDir()
	must.OK(t, os.CopyFS(work, os.DirFS(folder)))
	if _, err := os.Stat(filepath.Join(work, "prepare.sh")); err == nil {
		succeed(t, in(work, exec.Command("sh", "-e", "prepare.sh")))
	}
	out := filepath.Join(work, "out")
	before := readParts(t, out)

	result := testbed.Run(in(work, command(append([]string{"streaming"}, args...)...)))
	for _, counters := range want.Counters {
		for name, value := range counters {
			want.Says = append(want.Says, fmt.Sprintf(`%s=%d\b`, regexp.QuoteMeta(name), value))
		}
	}
	says(t, result, want.Says...)
	if (result.Code == 0) != (want.Exit == "ok") {
		t.Fatalf("want exit %q, got %v", want.Exit, result)
	}
	if want.Exit != "ok" {
		if !reflect.DeepEqual(readParts(t, out), before) {
			t.Error("the failed job made or changed its output")
		}
		return
	}
	if marker, err := os.ReadFile(filepath.Join(out, "_SUCCESS")); err != nil || len(marker) > 0 {
		t.Errorf("want an empty _SUCCESS, got %q, %v", marker, err)
	}
	got, expected := view(t, want.Compare, readParts(t, out)), view(t, want.Compare, readParts(t, filepath.Join(folder, "expected")))
	if !reflect.DeepEqual(got, expected) {
		t.Errorf("got  %.300q\nwant %.300q", got, expected)
	}
}

// view reduces part files to what the case compares.
func view(t *testing.T, compare string, parts map[string]string) map[string]string {
	viewed := map[string]string{}
	for name, text := range parts {
		switch compare {
		case "exact":
			viewed[name] = text
		case "keys":
			viewed[name] = regexp.MustCompile(`\t.*`).ReplaceAllString(text, "") + sortLines(text)
		case "set":
			viewed["all"] = sortLines(viewed["all"] + text)
		case "gunzip":
			viewed[name] = inflate(t, name, text)
		default:
			t.Fatalf("unknown comparison %q", compare)
		}
	}
	return viewed
}

func sortLines(text string) string { return strings.Join(slices.Sorted(strings.Lines(text)), "") }

func inflate(t *testing.T, name, packed string) string {
	var reader io.Reader
	var err error
	if strings.HasSuffix(name, ".gz") {
		reader, err = gzip.NewReader(strings.NewReader(packed))
	} else {
		reader, err = zlib.NewReader(strings.NewReader(packed))
	}
	must.OK(t, err)
	var text bytes.Buffer
	_, err = text.ReadFrom(reader)
	must.OK(t, err)
	return text.String()
}

func readJSON[T any](t *testing.T, folder, name string) (value T) {
	data, err := os.ReadFile(filepath.Join(folder, name))
	must.OK(t, err)
	must.OK(t, json.Unmarshal(data, &value))
	return value
}
