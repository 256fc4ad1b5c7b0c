package scheduler

import (
	"cmp"
	"math"
	"time"

	"github.com/jobtracker/jobtracker/api"
)

// Slots counts the slots of the trackers that take work.
func (s *Scheduler) Slots() uint32 { return uint32(min(s.slots, math.MaxUint32)) }

// JobProgress says how far a live job's maps and reduces have come, from 0 to 1.
func (s *Scheduler) JobProgress(seq uint64) (maps, reduces float32) {
	j := s.jobs[seq]
	if j == nil {
		return 0, 0
	}
	status := s.state.Job(seq).Status()
	return j.stages[api.TaskKind_MAP].progress(status.Maps), j.stages[api.TaskKind_REDUCE].progress(status.Reduces)
}

func (st *stage) progress(counts *api.TaskCounts) float32 {
	if counts.Total == 0 {
		return 0
	}
	done := float64(counts.Succeeded + counts.Failed)
	for _, r := range st.runs {
		if !r.backup {
			done += r.fraction()
		}
	}
	return float32(min(done/float64(counts.Total), 1))
}

// fraction is for people. It stops short of 1, as input that was read is not yet work done.
func (r *run) fraction() float64 {
	const whenFed = 0.9
	switch p := r.report; {
	case p.GetPhase() == api.Progress_FEEDING && p.TotalBytes > 0:
		return whenFed * min(float64(p.DoneBytes)/float64(p.TotalBytes), 1)
	case p.GetPhase() == api.Progress_FINISHING, p.GetPhase() == api.Progress_COMPUTING && p.TotalBytes > 0:
		return whenFed
	default:
		return 0
	}
}

// AttemptProgress returns an attempt's latest report, or nil. It must not be changed.
func (s *Scheduler) AttemptProgress(key api.AttemptKey) *api.Progress {
	if r := s.runs[key]; r != nil {
		return r.report
	}
	return nil
}

// TrackerStatus describes a tracker, which may be lost. It returns nil for a name that the state does not have.
func (s *Scheduler) TrackerStatus(name string) *api.TrackerStatus {
	record, t := s.state.Tracker(name), s.trackers[name]
	if record == nil {
		return nil
	}
	running, outputs := s.state.Load(name)
	status := &api.TrackerStatus{Info: record.Info, SinceUs: record.SinceUs, Attempts: uint32(running), Used: &api.Resources{}}
	if t == nil {
		status.Health = api.TrackerStatus_LOST
		return status
	}
	status.Used, status.Slowness = t.inUse(), float32(t.speed.factor)
	switch {
	case !t.up:
		status.Health = api.TrackerStatus_SILENT
	case t.draining && running+outputs == 0:
		status.Health = api.TrackerStatus_DRAINED
	case t.draining:
		status.Health = api.TrackerStatus_DRAINING
		status.Detail = "waiting for " + plural(int64(running), "attempt") + " and the readers of " + plural(int64(outputs), "map output")
	case t.unfit != "":
		status.Health, status.Detail = api.TrackerStatus_UNFIT, t.unfit
	case t.aside.active():
		status.Health = api.TrackerStatus_SET_ASIDE
		status.Detail = "until " + t.aside.until.UTC().Format(time.TimeOnly) + " UTC: " + t.aside.why
	}
	return status
}

func (t *tracker) inUse() *api.Resources {
	used := &api.Resources{Slots: uint32(t.slots.busy), Named: map[string]uint32{}}
	for r, g := range t.other {
		if r.kind == memoryKind {
			used.MemoryBytes = uint64(g.busy)
		} else if g.busy > 0 {
			used.Named[r.name] = uint32(g.busy)
		}
	}
	return used
}

// QueueStatuses describes the queues, by name.
func (s *Scheduler) QueueStatuses() []*api.QueueStatus {
	var statuses []*api.QueueStatus
	level := s.waterLevel()
	for settings := range s.state.Queues() {
		q := cmp.Or(s.queueByName[settings.Name], &queue{})
		statuses = append(statuses, &api.QueueStatus{
			Queue: settings, Jobs: uint32(q.jobs), UsedSlots: uint32(q.used),
			PendingTasks: uint64(q.pendingTasks), FairSlots: float32(q.fairSlots(level)),
		})
	}
	return statuses
}

// fairSlots is what the queue would hold in the long run, if each unit of weight got level slots.
func (q *queue) fairSlots(level float64) float64 {
	return min(max(level*q.weight(), float64(q.guaranteed)), float64(min(q.used+q.pendingSlots, q.ceiling)))
}

// waterLevel finds, by halving, the level at which the queues' fair shares fill the cluster.
func (s *Scheduler) waterLevel() float64 {
	low, high := 0.0, float64(s.slots)
	for range 50 {
		level, sum := (low+high)/2, 0.0
		for _, q := range s.queues {
			sum += q.fairSlots(level)
		}
		if sum > float64(s.slots) {
			high = level
		} else {
			low = level
		}
	}
	return low
}
