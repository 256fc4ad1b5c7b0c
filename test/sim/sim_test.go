package sim

import (
	"flag"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
)

var (
	seeds = flag.Uint64("seeds", 200, "how many seeds to run")
	first = flag.Uint64("seed", 0, "the first seed")
	trace = flag.Bool("trace", false, "print what happens")
)

// hardCases must each come up, or the seeds prove little.
var hardCases = []string{
	"entry committed unknown to its leader", "entry lost with its leader", "answer lost", "repeated message", "snapshot", "server restart",
	"TRACKER_LOST", "MAP_OUTPUT_LOST", "REDUCE_VOIDED", "JOB_ENDED SUCCEEDED", "JOB_ENDED FAILED", "JOB_ENDED KILLED",
	"ATTEMPT_ENDED cleanup OUTCOME_SUCCEEDED", "ATTEMPT_ENDED backup OUTCOME_SUCCEEDED", "ATTEMPT_ENDED REDUCE OUTCOME_FETCH_FAILED",
}

func TestSeeds(t *testing.T) {
	tally := Tally{}
	for seed := *first; seed < *first+*seeds; seed++ {
		var err error
		if *trace {
			err = Run(seed, tally, os.Stdout)
		} else {
			err = Run(seed, tally, nil)
		}
		if err != nil {
			t.Fatalf("%v\nto see how: go test ./test/sim -run Seeds -seed %d -seeds 1 -trace", err, seed)
		}
	}
	for _, what := range slices.Sorted(maps.Keys(tally)) {
		t.Logf("%9d  %s", tally[what], what)
	}
	for _, what := range hardCases {
		if *seeds >= 200 && tally[what] == 0 {
			t.Errorf("no seed met %q", what)
		}
	}
}

func TestASeedReplaysExactly(t *testing.T) {
	for seed := range uint64(20) {
		var once, again strings.Builder
		if Run(seed, Tally{}, &once) != nil || Run(seed, Tally{}, &again) != nil || once.String() != again.String() {
			t.Fatalf("seed %d failed, or took another course the second time", seed)
		}
	}
}
