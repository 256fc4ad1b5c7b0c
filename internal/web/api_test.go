package web

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/jobtracker/jobtracker/internal/report"
)

const jobsPath = "/api/v1/jobs"

func decode[T any](t testing.TB, text string) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatalf("%v in %s", err, text)
	}
	return value
}

func (s *site) submit(body string) report.Job {
	s.Helper()
	return decode[report.Job](s, s.post(jobsPath, body).has(http.StatusOK).body)
}

func (s *site) wait(job report.Job) report.Job {
	s.Helper()
	return decode[report.Job](s, s.get(jobsPath+"/"+job.ID+"?wait=true").has(http.StatusOK).body)
}

func outputOf(t *testing.T, job report.Job) string {
	t.Helper()
	parts, _ := filepath.Glob(filepath.Join(job.Output, "part-*"))
	var text []byte
	for _, part := range parts {
		content, err := os.ReadFile(part)
		if err != nil {
			t.Fatal(err)
		}
		text = append(text, content...)
	}
	return string(text)
}

func TestAPIRunsJobs(t *testing.T) {
	s, dir := adminSite(t), t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "in"), []byte("b a b\n"), 0o644); err != nil {
		t.Fatal(err)
	}
	for want, body := range map[string]string{
		"8\n9\n":      "\uFEFF\r\n" + `{"command": ["echo", "{}"], "array": "8-9", "output": "DIR/range"}`,
		"{} 7\n":      `{"command": ["echo", "{}", "@@"], "array": "7", "placeholder": "@@", "output": "DIR/braces"}`,
		"<a b>\n<>\n": `{"command": ["./show", "{}"], "items": ["a b", ""], "files": {"show": "#!/bin/sh\necho \"<$1>\"", "empty": ""}, "output": "DIR/items"}`,
		"x\n":         `{"command": ["printenv", "X"], "spec": {"env": ["X=x"], "output": "DIR/spec/"}}`,
		"whole\n":     `{"spec": {"array": {"command": ["echo", "whole"], "count": 1}}, "output": "DIR/whole"}`,
		"a\t1\nb\t2\n": `{"streaming": ["-input", "DIR/in", "-output", "DIR/counts", "-mapper", "map.sh", "-reducer", "aggregate"],
			"files": {"map.sh": "#!/bin/sh\nfor word in $(cat); do echo \"LongValueSum:$word\t1\"; done"}}`,
	} {
		job := s.wait(s.submit(strings.ReplaceAll(body, "DIR", dir)))
		if got := outputOf(t, job); job.State != "SUCCEEDED" || got != want {
			t.Errorf("%s gave %q and %+v, %+v", body, got, job, job.Failure)
		}
	}
}

func TestAPIAgreesWithTheCommandLine(t *testing.T) {
	s := adminSite(t)
	job := finish(t, "--array", "1-2", "--keep-going", "--output", filepath.Join(t.TempDir(), "out"), "--",
		"sh", "-c", `printf 'reporter:counter:mine,rows,3\nbad \377\n' >&2; exit $(($1 - 1))`, "sh", "{}")
	same := func(what string, got, want any) {
		if !reflect.DeepEqual(got, want) {
			t.Errorf("%s over HTTP:\n%v\nand from the command line:\n%v", what, got, want)
		}
	}
	status := s.get(jobsPath+"/"+job).has(http.StatusOK, "FAILED", "rows")
	same("the status", decode[any](t, status.body), decode[any](t, running.Run("job", "status", job, "--json").Stdout))

	var events []any
	for line := range strings.Lines(running.Run("job", "history", job, "--json").Stdout) {
		events = append(events, decode[any](t, line))
	}
	history := decode[map[string]any](t, s.get(jobsPath+"/"+job+"/history?from=1").has(http.StatusOK, "JOB_ENDED").body)
	same("the history", history, map[string]any{"events": events[1:], "next": float64(len(events)), "more": false})
}

func TestAPIKeepsLargeCountersExact(t *testing.T) {
	job := finish(t, "--", "sh", "-c", "echo reporter:counter:mine,large,9007199254740993 >&2")
	adminSite(t).get(jobsPath+"/"+job).has(http.StatusOK, `"9007199254740993"`)
}

func TestAPIKeysListsAndKills(t *testing.T) {
	s := adminSite(t)
	name := filepath.Base(filepath.Dir(t.TempDir()))
	body := fmt.Sprintf(`{"command": ["sleep", "600"], "name": %q, "key": %[1]q}`, name)
	job := s.submit(body)
	if again := s.submit(body); again.ID != job.ID {
		t.Errorf("one key made %s and %s", job.ID, again.ID)
	}
	later := s.wait(s.submit(fmt.Sprintf(`{"command": ["true"], "name": %q}`, name)))
	first := s.get(jobsPath+"?limit=1&search="+name).has(http.StatusOK, later.ID).lacks(job.ID)
	next := decode[struct{ Next string }](t, first.body).Next
	s.get(jobsPath+"?search="+name+"&before="+next).has(http.StatusOK, job.ID).lacks(later.ID, `"next"`)
	s.get(jobsPath+"?state=prep&state=RUNNING").has(http.StatusOK, job.ID).lacks(later.ID)

	s.post(jobsPath+"/"+job.ID+"/kill", "").has(http.StatusOK)
	if state := s.wait(job).State; state != "KILLED" {
		t.Errorf("the job is %s", state)
	}
	s.post(jobsPath+"/"+later.ID+"/kill", "").has(http.StatusConflict)
}

func TestAPIRefusals(t *testing.T) {
	s := adminSite(t)
	const streaming = `{"streaming": ["-input", "/in", "-output", "/out", `
	for body, want := range map[string]string{
		``:                                      "has no work",
		`{"command": "true"}`:                   "unexpected token",
		`{"comand": ["true"]}`:                  "unknown field",
		`{"command": [""]}`:                     "command is empty",
		`{"array": "1-3"}`:                      "need a command",
		`{"command": ["true"], "array": "3-1"}`: "ends before it begins",
		`{"command": ["true"], "array": "1", "items": ["a"]}`: "not both",
		`{"command": ["ls", "x/{}"], "items": []}`:            "no items",
		`{"command": ["true"], "items": ["a\u0000b"]}`:        "NUL byte",
		`{"command": ["true"], "files": {"../up": ""}}`:       "plain file name",
		`{"command": ["true"], "output": "ftp://x/y"}`:        "unknown scheme",
		streaming + `"-file", "api_test.go"]}`:                "cannot read this machine",
		streaming + `"-files", "file:///absent"]}`:            "cannot read this machine",
		streaming + `"-conf", "api_test.go"]}`:                "cannot read this machine",
	} {
		s.post(jobsPath, body).has(http.StatusBadRequest, `{"error":`, want)
	}
	s.get(jobsPath+"/job_1_9999").has(http.StatusNotFound, `{"error":`)
	s.get(jobsPath+"?stat=FAILED").has(http.StatusBadRequest, "unknown parameter")
	s.post(jobsPath, strings.Repeat(" ", 32<<20+1)).has(http.StatusRequestEntityTooLarge, "32 MiB")
	s.get(jobsPath+"/7").has(http.StatusBadRequest, "is not a job id")
	s.get(jobsPath+"?state=DONE").has(http.StatusBadRequest, "unknown state")
	s.get("/api/v2/jobs").has(http.StatusNotFound, "openapi.json")
	s.post(jobsPath+"/job_1_0001", "").has(http.StatusMethodNotAllowed)
	s.get("/api/v1/openapi.json").has(http.StatusOK, `"/api/v1/jobs/{id}/kill"`)
}

func TestAPIReadsNothingOfItsMachine(t *testing.T) {
	s := adminSite(t)
	t.Setenv("OF_THE_DASHBOARD", "leaked")
	job := s.submit(fmt.Sprintf(`{"streaming": ["-input", "/absent", "-output", %q, "-D", "mapred.job.name=${env.OF_THE_DASHBOARD}"]}`, t.TempDir()+"/out"))
	if job.Name != "${env.OF_THE_DASHBOARD}" {
		t.Errorf("the job is named %q", job.Name)
	}
	job = s.submit(`{"command": ["./api_test.go"]}`)
	s.get("/jobs/"+job.ID+"/configuration").has(http.StatusOK, "./api_test.go").lacks("Shipped files")
}

// endListener is a web hook.
type endListener struct {
	url   string
	calls chan string
}

func listenForEnds(t *testing.T) endListener {
	calls := make(chan string, 100)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		calls <- r.Method + " " + r.RequestURI
	}))
	t.Cleanup(server.Close)
	return endListener{server.URL, calls}
}

func TestNotificationOfTheEnd(t *testing.T) {
	s, hook := adminSite(t), listenForEnds(t)
	job := s.submit(`{"command": ["false"], "spec": {"notification_url": "` + hook.url + `/ended?id=$jobId&state=$jobStatus"}}`)
	if call := <-hook.calls; call != "GET /ended?id="+job.ID+"&state=FAILED" {
		t.Errorf("the call was %s", call)
	}
	unlisted := strings.Replace(hook.url, "127.0.0.1", "localhost", 1)
	s.post(jobsPath, `{"command": ["true"], "spec": {"notification_url": "`+unlisted+`"}}`).has(http.StatusForbidden, "notification_hosts")
}
