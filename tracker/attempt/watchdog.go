package attempt

import (
	"context"
	"time"
)

// looksPerTimeout makes a time-out late by a tenth at most.
const looksPerTimeout = 10

// activity is what the watchdog sees of a program.
type activity struct {
	stdin, stdout, stderr uint64
	waiting               int
}

func (p *plumbing) activity() (seen activity, waitsOnUs bool) {
	seen = activity{p.stdin.moves.Load(), p.stdout.moves.Load(), p.stderr.moves.Load(), p.stdin.waiting()}
	starved := p.feeding.Load() && seen.waiting == 0
	stalled := p.draining.Load() && seen.stdout%2 == 0
	return seen, starved || stalled
}

// watch calls expire once the program has neither read nor printed for the time-out.
// Time in which it may be waiting for the tracker is not held against it.
func (p *plumbing) watch(ctx context.Context, timeout time.Duration, expire func()) {
	ticker := time.NewTicker(max(timeout/looksPerTimeout, time.Millisecond))
	defer ticker.Stop()
	var before activity
	for idleLooks := 0; idleLooks < looksPerTimeout; {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		now, waitsOnUs := p.activity()
		if idleLooks++; now != before || waitsOnUs {
			idleLooks = 0
		}
		before = now
	}
	expire()
}
