package ops

import (
	"encoding/json"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/jobtracker/jobtracker/test/must"
	"github.com/jobtracker/jobtracker/test/testbed"
)

// get gives the status 0 while nothing listens.
func get(address, path string) (status int, body string) {
	response, err := http.Get("http://" + address + path)
	if err != nil {
		return 0, ""
	}
	defer response.Body.Close()
	return response.StatusCode, string(must.Get(io.ReadAll(response.Body)))
}

// withMetrics restarts the node with a plain port, and returns that.
func (s site) withMetrics(node *testbed.Node) string {
	address := must.Get(s.NewNode(node.Name + "-metrics")).Address
	node.Args = append(node.Args, "--metrics-listen", address)
	s.check(node.Restart())
	return address
}

func (s site) awaitPage(address, path string, status int, text string) {
	s.t.Helper()
	s.await(address+path+" shows "+text, func() bool {
		got, body := get(address, path)
		return got == status && strings.Contains(body, text)
	})
}

func namesIn(pattern, text string) (names []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		names = append(names, match[1])
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

func TestMetricsProbesAndLogs(t *testing.T) {
	s := newSite(t, testbed.Options{Servers: 2, Trackers: 1, ServerSettings: "log_json: true", TrackerArgs: []string{"--log-json"}})
	server, tracker := s.withMetrics(s.Servers[0]), s.withMetrics(s.Trackers[0])
	s.awaitPage(server, "/readyz", http.StatusOK, "ok")
	s.awaitPage(tracker, "/readyz", http.StatusOK, "ok")
	s.succeeds("run", "--name", "confidential", "--array", "1-3", "--", "true")
	s.fails("exit", "run", "--", "false")
	s.awaitPage(server, "/metrics", http.StatusOK, `jobtracker_jobs_ended_total{state="succeeded"} 1`)
	s.awaitPage(server, "/metrics", http.StatusOK, `jobtracker_jobs_ended_total{state="failed"} 1`)
	s.awaitPage(tracker, "/metrics", http.StatusOK, `jobtracker_tracker_attempts_ended_total{outcome="failed"} 1`)

	_, ofServer := get(server, "/metrics")
	_, ofTracker := get(tracker, "/metrics")
	served := namesIn(`# TYPE (jobtracker_\w+)`, ofServer+ofTracker)
	if documented := namesIn("`(jobtracker_\\w+)`", read("../../docs/configuration.md")); !slices.Equal(served, documented) {
		t.Errorf("served:     %v\ndocumented: %v", served, documented)
	}
	for _, name := range namesIn(`(jobtracker_\w+)`, read("../../deploy/prometheus/alerts.yaml")) {
		if !slices.Contains(served, strings.TrimSuffix(name, "_bucket")) {
			t.Errorf("the alert rules use %s, which no node serves", name)
		}
	}
	if strings.Contains(ofServer+ofTracker, "confidential") {
		t.Error("the plain port names a job")
	}

	s.Servers[1].Kill()
	s.awaitPage(server, "/readyz", http.StatusServiceUnavailable, "no leader")
	s.awaitPage(tracker, "/readyz", http.StatusServiceUnavailable, "not connected")
	s.awaitPage(server, "/healthz", http.StatusOK, "ok")
	s.awaitPage(tracker, "/healthz", http.StatusOK, "ok")

	for _, node := range []*testbed.Node{s.Servers[0], s.Trackers[0]} {
		node.Stop()
		for _, line := range strings.Split(strings.TrimSpace(read(node.Log)), "\n") {
			if !json.Valid([]byte(line)) {
				t.Errorf("%s logged %q", node.Name, line)
			}
		}
	}
}
