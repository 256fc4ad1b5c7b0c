// Package metrics serves a node's Prometheus metrics, health and readiness on a plain port.
// Whoever reaches that port can read it, so no metric may name a job, a user or a path.
package metrics

import (
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

const namespace = "jobtracker"

// Set is one node's metrics. Names get the prefix jobtracker_, and labels are pairs of a name and a value.
// One name may be added many times, with the same help and other label values.
type Set struct{ registry *prometheus.Registry }

// New makes an empty Set.
func New() *Set { return &Set{prometheus.NewRegistry()} }

// Counter only rises.
type Counter struct{ counter prometheus.Counter }

// Add is safe for concurrent use.
func (c Counter) Add(n int) { c.counter.Add(float64(n)) }

// Histogram records durations, from 100 µs to 26 s.
type Histogram struct{ histogram prometheus.Histogram }

// Observe is safe for concurrent use.
func (h Histogram) Observe(d time.Duration) { h.histogram.Observe(d.Seconds()) }

// Counter adds a counter, whose name should end in _total.
func (s *Set) Counter(name, help string, labels ...string) Counter {
	counter := prometheus.NewCounter(prometheus.CounterOpts(options(name, help, labels)))
	s.registry.MustRegister(counter)
	return Counter{counter}
}

// CounterFunc adds a counter that is read at each scrape, from any goroutine.
func (s *Set) CounterFunc(name, help string, read func() float64, labels ...string) {
	s.registry.MustRegister(prometheus.NewCounterFunc(prometheus.CounterOpts(options(name, help, labels)), read))
}

// Gauge adds a value that is read at each scrape, from any goroutine.
func (s *Set) Gauge(name, help string, read func() float64, labels ...string) {
	s.registry.MustRegister(prometheus.NewGaugeFunc(prometheus.GaugeOpts(options(name, help, labels)), read))
}

// Flag adds a gauge that is 1 or 0.
func (s *Set) Flag(name, help string, read func() bool) {
	s.Gauge(name, help, func() float64 {
		if read() {
			return 1
		}
		return 0
	})
}

// Histogram adds a histogram, whose name should end in _seconds.
func (s *Set) Histogram(name, help string) Histogram {
	histogram := prometheus.NewHistogram(prometheus.HistogramOpts{
		Namespace: namespace, Name: name, Help: help, Buckets: prometheus.ExponentialBuckets(100e-6, 2, 19),
	})
	s.registry.MustRegister(histogram)
	return Histogram{histogram}
}

func options(name, help string, labels []string) prometheus.Opts {
	opts := prometheus.Opts{Namespace: namespace, Name: name, Help: help, ConstLabels: prometheus.Labels{}}
	for pair := range slices.Chunk(labels, 2) {
		opts.ConstLabels[pair[0]] = pair[1]
	}
	return opts
}
