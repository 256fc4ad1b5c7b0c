package main

import (
	"fmt"
	"time"
)

// row is a line of the table, printed as soon as it is known.
type row struct {
	work, ours, against, ratio, target string
	missed                             bool
}

func printHeading() {
	fmt.Print("\n| Work | Ours | Against | Ratio | Target |\n|---|--:|---|--:|---|\n")
}

// atLeast sets a target for the ratio, unless that is 0.
func (r row) atLeast(ratio, target float64) row {
	if target > 0 {
		r.target, r.missed = fmt.Sprintf("%gx", target), ratio < target
	}
	return r
}

func (r row) print() {
	if r.missed {
		r.target += ": **missed**"
	} else if r.target != "" {
		r.target += ": met"
	}
	fmt.Printf("| %s | %s | %s | %s | %s |\n", r.work, r.ours, r.against, r.ratio, r.target)
}

func memoryRow(work string, bytes, limit int64) row {
	return row{
		work: work, ours: fmt.Sprintf("%d MiB", bytes/megabyte),
		target: fmt.Sprintf("at most %d MiB", limit/megabyte), missed: bytes > limit,
	}
}

func seconds(d time.Duration) string {
	if d < time.Second {
		return fmt.Sprintf("%.0f ms", d.Seconds()*1000)
	}
	return fmt.Sprintf("%.2f s", d.Seconds())
}
