package scheduler

// maxHolds bounds the work that each plan repeats.
const maxHolds = 64

// hold keeps what a tracker has of a scarce resource from smaller tasks, until a large one whose turn it is fits.
// It lasts for one plan, and the next makes it again if the large task's turn has not passed to another job.
type hold struct {
	stage   *stage
	tracker *tracker
	gauge   *gauge
	amount  int64
	slots   int64 // counted against the job's share
}

// hold reports whether there was anything to hold.
func (p *plan) hold(st *stage, seat *seat) bool {
	if !seat.near() || len(p.holds) >= maxHolds {
		return false
	}
	h := hold{stage: st, tracker: seat.tracker}
	for i, g := range seat.gauges {
		if g.free() < st.class.needs[i].amount {
			h.gauge, h.amount = g, g.free()
			break
		}
	}
	if h.gauge == &h.tracker.slots {
		h.slots = st.class.slots()
	}
	h.apply(1)
	p.holds = append(p.holds, h)
	return true
}

func (p *plan) releaseHolds() {
	for _, h := range p.holds {
		h.apply(-1)
	}
}

func (h hold) apply(sign int64) {
	h.gauge.held += sign * h.amount
	h.tracker.rerank()
	h.stage.holds += sign
	h.stage.job.use(sign * h.slots)
	h.stage.job.updateLine()
}
