package scheduler

import (
	"slices"
	"time"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/fsm"
)

// shortestRift is how long a young job remembers that trackers could not reach each other.
const shortestRift = time.Minute

// rift is what one job has learnt from failed fetches. Of any two trackers between which one failed, the job shuns one.
// Moving only the tasks concerned would not do: two trackers that cannot reach each other would swap them for ever.
type rift struct {
	blame   map[*tracker]int // the failed fetches in which it took part, at either end
	shunned map[*tracker]bool
	until   time.Time
}

func (r *rift) expire(now time.Time) {
	if !now.Before(r.until) {
		*r = rift{}
	}
}

// learnRift shuns the end that has failed more fetches, or else the holder. It never shuns the last tracker.
func (s *Scheduler) learnRift(now time.Time, reduce *run, unfetchable []*api.AttemptID) {
	if len(unfetchable) == 0 {
		return
	}
	j, fetcher := reduce.stage.job, reduce.tracker
	holders := s.holdersOf(s.state.Job(j.seq), unfetchable, fetcher)
	if len(holders) == 0 {
		return
	}
	r := &j.rift
	if r.expire(now); r.blame == nil {
		*r = rift{blame: map[*tracker]int{}, shunned: map[*tracker]bool{}}
	}
	// The fault may pass, but to find that it has not costs a run of the maps. So each try waits for the job to treble its age.
	r.until = now.Add(max(shortestRift, 2*now.Sub(j.arrived)))
	r.blame[fetcher] += len(holders)
	for _, holder := range holders {
		r.blame[holder]++
	}
	holders = slices.DeleteFunc(holders, func(t *tracker) bool { return r.shunned[t] })
	if slices.ContainsFunc(holders, func(t *tracker) bool { return r.blame[t] < r.blame[fetcher] }) {
		r.shunned[fetcher] = true
	}
	if !r.shunned[fetcher] {
		for _, holder := range holders {
			r.shunned[holder] = true
		}
	}
}

// holdersOf lists the other trackers that held the outputs. It leaves out those that are down, which explains the failure.
func (s *Scheduler) holdersOf(record *fsm.Job, outputs []*api.AttemptID, fetcher *tracker) (holders []*tracker) {
	if record == nil {
		return nil
	}
	seen := map[*tracker]bool{fetcher: true}
	for _, output := range outputs {
		key := output.Key()
		task := record.Task(api.TaskKind_MAP, key.Task)
		if t := s.trackers[task.Detail.GetTracker()]; t != nil && t.up && task.Winner == key.Number && !seen[t] {
			seen[t], holders = true, append(holders, t)
		}
	}
	return holders
}
