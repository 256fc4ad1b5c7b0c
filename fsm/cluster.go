package fsm

import (
	"slices"
	"strconv"
	"time"

	"github.com/jobtracker/jobtracker/api"
)

const (
	keptElections = 100
	// restoreGap is more attempts than a task is likely to have had after a backup was taken.
	restoreGap = 1000

	minuteUs          = int64(time.Minute / time.Microsecond)
	lostTrackerKeepUs = 24 * 60 * minuteUs
)

func (s *State) beginTerm(command *api.BeginTerm) {
	cluster := s.cluster
	if cluster.Id != command.GetClusterId() {
		s.refound(command.GetClusterId())
	}
	recent := cluster.Elections[max(0, len(cluster.Elections)-keptElections+1):]
	cluster.Elections = append(slices.Clip(recent), &api.Election{Term: command.GetTerm(), Leader: command.GetLeader(), TimeUs: s.now()})
}

// refound starts a cluster, or one restored from a backup, which knows nothing of what happened after it.
func (s *State) refound(id string) {
	stamp, _ := strconv.ParseUint(time.UnixMicro(s.now()).UTC().Format("200601021504"), 10, 64)
	s.cluster.Id, s.cluster.Stamp, s.cluster.Version = id, max(stamp, s.cluster.Stamp+1), max(s.cluster.Version, 1)
	if s.Queue(DefaultQueue) == nil {
		s.queues.Set(DefaultQueue, &api.Queue{Name: DefaultQueue})
	}
	for _, seq := range s.jobs.Keys() {
		job := s.edit(seq)
		job.record.FirstNumber += restoreGap
		if job.Policy(api.TaskKind_MAP).GetAtMostOnce() && job.Status().Phase <= api.JobPhase_PHASE_TASKS {
			s.failJob(job, &api.JobFailure{Reason: "the cluster was restored, and cannot know which of these run-once commands have run"})
		}
	}
	for _, tracker := range s.trackers.Values() {
		if !tracker.Lost {
			s.lose(tracker, "the cluster was restored")
		}
	}
}

func (s *State) revoke(command *api.Revoke) {
	if !slices.Contains(s.cluster.Revoked, command.GetSerial()) {
		s.cluster.Revoked = append(slices.Clip(s.cluster.Revoked), command.GetSerial())
		s.announce(&api.Event{Type: api.Event_CREDENTIAL_REVOKED})
	}
}

// ExpiryDue reports whether an Expire command would drop anything. It scans the chunks and the trackers.
func (s *State) ExpiryDue(nowUs int64) bool {
	return s.keys.oldestExpired(nowUs) || len(s.chunks.idle(nowUs)) > 0 || len(s.forgottenTrackers(nowUs)) > 0
}

func (s *State) expire() {
	s.keys.expire(s.now())
	for _, hash := range s.chunks.idle(s.now()) {
		s.chunks.drop(hash)
	}
	for _, name := range s.forgottenTrackers(s.now()) {
		s.trackers.Delete(name)
	}
}

func (s *State) forgottenTrackers(nowUs int64) (names []string) {
	for tracker := range s.Trackers() {
		if tracker.Lost && tracker.SinceUs+lostTrackerKeepUs < nowUs {
			names = append(names, tracker.Info.Name)
		}
	}
	return names
}
