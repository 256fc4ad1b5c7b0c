package server

import (
	"errors"
	"strings"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/fsm"
	"github.com/jobtracker/jobtracker/internal/metrics"
)

// meters are a server's metrics. Those of trackers and slots are 0 on a follower.
type meters struct {
	set     *metrics.Set
	commits metrics.Histogram
}

func (s *Server) newMeters() *meters {
	set, r := metrics.New(), s.replica
	locked := func(read func() int) func() float64 {
		return func() float64 {
			r.mu.Lock()
			defer r.mu.Unlock()
			return float64(read())
		}
	}
	set.Flag("server_is_leader", "Whether this server leads.", func() bool {
		t, _ := r.leading()
		return t != nil
	})
	set.Flag("server_has_leader", "Whether this server knows of a leader.", func() bool { return s.ready() == nil })
	set.Gauge("server_term", "The Raft term.", func() float64 {
		_, term, _ := s.node.Leader()
		return float64(term)
	})
	set.Gauge("server_applied_index", "The last log entry applied here.", locked(func() int { return int(r.applied) }))
	set.Gauge("jobs_live", "Jobs that have not ended.", locked(func() int { return r.state.LiveJobs() }))
	set.Gauge("tasks_pending", "Tasks that wait for an attempt.", locked(func() int { return countTasks(r.state, (*api.TaskCounts).GetPending) }))
	set.Gauge("tasks_running", "Tasks that have an attempt.", locked(func() int { return countTasks(r.state, (*api.TaskCounts).GetRunning) }))
	for state := api.JobState_SUCCEEDED; state <= api.JobState_KILLED; state++ {
		set.CounterFunc("jobs_ended_total", "Ends of jobs that this process has applied.",
			locked(func() int { return r.ended[state] }), "state", strings.ToLower(state.String()))
	}
	set.Gauge("slots", "Slots of the trackers that are connected.", locked(func() int {
		if r.term == nil || r.term.leader.Scheduler() == nil {
			return 0
		}
		return int(r.term.leader.Scheduler().Slots())
	}))
	for number, name := range api.TrackerStatus_Health_name {
		set.Gauge("trackers", "Trackers by their health.",
			locked(func() int { return r.countTrackers(api.TrackerStatus_Health(number)) }), "health", strings.ToLower(name))
	}
	return &meters{set, set.Histogram("commit_seconds", "Time from proposing a log entry to applying it.")}
}

func countTasks(state *fsm.State, of func(*api.TaskCounts) uint32) (count int) {
	for job := range state.Jobs() {
		count += int(of(job.Status().Maps) + of(job.Status().Reduces))
	}
	return count
}

func (r *replica) countTrackers(health api.TrackerStatus_Health) (count int) {
	if r.term == nil || r.term.leader.Scheduler() == nil {
		return 0
	}
	for _, tracker := range r.term.trackerStatuses(r.state) {
		if tracker.Health == health {
			count++
		}
	}
	return count
}

// ready says why this server cannot take requests.
func (s *Server) ready() error {
	if leader, _, _ := s.node.Leader(); leader == "" {
		return errors.New("there is no leader")
	}
	return nil
}
