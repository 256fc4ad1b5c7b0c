package scheduler

import (
	"fmt"
	"time"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/fsm"
)

// fullPatience is how long every disk may be full before a job has to give its space up.
const fullPatience = 5 * time.Minute

// freeFullDisks acts only when no tracker takes work. Map output goes when its job ends, so
// a job that has filled every disk would otherwise stop the cluster, and could not even be killed.
func (p *plan) freeFullDisks() {
	full := p.anUnfitTracker()
	if full == nil {
		p.fitSeen = p.now
		return
	}
	var largest *fsm.Job
	for record := range p.state.Jobs() {
		switch kind := record.Kind(); {
		case kind == api.TaskKind_COMMIT || kind == api.TaskKind_ABORT:
			if key := record.NextAttempt(kind, 0); record.IsPending(kind, 0) && p.runs[key] == nil && !p.full() {
				p.launch(p.jobs[key.Job], key, full, "")
			}
		case heldBytes(record) > heldBytes(largest):
			largest = record
		}
	}
	if largest != nil && p.now.Sub(p.fitSeen) >= fullPatience {
		p.fitSeen = p.now
		p.commands = append(p.commands, &api.Command{Op: &api.Command_KillJob{KillJob: &api.KillJob{Job: largest.Seq(), Reason: fmt.Sprintf(
			"every tracker's disk had been full for %s, and this job held the most map output; add disk space, or use a combiner", fullPatience)}}})
	}
}

// anUnfitTracker returns nil if any tracker takes work.
func (s *Scheduler) anUnfitTracker() *tracker {
	if s.seatedTrackers() > 0 {
		return nil
	}
	for record := range s.state.Trackers() {
		if t := s.trackers[record.Info.Name]; t != nil && t.up && t.unfit != "" && !t.draining {
			return t
		}
	}
	return nil
}

// heldBytes is about the space that the end of a stalled job would free. The job may be nil.
func heldBytes(job *fsm.Job) int64 {
	if job == nil {
		return 0
	}
	status := job.Status()
	if status.Reduces.Total == 0 || status.Maps.Running+status.Reduces.Running > 0 {
		return 0
	}
	return int64(status.Maps.Succeeded) + status.Counters.Get(api.Counter_MAP_OUTPUT_BYTES)
}
