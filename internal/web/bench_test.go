package web

import (
	"fmt"
	"net/http"
	"path/filepath"
	"testing"

	"github.com/jobtracker/jobtracker/internal/config"
	"github.com/jobtracker/jobtracker/test/bench/fleet"
	"github.com/jobtracker/jobtracker/test/testbed"
)

// BenchmarkRequests times whole requests against three real servers. Twenty simulated trackers make the histories.
func BenchmarkRequests(b *testing.B) {
	cluster := testbed.ForTest(b, testbed.Options{Trackers: testbed.None})
	trackers, err := fleet.New(filepath.Join(cluster.Dir, config.TrackerFile))
	if err != nil {
		b.Fatal(err)
	}
	defer trackers.Close()
	trackers.Add(20, 32)
	admin := serve(b, cluster.Client, Options{})
	measure := func(b *testing.B, name string, request func(s *site) answer) {
		b.Run(name, func(b *testing.B) {
			s, bytes := &site{b, admin.base, admin.http}, 0
			for b.Loop() {
				bytes = len(request(s).has(http.StatusOK).body)
			}
			b.ReportMetric(float64(bytes), "bytes")
		})
	}
	get := func(b *testing.B, name, path string) { measure(b, name, func(s *site) answer { return s.get(path) }) }

	for _, tasks := range []int{100, 1_000_000} {
		b.Run(fmt.Sprint(tasks, " tasks"), func(b *testing.B) {
			s := &site{b, admin.base, &http.Client{}}
			job := s.wait(s.submit(fmt.Sprintf(`{"command": ["true"], "array": "1-%d"}`, tasks))).ID
			measure(b, "first sight", func(s *site) answer { return serve(s, cluster.Client, Options{}).get("/jobs/" + job) })
			measure(b, "first whole", func(s *site) answer { return serve(s, cluster.Client, Options{}).whole("/jobs/" + job) })
			s.whole("/jobs/" + job)
			get(b, "job", "/jobs/"+job)
			get(b, "last attempts", fmt.Sprint("/jobs/", job, "/attempts?page=", tasks/rowsPerPage))
			get(b, "API status", jobsPath+"/"+job)
			get(b, "API history", fmt.Sprint(jobsPath, "/", job, "/history?from=", tasks))
		})
	}
	measure(b, "API submit", func(s *site) answer { return s.post(jobsPath, `{"command": ["true"]}`) })
	get(b, "API list", jobsPath)
	get(b, "cluster", "/")
	get(b, "jobs", "/jobs")
}
