package fsm

import (
	"iter"

	"github.com/tidwall/btree"

	"github.com/jobtracker/jobtracker/api"
)

// Cluster returns the cluster's id, elections and revoked credentials.
func (s *State) Cluster() *api.ClusterRecord { return s.cluster }

// Job returns a job that has not ended, or nil. It is good until the next Apply.
func (s *State) Job(seq uint64) *Job {
	job, _ := s.jobs.Get(seq)
	return job
}

// LiveJobs counts the jobs that have not ended.
func (s *State) LiveJobs() int { return s.jobs.Len() }

// Jobs yields the live jobs, oldest first.
func (s *State) Jobs() iter.Seq[*Job] { return values(&s.jobs) }

// JobsDownFrom yields the live jobs up to seq, newest first.
func (s *State) JobsDownFrom(seq uint64) iter.Seq[*Job] {
	return func(yield func(*Job) bool) {
		s.jobs.Descend(seq, func(_ uint64, job *Job) bool { return yield(job) })
	}
}

// Attempt returns an attempt that is running or unclean.
func (s *State) Attempt(key api.AttemptKey) (Attempt, bool) {
	if job := s.Job(key.Job); job != nil {
		return job.Attempt(key)
	}
	return Attempt{}, false
}

// RunsOn reports whether the log has the attempt running on the tracker.
func (s *State) RunsOn(key api.AttemptKey, tracker string) bool {
	attempt, ok := s.Attempt(key)
	return ok && attempt.Running() && attempt.Tracker == tracker
}

// RunningOn returns the attempts running on a tracker, in order.
func (s *State) RunningOn(tracker string) []api.AttemptKey { return sorted(s.placed[tracker].running) }

// OutputsOn returns the map attempts whose outputs are on a tracker and still needed, in order.
func (s *State) OutputsOn(tracker string) []api.AttemptKey { return sorted(s.placed[tracker].outputs) }

// Load counts what RunningOn and OutputsOn would return.
func (s *State) Load(tracker string) (running, outputs int) {
	return len(s.placed[tracker].running), len(s.placed[tracker].outputs)
}

// Tracker returns a tracker, which may be lost, or nil.
func (s *State) Tracker(name string) *api.TrackerRecord {
	tracker, _ := s.trackers.Get(name)
	return tracker
}

// Trackers yields the trackers by name, recently lost ones too.
func (s *State) Trackers() iter.Seq[*api.TrackerRecord] { return values(&s.trackers) }

// Queue returns a queue, or nil. DefaultQueue always exists.
func (s *State) Queue(name string) *api.Queue {
	queue, _ := s.queues.Get(name)
	return queue
}

// Queues yields the queues by name.
func (s *State) Queues() iter.Seq[*api.Queue] { return values(&s.queues) }

// Chunk returns shipped content by its SHA-256.
func (s *State) Chunk(hash []byte) ([]byte, bool) {
	held, ok := s.chunks.byHash.Get(string(hash))
	return held.data, ok
}

// Notifications yields the calls that are owed to ended jobs' URLs.
func (s *State) Notifications() iter.Seq[*api.Notification] { return values(&s.notifications) }

func values[K ~uint32 | ~uint64 | ~string, V any](tree *btree.Map[K, V]) iter.Seq[V] {
	return func(yield func(V) bool) {
		tree.Scan(func(_ K, value V) bool { return yield(value) })
	}
}
