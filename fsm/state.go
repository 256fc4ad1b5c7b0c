package fsm

import (
	"fmt"

	"github.com/tidwall/btree"

	"github.com/jobtracker/jobtracker/api"
)

// State is everything that the log has established, apart from the history of events.
type State struct {
	// Snapshots share these. The trees copy on write, and their values are replaced, never changed.
	cluster       *api.ClusterRecord
	jobs          btree.Map[uint64, *Job]
	trackers      btree.Map[string, *api.TrackerRecord]
	queues        btree.Map[string, *api.Queue]
	notifications btree.Map[uint64, *api.Notification]
	chunks        chunkStore
	keys          keyLog

	// generation rises with each snapshot. A job of an older one is copied before it changes.
	generation uint64

	// Indexes, rebuilt by Load.
	placed     placements
	writers    map[string]*api.JobID // by output
	specBytes  int                   // of the live jobs
	splitBytes int                   // likewise

	events []*api.Event // of the entry being applied
}

// New returns the state of an empty log.
func New() *State {
	return &State{
		cluster: &api.ClusterRecord{},
		keys:    newKeyLog(),
		placed:  placements{},
		writers: map[string]*api.JobID{},
	}
}

// Answer is the outcome of one command. A command that was refused changed nothing.
type Answer struct {
	Job *api.JobID // of a submission
	Err error
}

// Apply is the only way in which the state changes. It returns one answer for each command.
func (s *State) Apply(entry *api.Entry) ([]*api.Event, []Answer) {
	s.cluster.TimeUs = max(s.cluster.TimeUs, entry.TimeUs)
	answers := make([]Answer, len(entry.Commands))
	for i, command := range entry.Commands {
		answers[i] = s.applyOnce(command)
	}
	events := s.events
	s.events = nil
	return events, answers
}

func (s *State) applyOnce(command *api.Command) Answer {
	if len(command.Key) == 0 {
		return s.apply(command)
	}
	key := keyOf(command.Key)
	if job, seen := s.keys.find(key); seen {
		return Answer{Job: job}
	}
	answer := s.apply(command)
	if answer.Err == nil {
		s.keys.add(key, answer.Job, s.now())
	}
	return answer
}

func (s *State) apply(command *api.Command) (answer Answer) {
	switch op := command.Op.(type) {
	case *api.Command_Launch:
		answer.Err = s.launch(op.Launch)
	case *api.Command_EndAttempt:
		answer.Err = s.report(op.EndAttempt)
	case *api.Command_Submit:
		answer.Job, answer.Err = s.submit(op.Submit)
	case *api.Command_PutChunk:
		answer.Err = s.chunks.put(op.PutChunk, s.now())
	case *api.Command_AddSplits:
		answer.Err = s.addSplits(op.AddSplits)
	case *api.Command_KillJob:
		answer.Err = s.killJob(op.KillJob)
	case *api.Command_SetPriority:
		answer.Err = s.setPriority(op.SetPriority)
	case *api.Command_KillAttempt:
		answer.Err = s.killAttempt(op.KillAttempt)
	case *api.Command_LoseOutput:
		answer.Err = s.loseOutput(op.LoseOutput)
	case *api.Command_JoinTracker:
		answer.Err = s.joinTracker(op.JoinTracker)
	case *api.Command_LoseTracker:
		answer.Err = s.loseTracker(op.LoseTracker)
	case *api.Command_DrainTracker:
		answer.Err = s.drainTracker(op.DrainTracker)
	case *api.Command_SetQueue:
		answer.Err = s.setQueue(op.SetQueue)
	case *api.Command_DeleteQueue:
		answer.Err = s.deleteQueue(op.DeleteQueue)
	case *api.Command_BeginTerm:
		s.beginTerm(op.BeginTerm)
	case *api.Command_Revoke:
		s.revoke(op.Revoke)
	case *api.Command_Notified:
		s.notifications.Delete(op.Notified.GetJob())
	case *api.Command_Retire:
		s.announce(&api.Event{Type: api.Event_HISTORY_RETIRED, RetiredThrough: op.Retire.GetThrough()})
	case *api.Command_Expire:
		s.expire()
	default:
		answer.Err = api.Refuse(api.Refusal_INVALID, "the command is empty or unknown")
	}
	return answer
}

func (s *State) now() int64 { return s.cluster.TimeUs }

// announce emits an event that belongs to no job.
func (s *State) announce(event *api.Event) {
	event.TimeUs = s.now()
	s.events = append(s.events, event)
}

// record emits the next event of a job's history.
func (s *State) record(job *Job, event *api.Event) {
	status := job.Status()
	event.Job, event.Index = status.Id.Seq, status.Events
	status.Events++
	s.announce(event)
}

// edit returns a live job that may be changed, or nil.
func (s *State) edit(seq uint64) *Job {
	job := s.Job(seq)
	if job != nil && job.generation != s.generation {
		job = job.clone(s.generation)
		s.jobs.Set(seq, job)
	}
	return job
}

func conflict(format string, args ...any) error {
	return api.Refuse(api.Refusal_CONFLICT, format, args...)
}

func notLive(seq uint64) error {
	return api.Refuse(api.Refusal_NOT_FOUND, "job %d has ended, or never was", seq)
}

func times(n uint32) string {
	if n == 1 {
		return "once"
	}
	return fmt.Sprintf("%d times", n)
}
