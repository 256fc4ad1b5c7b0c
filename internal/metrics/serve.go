package metrics

import (
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/jobtracker/jobtracker/internal/auth"
)

const (
	requestTimeout = 10 * time.Second
	maxScrapes     = 8
	maxHeaderBytes = 16 << 10
)

// Serve answers /metrics, /healthz and /readyz at address until stop is called, and adds the metrics
// of the process and of its credentials. Ready says why the node is not ready. An empty address serves nothing.
func (s *Set) Serve(address string, holder *auth.Holder, ready func() error) (stop func(), err error) {
	if address == "" {
		return func() {}, nil
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("metrics_listen: %w", err)
	}
	return s.serve(listener, holder, ready), nil
}

func (s *Set) serve(listener net.Listener, holder *auth.Holder, ready func() error) (stop func()) {
	s.registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	s.Gauge("credentials_expiry_timestamp_seconds", "When this node's credentials end, in Unix time.",
		func() float64 { return float64(holder.Identity().NotAfter.Unix()) })

	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(s.registry, promhttp.HandlerOpts{MaxRequestsInFlight: maxScrapes}))
	mux.Handle("GET /healthz", probe(func() error { return nil }))
	mux.Handle("GET /readyz", probe(ready))
	server := &http.Server{
		Handler: mux, MaxHeaderBytes: maxHeaderBytes,
		ReadTimeout: requestTimeout, WriteTimeout: requestTimeout, IdleTimeout: 2 * time.Minute,
	}
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		_ = server.Serve(listener) // It ends only when it is closed.
	}()
	return func() {
		_ = server.Close()
		<-stopped
	}
}

func probe(check func() error) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if err := check(); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	}
}
