package scheduler

import (
	"cmp"
	"slices"
	"time"

	"github.com/jobtracker/jobtracker/api"
)

const (
	// A backup must save this part of its own time, and this many seconds.
	leastSavingShare = 0.25
	leastSaving      = 0.5
	// leastAge keeps the hiccups of a busy machine from starting backups.
	leastAge = 1.0

	shortestReview = 50 * time.Millisecond
	longestReview  = time.Second
	// reviewsInATask is how often a stage is reviewed while one of its tasks runs, within those bounds.
	reviewsInATask = 64
)

// race is where a stage stands with its backups.
type race struct {
	stragglers []*run // those that deserve a backup, largest saving first
	listed     bool   // among the scheduler's stages that have stragglers
	horizon    float64
	notBefore  time.Time // of the next review
	won        int
	wasted     int
	probes     int // running backups of attempts whose trackers look healthy
}

// verdict is what the last review made of an attempt.
type verdict struct {
	expected float64 // its whole time on an ordinary tracker
	left     float64
	measured bool // left comes from its rate, not from its age
	late     bool // by its age
	// suspectAt is its count of reports when it first looked worth a backup, or 0.
	suspectAt int
	rival     *run
	backedUp  bool // It has had its one backup.
	hardInput bool // Its backup did no better.
	probe     bool // It is a backup, and counted in race.probes.
}

// watch has a stage reviewed soon, as there is news of it. Until its last wave, no task can hold it up.
func (s *Scheduler) watch(st *stage) {
	if st.policy.GetBackups() && !st.policy.GetAtMostOnce() && !st.review.listed &&
		st == st.job.current && len(st.runs) > 0 && st.pending <= int64(len(st.runs)) {
		s.reviews.set(&st.review, rank{value: st.race.notBefore.Sub(s.began).Seconds(), turn: s.nextTurn()})
	}
}

func (p *plan) reviewDue() {
	for len(p.reviews) > 0 && !p.reviews.first().race.notBefore.After(p.now) && !p.full() {
		st := p.reviews.first()
		p.reviews.drop(&st.review)
		p.review(st)
	}
}

// review finds a stage's stragglers, and ends the races that are decided.
func (p *plan) review(st *stage) {
	m, race := st.model(), &st.race
	race.stragglers = nil
	race.notBefore = p.now.Add(shortestReview)
	if !m.known() || st != st.job.current {
		return
	}
	period := time.Duration(m.expect(m.smallest) / reviewsInATask * float64(time.Second))
	race.notBefore = p.now.Add(min(max(period, shortestReview), longestReview))
	st.estimate(m, p.state.Job(st.job.seq).Counts(st.kind))

	race.horizon = 0
	for _, r := range st.runs {
		race.horizon = max(race.horizon, r.soonestEnd())
		if r.backup && r.rival != nil {
			p.referee(r.rival, r)
		}
	}
	for _, r := range st.runs {
		if r.confirmedStraggler() {
			race.stragglers = append(race.stragglers, r)
		}
	}
	slices.SortFunc(race.stragglers, func(a, b *run) int {
		return cmp.Or(cmp.Compare(b.left-b.expected, a.left-a.expected), a.key.Compare(b.key))
	})
	if len(race.stragglers) > 0 && !race.listed {
		race.listed, p.straggling = true, append(p.straggling, st)
	}
}

// model makes up for a lack of finished tasks with the projected times of running ones.
func (st *stage) model() model {
	const enough = 8
	if len(st.pace.samples) >= enough {
		return st.pace.current()
	}
	samples := slices.Clone(st.pace.samples)
	for _, r := range st.runs {
		if left, measured := r.measuredLeft(); measured && len(samples) < 4*keptSamples {
			samples = append(samples, sample{r.size, (r.elapsed() + left) / r.tracker.speed.slowness()})
		}
	}
	return fit(samples)
}

// estimate gives each attempt its time left: by its rate while it reads input, and otherwise by its age.
func (st *stage) estimate(m model, counts *api.TaskCounts) {
	var late []*run
	fetchRate := st.usualFetchRate()
	for _, r := range st.runs {
		r.expected, r.late = m.expect(r.size), false
		if r.left, r.measured = r.measuredLeft(); r.measured {
			continue
		}
		usual := r.expected * r.tracker.speed.slowness()
		r.left = max(usual-r.elapsed(), 0)
		if r.report.GetPhase() == api.Progress_SHUFFLING && r.fetchRate > 0 && fetchRate > urgentGain*r.fetchRate {
			r.left = max(r.left, r.expected*fetchRate/r.fetchRate-r.elapsed())
		}
		if r.elapsed() > usual*m.overdue {
			late = append(late, r)
		}
	}
	// The first tasks to finish are the quick ones. If most are later than those, nothing is known yet.
	if len(late) <= int(counts.Succeeded) {
		for _, r := range late {
			r.late, r.left = true, max(r.left, r.elapsed()) // What has outlasted its peers is expected to last as long again.
		}
	}
}

// usualFetchRate is the median among running reduces, or 0.
func (st *stage) usualFetchRate() float64 {
	var rates []float64
	for _, r := range st.runs {
		if r.fetchRate > 0 {
			rates = append(rates, r.fetchRate)
		}
	}
	if len(rates) == 0 {
		return 0
	}
	slices.Sort(rates)
	return rates[len(rates)/2]
}

// soonestEnd is when the attempt's task could be done, with a backup if it may still have one.
func (r *run) soonestEnd() float64 {
	switch {
	case r.rival != nil:
		return min(r.left, r.rival.left)
	case r.backup || r.backedUp:
		return r.left
	default:
		return min(r.left, r.expected)
	}
}

// confirmedStraggler needs two reports in a row to agree.
func (r *run) confirmedStraggler() bool {
	if r.backup || r.backedUp || r.reports == 0 || !r.tracker.up || !r.worthBackup(r.expected*r.stage.class.bestSlowness()) {
		r.suspectAt = 0
		return false
	}
	r.suspectAt = cmp.Or(r.suspectAt, r.reports)
	return r.reports > r.suspectAt && r.elapsed() >= leastAge
}

// bestSlowness is that of the best tracker with room, or else of an ordinary one.
func (c *class) bestSlowness() float64 {
	if len(c.seats) > 0 && c.seats.first().fits() {
		return c.seats.first().tracker.speed.slowness()
	}
	return 1
}

// worthBackup reports whether an attempt that takes fresh seconds would end the stage sooner, by enough.
// Where the tracker looks healthy, each backup that was wasted doubles the bar.
func (r *run) worthBackup(fresh float64) bool {
	const maxDoublings = 4
	race, margin := &r.stage.race, max(leastSavingShare*fresh, leastSaving)
	if r.vouchedFor() || r.tracker.speed.slowness() < leastOverdue {
		fresh *= float64(int(1) << min(max(race.wasted-race.won, 0), maxDoublings))
	}
	return r.left > fresh+margin && r.left > race.horizon
}
