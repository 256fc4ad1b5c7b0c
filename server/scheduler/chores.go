package scheduler

import (
	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/fsm"
)

// chore is a setup, commit, abort or cleanup that may be due. None takes a slot.
type chore struct {
	job *job
	key api.AttemptKey // for a cleanup, the attempt that is unclean
}

// listChore lets any tracker do an abort or a cleanup, so that a killed job ends even if no tracker has its labels.
func (s *Scheduler) listChore(j *job, key api.AttemptKey) {
	c := s.anywhere
	if key.Kind == api.TaskKind_SETUP || key.Kind == api.TaskKind_COMMIT {
		c = j.home
	}
	c.chores = append(c.chores, chore{j, key})
	if !key.Kind.IsWork() {
		j.listedChore = key
	}
}

func (p *plan) placeChores() {
	for _, c := range p.classes {
		for len(c.chores) > 0 && len(c.seats) > 0 && !p.full() {
			p.placeChore(c.chores[0])
			c.chores[0], c.chores = chore{}, c.chores[1:]
		}
	}
}

func (p *plan) placeChore(c chore) {
	j, key := c.job, c.key
	record := p.state.Job(j.seq)
	if key == j.listedChore {
		j.listedChore = api.AttemptKey{}
	}
	switch {
	case record == nil:
	case key.Kind.IsWork():
		if cleanup, due := record.NextCleanup(key); due && p.runs[cleanup] == nil {
			p.launch(j, cleanup, p.cleaner(j, record, cleanup), "")
		}
	case !j.lobby.listed && record.IsPending(key.Kind, 0) && key == record.NextAttempt(key.Kind, 0) && p.runs[key] == nil:
		p.launch(j, key, p.choreClass(j).seatAvoiding(record.Task(key.Kind, 0)).tracker, "")
	}
}

func (s *Scheduler) choreClass(j *job) *class {
	if len(j.home.seats) > 0 {
		return j.home
	}
	return s.anywhere
}

// cleaner first tries the attempt's own tracker, which alone can wait until the attempt has stopped writing.
func (s *Scheduler) cleaner(j *job, record *fsm.Job, cleanup api.AttemptKey) *tracker {
	unclean, _ := record.Attempt(cleanup.Run())
	own := s.trackers[unclean.Tracker]
	if own != nil && own.up && cleanup.CleanupTry == 1 {
		return own
	}
	c := s.choreClass(j)
	if other := c.bestSeat(func(t *tracker) bool { return t != own }); other != nil {
		return other.tracker
	}
	return c.seats.first().tracker
}
