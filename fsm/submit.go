package fsm

import (
	"cmp"
	"strconv"

	"google.golang.org/protobuf/proto"

	"github.com/jobtracker/jobtracker/api"
)

func (s *State) submit(command *api.Submit) (*api.JobID, error) {
	spec := command.GetSpec()
	if err := s.admit(spec); err != nil {
		return nil, err
	}
	s.cluster.LastJob++
	id := &api.JobID{Stamp: s.cluster.Stamp, Seq: s.cluster.LastJob}
	job := &Job{spec: spec, generation: s.generation, record: &api.JobRecord{
		Admin: command.Admin,
		Status: &api.JobStatus{
			Id:          id,
			Uid:         s.cluster.Id + "-" + strconv.FormatUint(id.Seq, 10),
			Name:        spec.Name,
			User:        command.User,
			Queue:       cmp.Or(spec.Queue, DefaultQueue),
			Priority:    spec.Priority,
			SubmittedUs: s.now(),
			Maps:        &api.TaskCounts{Total: countItems(spec.GetArray())},
			Reduces:     &api.TaskCounts{Total: spec.GetMapReduce().GetReduces()},
			Counters:    &api.Counters{},
			Output:      spec.Output,
			Array:       spec.GetArray() != nil,
		},
	}}
	s.jobs.Set(id.Seq, job)
	s.specBytes += proto.Size(spec)
	s.chunks.hold(spec)
	s.record(job, &api.Event{Type: api.Event_JOB_SUBMITTED, Spec: spec, Priority: spec.Priority})
	if job.hasOutput() {
		s.writers[spec.Output] = id
		job.addPending(api.TaskKind_SETUP, 0, 1)
	} else {
		s.beginTasks(job)
	}
	return id, nil
}

func (s *State) admit(spec *api.JobSpec) error {
	if err := checkShape(spec); err != nil {
		return err
	}
	if s.jobs.Len() >= api.MaxLiveJobs {
		return api.Refuse(api.Refusal_OVER_LIMIT,
			"%d jobs are waiting or running, which is the limit; wait for some to end, or submit many commands as one array", api.MaxLiveJobs)
	}
	if s.specBytes > api.MaxLiveSpecBytes {
		return overLimit("the descriptions of the live jobs take %d MiB, which is the limit; wait for some to end", api.MaxLiveSpecBytes>>20)
	}
	if queue := cmp.Or(spec.Queue, DefaultQueue); s.Queue(queue) == nil {
		return api.Refuse(api.Refusal_INVALID,
			"there is no queue %q; `jobtracker queue list` shows the queues, and an admin can add one with `jobtracker queue set`", queue)
	}
	if writer := s.writers[spec.Output]; writer != nil {
		return api.Refuse(api.Refusal_OUTPUT_IN_USE,
			"output %s is being written by %s; choose another, or kill that job", spec.Output, writer.Name())
	}
	return s.chunks.checkPresent(spec)
}

// itemRanges are the tasks of an array that are to run.
func itemRanges(array *api.Array) []*api.IndexRange {
	if len(array.GetOnly()) > 0 {
		return array.Only
	}
	return []*api.IndexRange{{End: array.GetCount()}}
}

func countItems(array *api.Array) (count uint32) {
	for _, items := range itemRanges(array) {
		count += items.End - items.Start
	}
	return count
}

func (s *State) setPriority(command *api.SetPriority) error {
	job := s.edit(command.GetJob())
	if job == nil {
		return notLive(command.GetJob())
	}
	if err := checkPriority(command.Priority); err != nil {
		return err
	}
	job.Status().Priority = command.Priority
	s.record(job, &api.Event{Type: api.Event_JOB_PRIORITY_CHANGED, Priority: command.Priority})
	return nil
}
