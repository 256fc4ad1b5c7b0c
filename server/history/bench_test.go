package history

import (
	"io"
	"testing"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/test/must"
)

func storeJobs(b *testing.B, jobs, tasks int) *Store {
	s := openStore(b)
	m := newModel()
	for seq := range uint64(jobs) {
		s.Append(m.submit())
		for left := tasks; left > 0; left -= 100 {
			s.Append(m.run(seq+1, min(left, 100), nil))
		}
		s.Append(m.end(seq + 1))
		m.events[seq+1] = nil
	}
	flush(b, s)
	return s
}

func BenchmarkStoreTask(b *testing.B) { storeJobs(b, 1, b.N) }

func BenchmarkStoreJob(b *testing.B) { storeJobs(b, b.N, 1) }

func BenchmarkSearch100000Jobs(b *testing.B) {
	s := storeJobs(b, 100_000, 1)
	for b.Loop() {
		_, err := s.List(0, 50, func(*api.JobStatus) bool { return false })
		must.OK(b, err)
	}
}

func BenchmarkMillionTasks(b *testing.B) {
	s := storeJobs(b, 1, 1_000_000)
	for name, read := range map[string]func() error{
		"notable":  func() error { _, err := s.Events(1, 0, api.EventFilter_EVENTS_NOTABLE); return err },
		"tracker":  func() error { _, err := s.TrackerOf(api.AttemptKey{Job: 1, Task: 1_999_999}); return err },
		"snapshot": func() error { p := s.Snapshot(); defer p.Release(); _, err := p.WriteTo(io.Discard); return err },
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				must.OK(b, read())
			}
		})
	}
}
