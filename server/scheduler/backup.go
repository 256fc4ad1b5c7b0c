package scheduler

import (
	"time"

	"github.com/jobtracker/jobtracker/api"
)

type speed struct{}

func (s *speed) slowness() float64 { return 1 }
func (s *speed) known() float64    { return 0 }

type pace struct{}

type track struct {
	report *api.Progress
	fed    float64
}

func (t *track) note(p *api.Progress) { t.report = p }

func (s *Scheduler) watch(time.Time, *stage) {}
func (p *plan) backUp()                      {}

func (s *Scheduler) markBackup(r *run) {
	if !r.backup {
		r.backup = true
		s.backups += r.stage.class.slots()
	}
}

func (s *Scheduler) learn(r *run, event *api.Event) {
	if event.State == api.AttemptState_ATTEMPT_SUCCEEDED {
		r.stage.brief.add(time.Duration(event.Result.RunUs) * time.Microsecond)
	}
}
