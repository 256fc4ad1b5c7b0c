package main

import (
	"slices"
	"testing"
)

func run(id string, p policy) outcome {
	i := slices.IndexFunc(scenarios, func(sc scenario) bool { return sc.id == id })
	return simulate(scenarios[i], p, trial{seed: 1})
}

func TestHealthyWorkGetsNoBackups(t *testing.T) {
	for _, id := range []string{"1", "5", "10", "13"} {
		if got := run(id, ours); got.backups > 0 {
			t.Errorf("scenario %s: %d backups", id, got.backups)
		}
	}
}

func TestStragglersAreRescued(t *testing.T) {
	for _, id := range []string{"2", "4", "7", "8", "9a", "11", "14"} {
		got, best, unaided := run(id, ours), run(id, allKnown), run(id, none)
		if got.jobSeconds-best.jobSeconds > (unaided.jobSeconds-best.jobSeconds)/5 {
			t.Errorf("scenario %s took %.0f s: %.0f s with no backups, and %.0f s for the oracle", id, got.jobSeconds, unaided.jobSeconds, best.jobSeconds)
		}
	}
}

// Fault F5.
func TestUnequalMachinesCauseNoFlood(t *testing.T) {
	if got, flood := run("3", ours), run("3", peers[1]); got.wasted > flood.wasted/5 {
		t.Errorf("wasted %.0f slot-seconds, against Hadoop 1's %.0f", got.wasted, flood.wasted)
	}
}

func TestOneSeedGivesOneOutcome(t *testing.T) {
	if first, second := run("12", ours), run("12", ours); first != second {
		t.Errorf("%+v, and then %+v", first, second)
	}
}
