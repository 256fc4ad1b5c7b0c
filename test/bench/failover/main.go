// Failover times a change of leader beside three-member etcd clusters, or checks that a busy cluster holds no needless election.
//
//	go run ./test/bench/failover
//	go run ./test/bench/failover -calm 10m -spinners 2
//	go run ./test/bench/failover -calm 10m -fsync-delay 50ms
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"time"
)

type options struct {
	faults, loads       string
	kills, others, peer int
	rate                int

	calm, fsyncDelay time.Duration
	spinners         int
}

func main() {
	var o options
	flag.StringVar(&o.faults, "faults", "kill,freeze,cut", "what befalls the leader")
	flag.StringVar(&o.loads, "loads", "idle,loaded", "the states of the cluster to time")
	flag.IntVar(&o.kills, "kills", 100, "trials of kill -9")
	flag.IntVar(&o.others, "others", 20, "trials of each other fault")
	flag.IntVar(&o.peer, "etcd", 15, "trials of each fault on etcd; 0 leaves it out")
	flag.IntVar(&o.rate, "rate", 1000, "durable writes a second, under load")
	flag.DurationVar(&o.calm, "calm", 0, "cause no fault, but count elections under load for this long")
	flag.IntVar(&o.spinners, "spinners", 0, "with -calm, processes that only burn CPU")
	flag.DurationVar(&o.fsyncDelay, "fsync-delay", 0, "with -calm, time added to each of the servers' fsyncs")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	run := compare
	if o.calm > 0 {
		run = stayCalm
	}
	if err := run(ctx, o); err != nil {
		fmt.Fprintln(os.Stderr, "failover:", strings.TrimSpace(err.Error()))
		os.Exit(1)
	}
}
