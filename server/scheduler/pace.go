package scheduler

import (
	"cmp"
	"math"
	"slices"

	"github.com/jobtracker/jobtracker/api"
)

// Times in this file, and in the others on backups, are in seconds.

const (
	keptSamples = 32
	// sizeFloor is added to each input's size, since tiny inputs differ in size far more than in cost.
	sizeFloor = 4 << 10
	// likeSize is the ratio up to which two inputs count as alike.
	likeSize = 1.5
	// leastOverdue is how many times its expected time a task must have run to be called late on that alone.
	leastOverdue = 1.4
)

func seconds(us int64) float64 { return float64(us) / 1e6 }

func sizeOf(bytes uint64) float64 { return float64(bytes) + sizeFloor }

// sample is how long an input took, or will take, on a tracker of ordinary speed.
type sample struct{ size, took float64 }

// pace learns from a stage's latest tasks how long one should take.
type pace struct {
	samples []sample
	added   int
	fitted  int // added, when model was fitted
	model   model
}

// inherit starts from what the log has kept of the tasks that finished under earlier leaders.
func (p *pace) inherit(counts *api.TaskCounts) {
	if n := counts.Succeeded; n > 0 {
		p.add(sample{sizeOf(counts.InputBytes / uint64(n)), seconds(counts.RunUs) / float64(n)})
	}
}

func (p *pace) add(s sample) {
	if len(p.samples) < keptSamples {
		p.samples = append(p.samples, s)
	} else {
		p.samples[p.added%keptSamples] = s
	}
	p.added++
}

// current fits the model again once a quarter of the samples are new.
func (p *pace) current() model {
	if 4*(p.added-p.fitted) > len(p.samples) {
		p.model, p.fitted = fit(slices.Clone(p.samples)), p.added
	}
	return p.model
}

// model is a line through the samples. The zero model knows nothing.
type model struct {
	startUp, perByte  float64
	smallest, largest float64 // the sizes between which the line is trusted
	overdue           float64 // times the expected time, past which a task is outside the usual spread
}

// fit reorders the samples. It uses medians only, so that stragglers do not move it.
func fit(samples []sample) model {
	if len(samples) == 0 {
		return model{}
	}
	slices.SortFunc(samples, func(a, b sample) int { return cmp.Compare(a.size, b.size) })
	third := (len(samples) + 2) / 3
	low, high := samples[:third], samples[len(samples)-third:]
	m := model{smallest: low[third/2].size, largest: high[third/2].size}
	values := make([]float64, len(samples))
	quantile := func(q float64, of []sample, value func(sample) float64) float64 {
		for i, s := range of {
			values[i] = value(s)
		}
		slices.Sort(values[:len(of)])
		return values[int(q*float64(len(of)-1))]
	}
	if m.largest > likeSize*m.smallest {
		took := func(s sample) float64 { return s.took }
		m.perByte = max(0, (quantile(0.5, high, took)-quantile(0.5, low, took))/(m.largest-m.smallest))
	}
	m.startUp = max(0, quantile(0.5, samples, func(s sample) float64 { return s.took - m.perByte*s.size }))
	spread := quantile(0.75, samples, func(s sample) float64 { return s.took / m.expect(s.size) })
	m.overdue = max(leastOverdue, math.Pow(spread, 4))
	return m
}

func (m model) known() bool { return m.largest > 0 }

// tight reports whether the stage's tasks are enough alike to tell one tracker from another.
func (m model) tight() bool { return m.known() && m.overdue < 3 }

// expect errs on the long side for sizes that it has not seen, which starts fewer backups.
func (m model) expect(size float64) float64 {
	const instant = 1e-4
	seen := min(max(size, m.smallest), m.largest)
	return max(m.startUp+m.perByte*seen, instant) * max(1, size/m.largest)
}

func (m model) covers(size float64) bool {
	return size*likeSize >= m.smallest && size <= m.largest*likeSize
}
