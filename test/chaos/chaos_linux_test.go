package main

import (
	"math/rand/v2"
	"testing"
	"time"
)

// One round spares the trackers, and one does not. The faults differ from run to run, and the seed is printed.
func TestShortRun(t *testing.T) {
	p := plan{faults: faultNames(), rounds: 2, strikes: 6, grace: 3 * time.Second, hold: time.Second, seed: rand.Uint64N(1e9), out: t.Output()}
	if err := p.run(t.Context()); err != nil {
		t.Fatal(err)
	}
}
