package main

import (
	"math"
	"math/rand/v2"

	"github.com/jobtracker/jobtracker/api"
)

// startUpShare of an ordinary task's time passes before it reads anything.
const startUpShare = 0.01

type machine struct {
	name        string
	slowness    float64
	pausedUntil float64
	used        int
	completed   int
}

// attempt is a map or reduce on a simulated tracker.
type attempt struct {
	key        api.AttemptKey
	phase      *phase
	machine    *machine
	began      float64
	work, done float64 // in seconds at speed 1
	ended      float64 // 0 while it runs; a result may then wait for a leader
	backup     bool
}

// phase is a job's maps or its reduces.
type phase struct {
	job       *workload
	seq       uint64
	kind      api.TaskKind
	tasks     []task
	finished  []float64       // how long each winner took
	backedUp  map[uint32]bool // by task
	notBefore float64         // for a policy that rests after each backup
}

// workOf depends on nothing but the seed and the attempt, so that all policies meet the same luck.
func (w *world) workOf(p *phase, key api.AttemptKey) float64 {
	if w.inputNoise {
		key.Number = 0
	}
	luck := rand.New(rand.NewPCG(w.seed, key.Job<<40|uint64(key.Kind)<<36|uint64(key.Task)<<12|uint64(key.Number)))
	luck.Uint64()
	return (startUpShare*taskSeconds + p.tasks[key.Task].seconds) * math.Exp(noise*luck.NormFloat64())
}

func (a *attempt) left(now float64) float64 {
	return max(0, a.machine.pausedUntil-now) + (a.work-a.done)*a.machine.slowness
}

// step is the phase that the attempt is in, and how far through that it is.
func (a *attempt) step() (api.Progress_Phase, float64) {
	const startUp = startUpShare * taskSeconds
	part, job := (a.done-startUp)/(a.work-startUp), a.phase.job
	switch {
	case a.done < startUp:
		return api.Progress_STARTING, 0
	case a.key.Kind == api.TaskKind_REDUCE && part < job.shuffleShare:
		return api.Progress_SHUFFLING, part / job.shuffleShare
	case a.key.Kind == api.TaskKind_REDUCE:
		return api.Progress_FEEDING, (part - job.shuffleShare) / (1 - job.shuffleShare)
	case job.visibility == streams:
		return api.Progress_FEEDING, part
	default:
		return api.Progress_COMPUTING, 0
	}
}

// report is what a tracker of ours would say.
func (a *attempt) report(now float64) *api.Progress {
	step, part := a.step()
	bytes := a.bytes()
	report := &api.Progress{Attempt: a.key.ID(), Phase: step, DoneBytes: uint64(part * float64(bytes)), RunUs: micros(now - a.began)}
	if step >= api.Progress_FEEDING {
		report.TotalBytes = bytes
	}
	return report
}

func (a *attempt) bytes() uint64 {
	if a.phase.job.visibility == opaque {
		return 0
	}
	return a.phase.tasks[a.key.Task].bytes
}

// score is Hadoop's progress: the input read, and for a reduce a third each for copy, sort and reduce.
func (a *attempt) score() float64 {
	switch step, part := a.step(); {
	case step == api.Progress_SHUFFLING:
		return part / 3
	case step == api.Progress_FEEDING && a.key.Kind == api.TaskKind_REDUCE:
		return (2 + part) / 3
	case step == api.Progress_COMPUTING && a.phase.job.visibility == readsFirst:
		return 1
	default:
		return part
	}
}

func micros(seconds float64) int64 { return int64(seconds * 1e6) }
