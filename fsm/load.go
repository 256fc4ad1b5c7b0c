package fsm

import (
	"errors"
	"fmt"

	"google.golang.org/protobuf/proto"

	"github.com/jobtracker/jobtracker/api"
)

// Load rebuilds a state from a snapshot's records. It calls next up to the EndRecord, and no further.
func Load(next func() (*api.Record, error)) (*State, error) {
	loader := loader{state: New()}
	for {
		record, err := next()
		if err == nil {
			err = loader.add(record)
		}
		if err != nil {
			return nil, fmt.Errorf("read the snapshot's state: %w", err)
		}
		if record.GetEnd() != nil {
			loader.state.index()
			return loader.state, nil
		}
	}
}

type loader struct {
	state *State
	job   *Job // the latest
}

func (l *loader) add(record *api.Record) error {
	s := l.state
	switch item := record.Item.(type) {
	case *api.Record_Cluster:
		if item.Cluster.Version > api.FormatVersion {
			return fmt.Errorf("it has format %d, and this build knows %d; upgrade this server", item.Cluster.Version, api.FormatVersion)
		}
		s.cluster = item.Cluster
	case *api.Record_Tracker:
		s.trackers.Set(item.Tracker.GetInfo().GetName(), item.Tracker)
	case *api.Record_Queue:
		s.queues.Set(item.Queue.Name, item.Queue)
	case *api.Record_Notification:
		s.notifications.Set(item.Notification.GetJob().GetSeq(), item.Notification)
	case *api.Record_Chunk:
		s.chunks.set(string(item.Chunk.Hash), chunk{item.Chunk.Data, item.Chunk.References, item.Chunk.KeepUntilUs})
	case *api.Record_Key:
		s.keys.add(keyOf(item.Key.Key), item.Key.Job, item.Key.TimeUs)
	case *api.Record_Job:
		if status := item.Job.GetStatus(); status.GetId() == nil || status.Maps == nil || status.Reduces == nil || status.Counters == nil {
			return errors.New("a job has no status")
		}
		l.job = &Job{record: item.Job, spec: &api.JobSpec{}}
		s.jobs.Set(l.job.Seq(), l.job)
	case *api.Record_End:
	default:
		if l.job == nil {
			return errors.New("a record belongs to no job")
		}
		return l.job.load(record)
	}
	return nil
}

func (j *Job) load(record *api.Record) error {
	switch item := record.Item.(type) {
	case *api.Record_Spec:
		j.spec = item.Spec
	case *api.Record_Splits:
		j.splits = append(j.splits, item.Splits.Splits...)
	case *api.Record_Tasks:
		kind := item.Tasks.Kind
		for _, pending := range item.Tasks.Pending {
			j.pending.add(packTask(kind, pending.Start), packTask(kind, pending.End))
		}
		for _, task := range item.Tasks.Tasks {
			j.manifestBytes += len(task.Detail.GetManifest())
			j.tasks.set(packTask(kind, task.Index), loadTask(task))
		}
	case *api.Record_Attempt:
		stored := item.Attempt
		j.attempts.Set(packAttempt(stored.Id.Key()), Attempt{
			Key: stored.Id.Key(), Tracker: stored.Tracker, State: stored.State,
			LaunchedUs: stored.LaunchedUs, Backup: stored.Backup, CleanupTries: stored.CleanupTries,
		})
	default:
		return errors.New("a record is of an unknown kind")
	}
	return nil
}

func loadTask(record *api.TaskRecord) Task {
	task := Task{
		State: TaskState(record.State), Attempts: record.Attempts, Failures: record.Failures, Losses: record.Losses,
		Winner: record.Winner, HasWinner: record.HasWinner, Detail: record.Detail, Manifest: string(record.Detail.GetManifest()),
	}
	if task.Manifest != "" {
		if task.Detail.Manifest = nil; proto.Size(task.Detail) == 0 {
			task.Detail = nil
		}
	}
	return task
}

func (s *State) index() {
	for job := range s.Jobs() {
		s.specBytes += proto.Size(job.spec)
		s.splitBytes += job.splitBytes()
		if job.hasOutput() {
			s.writers[job.spec.Output] = job.Status().Id
		}
		for attempt := range job.Attempts() {
			if attempt.Running() {
				s.placed.on(attempt.Tracker).running[attempt.Key] = struct{}{}
			}
		}
		job.neededOutputs(func(tracker string, key api.AttemptKey) { s.placed.on(tracker).outputs[key] = struct{}{} })
	}
}
