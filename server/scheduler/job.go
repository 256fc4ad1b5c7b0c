package scheduler

import (
	"time"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/fsm"
)

// tierOf ranks the priorities, most urgent first.
var tierOf = map[api.Priority]int{
	api.Priority_VERY_HIGH: 0, api.Priority_HIGH: 1, api.Priority_NORMAL: 2, api.Priority_LOW: 3, api.Priority_VERY_LOW: 4,
}

type job struct {
	share
	seq     uint64
	owner   string
	tier    int
	arrived time.Time
	queue   *queue
	user    *user
	lobby   place[*job]

	home    *class    // the trackers with its labels, which do its chores
	stages  [2]*stage // by kind: maps, and reduces if it has any
	current *stage    // nil in setup, commit and abort
	line    *line     // while it has a task that may be launched

	listedChore api.AttemptKey // its setup, commit or abort, while that is in a class's list
	touched     bool
	faults      faults
	rift        rift
}

func (j *job) rank(*class) rank {
	if j.queue.settings.Fifo {
		return j.arrivalRank()
	}
	return rank{j.tier, float64(j.used), j.turn}
}

func (j *job) arrivalRank() rank { return rank{tier: j.tier, turn: j.seq} }

func (s *Scheduler) addJob(now time.Time, record *fsm.Job) *job {
	status, spec := record.Status(), record.Spec()
	j := &job{
		seq: record.Seq(), owner: status.User, arrived: now, tier: tierOf[status.Priority],
		queue: s.queueNamed(status.Queue), home: s.joinClass(requestOf(nil, spec.Labels)),
	}
	j.share, j.lobby.owner = share{rule: j, turn: s.nextTurn()}, j
	j.stages[api.TaskKind_MAP] = s.newStage(j, record, api.TaskKind_MAP)
	if status.Reduces.Total > 0 {
		j.stages[api.TaskKind_REDUCE] = s.newStage(j, record, api.TaskKind_REDUCE)
	}
	s.jobs[j.seq] = j
	s.enterQueue(j)
	s.touch(j)
	return j
}

// removeJob may come before the events that end the job's attempts.
func (s *Scheduler) removeJob(now time.Time, j *job) {
	j.setCurrent(nil, nil)
	j.leaveQueue()
	j.home.leave(now)
	for _, st := range j.stages {
		if st != nil {
			st.class.leave(now)
			s.reviews.drop(&st.review)
		}
	}
	delete(s.jobs, j.seq)
	s.admit(j.queue)
}

// touch has the job brought into line with the state before the next decision.
func (s *Scheduler) touch(j *job) {
	if !j.touched {
		j.touched, s.touched = true, append(s.touched, j)
	}
}

func (s *Scheduler) refreshTouched() {
	for i, j := range s.touched {
		j.touched, s.touched[i] = false, nil
		if s.jobs[j.seq] == j {
			s.refresh(j)
		}
	}
	s.touched = s.touched[:0]
}

func (s *Scheduler) refresh(j *job) {
	record := s.state.Job(j.seq)
	if tier := tierOf[record.Status().Priority]; tier != j.tier {
		j.tier = tier
		j.rerank()
		if j.lobby.listed {
			j.queue.lobby.set(&j.lobby, j.arrivalRank())
		}
	}
	if kind := record.Kind(); kind.IsWork() {
		j.setCurrent(j.stages[kind], record.Counts(kind))
		s.watch(j.current)
	} else {
		j.setCurrent(nil, nil)
		if key := record.NextAttempt(kind, 0); !j.lobby.listed && key != j.listedChore && record.IsPending(kind, 0) {
			s.listChore(j, key)
		}
	}
	j.updateLine()
}

func (j *job) setCurrent(st *stage, counts *api.TaskCounts) {
	if old := j.current; old != nil && old != st {
		old.setPending(0)
		j.stopWaiting()
	}
	if j.current = st; st != nil {
		st.setPending(int64(counts.Pending))
	}
}

// updateLine keeps the job in line just while it has a task that may be launched.
func (j *job) updateLine() {
	switch st := j.current; {
	case st == nil || j.lobby.listed || st.launchable() <= 0:
		j.stopWaiting()
	case j.line == nil:
		j.line = j.wait(st.class)
		j.line.job = j
	}
}

func (j *job) stopWaiting() {
	j.line.leave()
	j.line = nil
}
