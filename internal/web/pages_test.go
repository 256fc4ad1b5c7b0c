package web

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/jobtracker/jobtracker/client"
	"github.com/jobtracker/jobtracker/internal/auth"
	"github.com/jobtracker/jobtracker/internal/config"
	"github.com/jobtracker/jobtracker/test/testbed"
)

func TestOverview(t *testing.T) {
	s := adminSite(t)
	job := finish(t, "--name", "seen in the overview", "--", "true")
	for _, path := range []string{"/", "/jobtracker.jsp"} {
		s.get(path).has(http.StatusOK, `id="leader">`+running.Servers[0].Address, "<b>2</b> of 2 healthy", "tracker-2", job, "seen in the overview")
	}
	s.get("/trackers?q=KER-2").has(http.StatusOK, "tracker-2").lacks("tracker-1")
	s.get("/trackers?page=9").has(http.StatusOK, "No trackers")
	s.get("/jobdetails.jsp?jobid="+job).has(http.StatusOK, "seen in the overview")
}

func TestFailureComesFirst(t *testing.T) {
	s := adminSite(t)
	job := finish(t, "--array", "1-3", "--keep-going", "--", "sh", "-c", `echo "out $1"; echo "err $1" >&2; [ $1 != 2 ] || exit 7`, "sh", "{}")
	attempt := attemptOf(job, "m_000001_0")
	page := s.whole("/jobs/"+job).has(http.StatusOK, `class="map failed"`).lacks("data-live", `id="kill"`)
	first, _, _ := strings.Cut(page.body, `id="progress"`)
	page.body = first
	page.has(http.StatusOK, "status 7", "<pre>err 2</pre>", attempt)

	s.await("/attempts/"+attempt, "<pre>err 2</pre>").has(http.StatusOK, "status 7", "<pre>out 2</pre>")
	s.get("/jobs/"+job+"/attempts?outcome=failed").has(http.StatusOK, "m_000001_0").lacks("m_000000_0")
}

func TestLongLogs(t *testing.T) {
	s := adminSite(t)
	job := finish(t, "--", "sh", "-c", "seq -f 'out %g.' 50000; seq -f 'err %g.' 50000 >&2")
	path := "/attempts/" + attemptOf(job, "m_000000_0")
	s.await(path, "out 1.").has(http.StatusOK, "err 50000.", path+"/stderr", path+"/stdout").lacks("err 1.", "out 50000.")
	for _, stream := range []string{"/stderr", "/stdout"} {
		log := s.get(path + stream)
		if lines, kind := strings.Count(log.body, "\n"), log.header.Get("Content-Type"); lines != 50000 || !strings.HasPrefix(kind, "text/plain") {
			t.Errorf("%s has %d lines of %s", stream, lines, kind)
		}
	}
}

func TestSearchAndPaging(t *testing.T) {
	s := adminSite(t)
	var last string
	for i := range jobsPerPage + 1 {
		last = s.submit(fmt.Sprintf(`{"command": ["true"], "name": "paged %d."}`, i)).ID
	}
	first := s.get("/jobs?q=PAGED").has(http.StatusOK, "paged 50.", "paged 1.").lacks("paged 0.")
	s.get(nextPage(t, first)).has(http.StatusOK, "paged 0.").lacks("paged 1.", `rel="next"`)
	s.get("/jobs?q=paged&state=killed").has(http.StatusOK, "No jobs match")
	s.get("/jobs?q="+last).has(http.StatusOK, "paged 50.").lacks("paged 49.")

	job := finish(t, "--array", "1-150", "--", "true")
	attempts := s.whole("/jobs/"+job+"/attempts?outcome=succeeded").has(http.StatusOK, "1–100 of 150")
	s.get(nextPage(t, attempts)).has(http.StatusOK, "101–150 of 150").lacks(`rel="next"`)
}

func nextPage(t *testing.T, a answer) string {
	t.Helper()
	link := regexp.MustCompile(`rel="next" href="([^"]*)"`).FindStringSubmatch(a.body)
	if link == nil {
		t.Fatalf("%s has no next page", a.request)
	}
	return strings.ReplaceAll(link[1], "&amp;", "&")
}

func TestBadAddresses(t *testing.T) {
	s := adminSite(t)
	job := finish(t, "--", "true")
	s.get("/nothing").has(http.StatusNotFound)
	s.get("/jobs/job_1_9999").has(http.StatusNotFound)
	s.get("/jobs/%3Cb%3E").has(http.StatusBadRequest, "is not a job id").lacks("<b>")
	s.await("/attempts/"+attemptOf(job, "m_000000_0"), "succeeded")
	s.get("/attempts/"+attemptOf(job, "m_000000_1")).has(http.StatusNotFound, "has no attempt")
	for _, query := range []string{"?from=-1h&to=x", "?from=2562047h&to=1ns", "/attempts?page=99999999999&kind=%ff", "/attempts?page=0"} {
		s.get("/jobs/" + job + query).has(http.StatusOK)
	}
	s.get("/jobs?q=%ff&before=-1").has(http.StatusOK)
}

func TestControls(t *testing.T) {
	s := adminSite(t)
	job := start(t, "--", "sleep", "600")
	attempt := "/attempts/" + attemptOf(job, "m_000000_0")
	s.await(attempt, "Kill the attempt")
	s.post(attempt+"/kill", "").has(http.StatusOK)
	s.await(attempt, `badge killed`)
	s.post("/jobs/"+job+"/priority", "priority=VERY_LOW").has(http.StatusOK, "very low priority")
	s.post("/jobs/"+job+"/priority", "priority=URGENT").has(http.StatusBadRequest, "VERY_HIGH")
	s.post("/jobs/"+job+"/kill", "").has(http.StatusOK)
	s.await("/jobs/"+job, `</span> <span class="badge killed">`).lacks(`id="kill"`)
	s.post("/jobs/"+job+"/priority", "priority=HIGH").has(http.StatusConflict)
}

func TestSecretsStayOffThePages(t *testing.T) {
	s, dir := adminSite(t), t.TempDir()
	input := filepath.Join(dir, "in")
	if err := os.WriteFile(input, []byte("line\n"), 0o644); err != nil {
		t.Fatal(err)
	}
	array := finish(t, "--env", "API_TOKEN=hunter1", "--env", "MODE=fast", "--", "false", "--password", "hunter2")
	streaming := strings.TrimSpace(running.Run("streaming", "--detach", "-input", input, "-output", filepath.Join(dir, "out"),
		"-mapper", "false --password=hunter3", "-cmdenv", "DB_PASS=a hunter4", "-D", "db.password=hunter5", "-D", "mapred.map.max.attempts=1",
		"-D", "job.end.notification.url="+listenForEnds(t).url+"/hunter6").Stdout)
	running.Run("job", "wait", streaming)

	s.get("/jobs/"+array+"/configuration").has(http.StatusOK, "API_TOKEN", "<dd>fast")
	s.get("/jobs/"+streaming+"/configuration").has(http.StatusOK, "db.password", "DB_PASS")
	for _, job := range []string{array, streaming} {
		for _, path := range []string{"/", "/jobs", "/jobs/" + job, "/jobs/" + job + "/attempts", "/jobs/" + job + "/configuration", "/attempts/" + attemptOf(job, "m_000000_0")} {
			s.get(path).has(http.StatusOK).lacks("hunter")
		}
	}
}

func TestAnotherUsersJob(t *testing.T) {
	file := filepath.Join(t.TempDir(), "guest.yaml")
	if _, err := config.Issue(filepath.Join(sharedCluster(t).Dir, config.AuthorityFile), file, config.Request{Role: auth.RoleUser, Name: "guest"}); err != nil {
		t.Fatal(err)
	}
	guest, err := client.New(client.Config{File: file})
	if err != nil {
		t.Fatal(err)
	}
	defer guest.Close()
	s := serve(t, guest, Options{})
	failed := finish(t, "--name", "not yours", "--", "sh", "-c", "echo $((6*7))private >&2; exit 1")
	attempt := "/attempts/" + attemptOf(failed, "m_000000_0")
	s.whole("/jobs/"+failed).has(http.StatusOK, "not yours").lacks("42private")
	s.get(attempt).has(http.StatusOK, "owner and admins").lacks("42private")
	s.get("/jobs/"+failed+"/configuration").has(http.StatusOK, "owner and admins").lacks("private")
	s.get(attempt + "/stderr").has(http.StatusForbidden)

	live := start(t, "--", "sleep", "600")
	defer running.Run("job", "kill", live)
	s.get("/jobs/" + live).has(http.StatusOK).lacks(`id="kill"`)
	s.post("/jobs/"+live+"/kill", "").has(http.StatusForbidden)
	s.post("/api/v1/jobs/"+live+"/kill", "").has(http.StatusForbidden)
}

func TestClusterThatIsDown(t *testing.T) {
	cluster, err := testbed.New(testbed.Options{Servers: 1, Trackers: testbed.None})
	if err != nil {
		t.Fatal(err)
	}
	defer cluster.Close()
	impatient, err := client.New(client.Config{File: cluster.ClientConfig, Patience: 50 * time.Millisecond})
	if err != nil {
		t.Fatal(err)
	}
	defer impatient.Close()
	s := serve(t, impatient, Options{})
	s.get("/jobs").has(http.StatusServiceUnavailable, cluster.Servers[0].Address, "data-live")
	s.get("/api/v1/jobs").has(http.StatusServiceUnavailable, `{"error":`)
	if err := cluster.Start(); err != nil {
		t.Fatal(err)
	}
	s.await("/", "No tracker has joined")
}
