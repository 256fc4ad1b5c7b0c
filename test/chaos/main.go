// Command chaos runs real jobs on real processes while it kills, freezes and cuts them off, and checks the promises. It needs Linux.
//
// A run is a series of rounds on one cluster. In each, jobs and clients work through a batch of faults. Then every output is
// compared with a run that met no fault (jobs.go), the tasks' own notes of their starts are held against the history
// (executions.go), and Porcupine checks what the clients saw (clients.go). Every other round spares the trackers, and may lose no work.
//
//	go run ./test/chaos -rounds 10
//	go run ./test/chaos -faults kill-leader -rounds 20 -strikes 50
package main

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/signal"
	"strings"
	"time"
)

func main() {
	p := plan{out: os.Stdout}
	names := flag.String("faults", strings.Join(faultNames(), ","), "the faults to draw from")
	flag.IntVar(&p.rounds, "rounds", 6, "rounds")
	flag.IntVar(&p.strikes, "strikes", 20, "faults in each round")
	flag.DurationVar(&p.grace, "grace", 3*time.Second, "the servers' tracker_grace")
	flag.DurationVar(&p.hold, "hold", 4*time.Second, "the longest that a freeze or a cut lasts")
	flag.Uint64Var(&p.seed, "seed", rand.Uint64N(1e9), "fixes the order of the faults, though not their timing")
	flag.Parse()
	p.faults = strings.Split(*names, ",")
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	if err := p.run(ctx); err != nil {
		fmt.Fprintln(os.Stderr, "chaos:", err)
		os.Exit(1)
	}
}
