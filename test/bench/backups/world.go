package main

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/fsm"
	"github.com/jobtracker/jobtracker/server/scheduler"
)

const heartbeat = 1.0

// outcome is what one run of a scenario cost.
type outcome struct {
	jobSeconds          float64 // the mean, if there are several jobs
	wasted, total       float64 // slot-seconds: of attempts that lost, and of all
	tasks, backups, won int
}

// world is the real state machine and scheduler, with simulated trackers and a virtual clock.
// The scheduler places the first attempts whatever the policy, so policies differ only in their backups.
type world struct {
	*setting
	trial
	policy policy
	random *rand.Rand

	now        float64
	state      *fsm.State
	scheduler  *scheduler.Scheduler // nil while there is no leader
	leaderDue  float64
	tailBegan  float64
	machines   []*machine
	byName     map[string]*machine
	phases     []*phase // two for each job that has arrived
	attempts   []*attempt
	unreported []*api.Command
	outcome    outcome
}

// trial is the luck of one run.
type trial struct {
	seed uint64
	// inputNoise gives all attempts of a task the same luck, so that a second try at a healthy task never pays.
	inputNoise bool
}

func simulate(sc scenario, p policy, t trial) outcome {
	w := &world{
		setting: sc.setting(t.seed), trial: t, policy: p,
		random: rand.New(rand.NewPCG(t.seed, 1)), state: fsm.New(), byName: map[string]*machine{},
	}
	founding := []*api.Command{{Op: &api.Command_BeginTerm{BeginTerm: &api.BeginTerm{ClusterId: "bench"}}}}
	for i, slowness := range w.slowness {
		m := &machine{name: fmt.Sprintf("t%02d", i), slowness: slowness}
		w.machines, w.byName[m.name] = append(w.machines, m), m
		founding = append(founding, &api.Command{Op: &api.Command_JoinTracker{
			JoinTracker: &api.TrackerInfo{Name: m.name, Host: m.name, Capacity: &api.Resources{Slots: slotsEach}},
		}})
	}
	w.state.Apply(&api.Entry{Commands: founding})
	for nextBeat := 0.0; w.arrived() < len(w.jobs) || w.state.LiveJobs() > 0; {
		w.advance(nextBeat)
		if w.now >= nextBeat {
			w.beat()
			nextBeat += heartbeat
		}
		if w.scheduler != nil {
			w.lead()
		}
	}
	return w.outcome
}

func (w *world) arrived() int { return len(w.phases) / 2 }

func (w *world) clock() time.Time { return time.UnixMicro(micros(w.now)) }

// advance runs the attempts until the first of them ends, or until limit.
func (w *world) advance(limit float64) {
	until := limit
	for _, a := range w.attempts {
		if a.ended == 0 {
			until = min(until, w.now+a.left(w.now))
		}
	}
	for _, a := range w.attempts {
		if a.ended > 0 {
			continue
		}
		a.done += max(0, until-max(w.now, a.machine.pausedUntil)) / a.machine.slowness
		if a.done >= a.work-1e-6 {
			a.ended = until
			w.succeed(&api.Result{Attempt: a.key.ID(), RunUs: micros(until - a.began), InputBytes: a.bytes()})
		}
	}
	w.now = until
}

func (w *world) succeed(result *api.Result) {
	result.Outcome = api.Outcome_OUTCOME_SUCCEEDED
	w.unreported = append(w.unreported, &api.Command{Op: &api.Command_EndAttempt{EndAttempt: result}})
}

func (w *world) loseLeader(seconds float64) { w.scheduler, w.leaderDue = nil, w.now+seconds }

func (w *world) beat() {
	if w.scheduler == nil && w.now >= w.leaderDue {
		w.scheduler = scheduler.New(w.state, w.clock())
		for _, m := range w.machines {
			w.scheduler.TrackerUp(w.clock(), m.name, "")
		}
	}
	for w.arrived() < len(w.jobs) && w.jobs[w.arrived()].arrives <= w.now {
		w.submit(&w.jobs[w.arrived()])
	}
	if w.disturb != nil && w.tailBegan > 0 && w.disturb(w, w.now-w.tailBegan) {
		w.disturb = nil
	}
	for _, a := range w.attempts {
		if w.scheduler != nil && a.ended == 0 {
			w.scheduler.Progress(w.clock(), a.machine.name, []*api.Progress{a.report(w.now)})
		}
	}
}

func (w *world) submit(job *workload) {
	seq := uint64(w.arrived() + 1)
	for kind, tasks := range [][]task{job.maps, job.reduces} {
		w.phases = append(w.phases, &phase{job: job, seq: seq, kind: api.TaskKind(kind), tasks: tasks, backedUp: map[uint32]bool{}})
		w.outcome.tasks += len(tasks)
	}
	policy := &api.TaskPolicy{Backups: w.policy.builtIn}
	spec := &api.JobSpec{Map: policy, Reduce: policy}
	if job.visibility == opaque {
		spec.Work = &api.JobSpec_Array{Array: &api.Array{Count: uint32(len(job.maps))}}
	} else {
		spec.Output, spec.Work = fmt.Sprint("/out/", seq), &api.JobSpec_MapReduce{MapReduce: &api.MapReduce{Reduces: uint32(len(job.reduces))}}
	}
	w.unreported = append(w.unreported, &api.Command{Op: &api.Command_Submit{Submit: &api.Submit{Spec: spec, User: fmt.Sprint("user", seq)}}})
}

// lead logs results and decisions until there are no more. The log takes no time.
func (w *world) lead() {
	for busy := true; busy; {
		results := w.unreported
		w.unreported = nil
		w.apply(results)
		// A job in its tail is below its share, so a peer's backups come before other jobs' tasks.
		w.consultPeer()
		commands, _ := w.scheduler.Plan(w.clock(), math.MaxInt)
		w.apply(commands)
		busy = len(commands) > 0
	}
	if job := w.state.Job(1); w.tailBegan == 0 && job != nil && job.Status().Maps.Running > 0 && job.Status().Maps.Pending == 0 {
		w.tailBegan = w.now
	}
}

func (w *world) apply(commands []*api.Command) {
	if len(commands) == 0 {
		return
	}
	events, _ := w.state.Apply(&api.Entry{TimeUs: micros(w.now), Commands: commands})
	w.scheduler.Observe(w.clock(), events)
	for _, event := range events {
		switch key := event.Attempt.Key(); {
		case event.Type == api.Event_ATTEMPT_LAUNCHED && key.TakesSlot():
			w.begin(key, event)
		case event.Type == api.Event_ATTEMPT_LAUNCHED:
			w.doChore(key)
		case event.Type == api.Event_ATTEMPT_ENDED && key.TakesSlot():
			w.end(key, event.State == api.AttemptState_ATTEMPT_SUCCEEDED)
		case event.Type == api.Event_JOB_ENDED:
			w.outcome.jobSeconds += (w.now - w.jobs[event.Job-1].arrives) / float64(len(w.jobs))
		}
	}
}

func (w *world) doChore(key api.AttemptKey) {
	result := &api.Result{Attempt: key.ID()}
	if key.Kind == api.TaskKind_SETUP {
		for _, t := range w.jobs[key.Job-1].maps {
			result.Splits = append(result.Splits, &api.Split{Length: t.bytes})
		}
	}
	w.succeed(result)
}

func (w *world) begin(key api.AttemptKey, event *api.Event) {
	p, m := w.phases[2*(key.Job-1)+uint64(key.Kind)], w.byName[event.Tracker]
	if m.used++; m.used > slotsEach {
		panic(fmt.Sprintf("seed %d: %s was launched on %s, which is full", w.seed, key, m.name))
	}
	w.attempts = append(w.attempts, &attempt{key: key, phase: p, machine: m, began: w.now, work: w.workOf(p, key), backup: event.Backup})
	if event.Backup {
		p.backedUp[key.Task] = true
		w.outcome.backups++
	}
}

func (w *world) end(key api.AttemptKey, won bool) {
	i := slices.IndexFunc(w.attempts, func(a *attempt) bool { return a.key == key })
	a := w.attempts[i]
	w.attempts = slices.Delete(w.attempts, i, i+1)
	a.machine.used--
	took := w.now - a.began
	if a.ended > 0 {
		took = a.ended - a.began
	}
	w.outcome.total += took
	if !won {
		w.outcome.wasted += took
		return
	}
	a.machine.completed++
	a.phase.finished = append(a.phase.finished, took)
	if a.backup {
		w.outcome.won++
	}
}
