package metrics

import (
	"errors"
	"io"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jobtracker/jobtracker/internal/auth"
	"github.com/jobtracker/jobtracker/internal/config"
	"github.com/jobtracker/jobtracker/test/must"
)

func TestServe(t *testing.T) {
	holder := must.Get(auth.NewHolder(must.Get(config.NewCluster([]string{"127.0.0.1:1"})).Tracker.Credentials))
	var isReady atomic.Bool
	ready := func() error {
		if !isReady.Load() {
			return errors.New("no leader")
		}
		return nil
	}
	set := New()
	set.Counter("ends_total", "Ends.", "state", "good").Add(2)
	set.Counter("ends_total", "Ends.", "state", "bad")
	set.Flag("ready", "Ready.", isReady.Load)
	set.Histogram("wait_seconds", "Waits.").Observe(time.Second)

	listener := must.Get(net.Listen("tcp", "127.0.0.1:0"))
	address := listener.Addr().String()
	if _, err := set.Serve(address, holder, ready); err == nil || !strings.Contains(err.Error(), "metrics_listen") {
		t.Errorf("a port in use gave %v", err)
	}
	defer set.serve(listener, holder, ready)()
	expect := func(path string, status int, parts ...string) {
		t.Helper()
		response, err := http.Get("http://" + address + path)
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		body := string(must.Get(io.ReadAll(response.Body)))
		for _, part := range parts {
			if response.StatusCode != status || !strings.Contains(body, part) {
				t.Errorf("%s: got %d %q, want %d with %q", path, response.StatusCode, body, status, part)
			}
		}
	}
	expect("/healthz", http.StatusOK, "ok")
	expect("/readyz", http.StatusServiceUnavailable, "no leader")
	isReady.Store(true)
	expect("/readyz", http.StatusOK, "ok")
	expect("/debug/pprof/", http.StatusNotFound, "not found")
	expect("/metrics", http.StatusOK, `jobtracker_ends_total{state="good"} 2`, `jobtracker_ends_total{state="bad"} 0`,
		"jobtracker_ready 1", "jobtracker_wait_seconds_sum 1", "jobtracker_credentials_expiry_timestamp_seconds", "go_goroutines")
}
