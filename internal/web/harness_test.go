package web

import (
	"context"
	"io"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/jobtracker/jobtracker/client"
	"github.com/jobtracker/jobtracker/test/testbed"
)

const testToken = "a-token-for-the-tests"

var running *testbed.Cluster

var startShared = sync.OnceValue(func() (err error) {
	running, err = testbed.Start(testbed.Options{Servers: 1, Slots: 4, ServerSettings: "notification_hosts: [127.0.0.1]"})
	return err
})

func TestMain(m *testing.M) {
	code := m.Run()
	if running != nil {
		running.Close()
	}
	os.Exit(code)
}

func sharedCluster(t testing.TB) *testbed.Cluster {
	t.Helper()
	if err := startShared(); err != nil {
		t.Fatal(err)
	}
	return running
}

// site is a dashboard on a port of its own.
type site struct {
	testing.TB
	base string
	http *http.Client
}

func serve(t testing.TB, cluster *client.Client, options Options) *site {
	t.Helper()
	options.Address, options.Token, options.Log = "127.0.0.1:0", testToken, hclog.NewNullLogger()
	server, err := Listen(options)
	if err != nil {
		t.Fatal(err)
	}
	ctx, stop := context.WithCancel(context.Background())
	served := make(chan error, 1)
	go func() { served <- server.Serve(ctx, cluster) }()
	t.Cleanup(func() {
		if stop(); <-served != nil {
			t.Error("the dashboard did not stop cleanly")
		}
	})
	base, _, _ := strings.Cut(server.LoginURL(), "/?")
	return &site{t, base, &http.Client{Timeout: time.Minute}}
}

func adminSite(t testing.TB) *site { return serve(t, sharedCluster(t).Client, Options{}) }

type answer struct {
	testing.TB
	request string
	status  int
	header  http.Header
	body    string
}

// send adds only the headers given, as names and values in turn.
func (s *site) send(method, path, body string, headers ...string) answer {
	s.Helper()
	request, err := http.NewRequest(method, s.base+path, strings.NewReader(body))
	if err != nil {
		s.Fatal(err)
	}
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	request.Host = request.Header.Get("Host")
	response, err := s.http.Do(request)
	if err != nil {
		s.Fatal(err)
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		s.Fatal(err)
	}
	return answer{s.TB, method + " " + path, response.StatusCode, response.Header, string(text)}
}

func (s *site) get(path string) answer {
	s.Helper()
	return s.send(http.MethodGet, path, "", "Authorization", "Bearer "+testToken)
}

// post labels its body as curl -d and browsers do.
func (s *site) post(path, body string) answer {
	s.Helper()
	return s.send(http.MethodPost, path, body, "Authorization", "Bearer "+testToken, "Content-Type", "application/x-www-form-urlencoded")
}

// await fetches a page until it holds the text.
func (s *site) await(path, text string) answer {
	s.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(10 * time.Millisecond) {
		if a := s.get(path); strings.Contains(a.body, text) || time.Now().After(deadline) {
			return a.has(http.StatusOK, text)
		}
	}
}

// whole fetches a job's page once its history has been read.
func (s *site) whole(path string) answer {
	s.Helper()
	return s.await(path, `id="reading" hidden`)
}

func (a answer) has(status int, texts ...string) answer {
	a.Helper()
	if a.status != status {
		a.Fatalf("%s gave status %d, not %d:\n%s", a.request, a.status, status, a.body)
	}
	for _, text := range texts {
		if !strings.Contains(a.body, text) {
			a.Fatalf("%s lacks %q:\n%s", a.request, text, a.body)
		}
	}
	return a
}

func (a answer) lacks(texts ...string) answer {
	a.Helper()
	for _, text := range texts {
		if strings.Contains(a.body, text) {
			a.Fatalf("%s holds %q:\n%s", a.request, text, a.body)
		}
	}
	return a
}

// start submits `jobtracker run ARGS...`, and returns the job's id.
func start(t testing.TB, args ...string) string {
	t.Helper()
	result := sharedCluster(t).Run(append([]string{"run", "--detach"}, args...)...)
	if result.Code != 0 {
		t.Fatal(result)
	}
	return strings.TrimSpace(result.Stdout)
}

// finish is start, and waits for the job's end.
func finish(t testing.TB, args ...string) string {
	t.Helper()
	job := start(t, args...)
	sharedCluster(t).Run("job", "wait", job)
	return job
}

func attemptOf(job, part string) string {
	return "attempt" + strings.TrimPrefix(job, "job") + "_" + part
}
