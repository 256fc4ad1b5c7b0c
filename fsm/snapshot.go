package fsm

import (
	"iter"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/jobtracker/jobtracker/api"
)

const snapshotPage = 1024

// Snapshot is the state at one moment. It may be read on another goroutine while Apply goes on.
type Snapshot struct {
	state State
}

// Snapshot takes constant time. Like Apply, it needs the state to itself.
func (s *State) Snapshot() *Snapshot {
	s.generation++
	return &Snapshot{State{
		cluster:       proto.CloneOf(s.cluster),
		jobs:          *s.jobs.Copy(),
		trackers:      *s.trackers.Copy(),
		queues:        *s.queues.Copy(),
		notifications: *s.notifications.Copy(),
		chunks:        chunkStore{byHash: *s.chunks.byHash.Copy()},
		keys:          keyLog{oldestFirst: s.keys.oldestFirst},
	}}
}

// Records yields the stored form, which is the same for equal states. The last is an EndRecord.
// Each is good only until the next.
func (s *Snapshot) Records() iter.Seq[*api.Record] {
	return func(yield func(*api.Record) bool) {
		wanted := true
		s.state.write(func(record *api.Record) { wanted = wanted && yield(record) })
	}
}

func (s *State) write(emit func(*api.Record)) {
	emit(&api.Record{Item: &api.Record_Cluster{Cluster: s.cluster}})
	for tracker := range s.Trackers() {
		emit(&api.Record{Item: &api.Record_Tracker{Tracker: tracker}})
	}
	for queue := range s.Queues() {
		emit(&api.Record{Item: &api.Record_Queue{Queue: queue}})
	}
	for notification := range s.Notifications() {
		emit(&api.Record{Item: &api.Record_Notification{Notification: notification}})
	}
	s.chunks.byHash.Scan(func(hash string, stored chunk) bool {
		emit(&api.Record{Item: &api.Record_Chunk{Chunk: &api.ChunkRecord{
			Hash: []byte(hash), Data: stored.data, References: stored.references, KeepUntilUs: stored.keepUntilUs,
		}}})
		return true
	})
	for _, request := range s.keys.oldestFirst {
		emit(&api.Record{Item: &api.Record_Key{Key: &api.KeyRecord{Key: request.key[:], Job: request.job(), TimeUs: request.timeUs}}})
	}
	room := new(taskRecords)
	for job := range s.Jobs() {
		job.write(room, emit)
	}
	emit(&api.Record{Item: &api.Record_End{End: &api.EndRecord{}}})
}

func (j *Job) write(room *taskRecords, emit func(*api.Record)) {
	emit(&api.Record{Item: &api.Record_Job{Job: j.record}})
	emit(&api.Record{Item: &api.Record_Spec{Spec: j.spec}})
	for splits := range slices.Chunk(j.splits, snapshotPage) {
		emit(&api.Record{Item: &api.Record_Splits{Splits: &api.SplitPage{Splits: splits}}})
	}
	for kind := api.TaskKind_MAP; kind <= api.TaskKind_ABORT; kind++ {
		j.writeTasks(kind, room, emit)
	}
	for attempt := range j.Attempts() {
		emit(&api.Record{Item: &api.Record_Attempt{Attempt: &api.AttemptRecord{
			Id: attempt.Key.ID(), Tracker: attempt.Tracker, State: attempt.State,
			LaunchedUs: attempt.LaunchedUs, Backup: attempt.Backup, CleanupTries: attempt.CleanupTries,
		}}})
	}
}

func (j *Job) writeTasks(kind api.TaskKind, room *taskRecords, emit func(*api.Record)) {
	page := &api.TaskPage{Kind: kind}
	flushAt := func(size int) {
		if len(page.Pending)+len(page.Tasks) >= size {
			emit(&api.Record{Item: &api.Record_Tasks{Tasks: page}})
			page.Pending, page.Tasks = nil, page.Tasks[:0]
		}
	}
	for start, end := range j.pending.within(packTask(kind, 0), endOf(kind)) {
		page.Pending = append(page.Pending, &api.IndexRange{Start: start.index(), End: end.index()})
		flushAt(snapshotPage)
	}
	for index, task := range j.tasks.from(packTask(kind, 0)) {
		page.Tasks = append(page.Tasks, room[len(page.Tasks)].fill(index, task))
		flushAt(snapshotPage)
	}
	flushAt(1)
}

// taskRecords is used for page after page. Garbage for each of a million tasks would keep the collector running.
type taskRecords [snapshotPage]taskRecord

type taskRecord struct {
	record   api.TaskRecord
	detail   api.TaskDetail
	manifest []byte
}

func (r *taskRecord) fill(index uint32, task Task) *api.TaskRecord {
	r.record = api.TaskRecord{
		Index: index, State: uint32(task.State), Attempts: task.Attempts, Failures: task.Failures,
		Losses: task.Losses, Winner: task.Winner, HasWinner: task.HasWinner, Detail: task.Detail,
	}
	if task.Manifest != "" {
		r.manifest = append(r.manifest[:0], task.Manifest...)
		copyDetail(&r.detail, task.Detail)
		r.detail.Manifest, r.record.Detail = r.manifest, &r.detail
	}
	return &r.record
}
