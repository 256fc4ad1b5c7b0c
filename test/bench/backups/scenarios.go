package main

import (
	"math"
	"math/rand/v2"
)

// Times are in seconds.
const (
	trackerCount = 20
	slotsEach    = 4
	taskSeconds  = 60
	taskBytes    = 128 << 20
	noise        = 0.1 // the deviation of the logarithm of each attempt's time
)

// task is what an attempt has to do on a tracker of speed 1.
type task struct {
	bytes   uint64
	seconds float64
}

// visibility is what a map's progress shows.
type visibility int

const (
	streams    visibility = iota // It reads as it works.
	readsFirst                   // It reads all at once, as sort does.
	opaque                       // It is a command with no input.
)

// workload is one job.
type workload struct {
	arrives       float64
	maps, reduces []task
	visibility    visibility
	shuffleShare  float64 // of a reduce's time
}

// setting is a scenario with its random choices made.
type setting struct {
	slowness [trackerCount]float64
	jobs     []workload
	// disturb is called at each heartbeat once no map is pending, with the time since then, until it returns true.
	disturb func(w *world, inTail float64) bool
}

type scenario struct {
	id, name string
	adjust   func(s *setting, random *rand.Rand)
}

func (sc scenario) setting(seed uint64) *setting {
	s := &setting{jobs: []workload{job(400, 40)}}
	for i := range s.slowness {
		s.slowness[i] = 1
	}
	sc.adjust(s, rand.New(rand.NewPCG(seed, 0)))
	return s
}

func job(maps, reduces int) workload {
	tasks := func(count int) []task {
		list := make([]task, count)
		for i := range list {
			list[i] = task{taskBytes, taskSeconds}
		}
		return list
	}
	return workload{maps: tasks(maps), reduces: tasks(reduces), shuffleShare: 1.0 / 3}
}

func (s *setting) slowDown(count int, random *rand.Rand) {
	for _, i := range random.Perm(trackerCount)[:count] {
		s.slowness[i] = 10
	}
}

func (t *task) grow(times float64) {
	t.bytes, t.seconds = uint64(float64(t.bytes)*times), t.seconds*times
}

var scenarios = []scenario{
	{"1", "All healthy", func(*setting, *rand.Rand) {}},
	{"2", "One tracker 10 times slower", func(s *setting, r *rand.Rand) { s.slowDown(1, r) }},
	{"3", "Speeds of 1, 2 and 3", func(s *setting, r *rand.Rand) {
		for i, tracker := range r.Perm(trackerCount) {
			s.slowness[tracker] = 3 / float64(1+i%3)
		}
	}},
	{"4", "30% 10 times slower, one wave", func(s *setting, r *rand.Rand) {
		s.slowDown(6, r)
		s.jobs[0] = job(trackerCount*slotsEach, 40)
	}},
	{"5", "Zipf input sizes", func(s *setting, r *rand.Rand) {
		for rank, i := range r.Perm(400) {
			s.jobs[0].maps[i].grow(20 / math.Pow(float64(rank+1), 0.7))
		}
	}},
	{"6", "5% of inputs cost 10 times more", func(s *setting, r *rand.Rand) {
		for _, i := range r.Perm(400)[:20] {
			s.jobs[0].maps[i].seconds *= 10
		}
	}},
	{"7", "A tracker slows at 85% of a task", func(s *setting, r *rand.Rand) {
		victim := r.IntN(trackerCount)
		s.disturb = func(w *world, _ float64) bool {
			for _, a := range w.attempts {
				if a.machine == w.machines[victim] && a.done >= 0.85*a.work {
					a.machine.slowness = 10
					return true
				}
			}
			return false
		}
	}},
	{"8", "Reads all, then computes; one slow", func(s *setting, r *rand.Rand) {
		s.slowDown(1, r)
		s.jobs[0].visibility = readsFirst
	}},
	{"9a", "No progress; two slow trackers", func(s *setting, r *rand.Rand) {
		s.slowDown(2, r)
		s.jobs[0].visibility, s.jobs[0].reduces = opaque, nil
	}},
	{"9b", "No progress; heavy-tailed commands", func(s *setting, r *rand.Rand) {
		s.jobs[0].visibility, s.jobs[0].reduces = opaque, nil
		for i := range s.jobs[0].maps {
			s.jobs[0].maps[i].seconds *= math.Exp(r.NormFloat64() - 0.5)
		}
	}},
	{"10", "A long shuffle, one hot key", func(s *setting, r *rand.Rand) {
		s.jobs[0].shuffleShare = 2.0 / 3
		s.jobs[0].reduces[r.IntN(40)].grow(10)
	}},
	{"11", "Four maps, one on a slow tracker", func(s *setting, r *rand.Rand) {
		s.jobs[0] = job(4, 1)
		s.slowness[r.IntN(4)] = 10
	}},
	{"12", "Twelve jobs; two slow trackers", func(s *setting, r *rand.Rand) {
		s.slowDown(2, r)
		s.jobs = nil
		for i := range 12 {
			next := job(20+r.IntN(120), 8)
			next.arrives = float64(45 * i)
			s.jobs = append(s.jobs, next)
		}
	}},
	{"13", "A tracker pauses for 15 s", func(s *setting, r *rand.Rand) {
		victim, at := r.IntN(trackerCount), 30*r.Float64()
		s.disturb = func(w *world, inTail float64) bool {
			if inTail >= at {
				w.machines[victim].pausedUntil = w.now + 15
			}
			return inTail >= at
		}
	}},
	{"14", "One slow; no leader for 10 s in the tail", func(s *setting, r *rand.Rand) {
		s.slowDown(1, r)
		s.disturb = func(w *world, _ float64) bool {
			w.loseLeader(10)
			return true
		}
	}},
}
