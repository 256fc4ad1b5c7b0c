// Command demo counts words on a cluster of real processes, kills the leader in mid-job, and checks what came of it.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"
)

func main() {
	binary := flag.String("binary", "bin/jobtracker", "the `FILE` that make build wrote")
	mebibytes := flag.Int("mib", 128, "the size of the text")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	err := run(ctx, os.Stdout, *binary, *mebibytes<<20)
	if stop(); err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}
