package main

import (
	"fmt"
	"time"
)

// trackerLimit is the most that a tracker may hold resident.
const trackerLimit = sortMemory + 100*megabyte

func scale() []workload {
	return []workload{{"scale", "big-sort", bigSort}, {"scale", "wide", wideJob}}
}

// sortWatched returns the time of a sort, whose output must be its input in order, and the most that a tracker held.
func (b *bench) sortWatched(in input, ours contender, runs int) (took time.Duration, peak usage, err error) {
	once := *b
	once.runs = runs
	peak, err = watch(b.cluster.Trackers, func() error {
		times, err := once.measure(race{input: in, keepsLines: true}, []contender{ours})
		if err == nil {
			took = times[0]
		}
		return err
	})
	return took, peak, err
}

func bigSort(b *bench) error {
	const target = 13
	small, large := input{lines: sortRecords, bytes: 512 * megabyte}, input{lines: sortRecords, bytes: 5120 * megabyte}
	base, _, err := b.sortWatched(small, b.streaming(4, catAndCat...), b.runs)
	if err != nil {
		return err
	}
	took, peak, err := b.sortWatched(large, b.streaming(4, catAndCat...), 1)
	if err != nil {
		return err
	}
	title, ratio := fmt.Sprintf("Sort in %d MB%s", sortMemory/megabyte, large.sizeSuffix(b)), took.Seconds()/base.Seconds()
	row{
		work: title, ours: seconds(took), against: "a tenth of it, " + seconds(base), ratio: fmt.Sprintf("%.1f times as long", ratio),
		target: fmt.Sprint("at most ", target), missed: ratio > target,
	}.print()
	memoryRow(title+": a tracker's peak", peak.resident, trackerLimit).print()
	return nil
}

// wideJob gives each map about as many keys as there are reduces, so that most pairs of them exchange data.
func wideJob(b *bench) error {
	const maps, lineBytes = 10_000, 12 + 1 + 1 + 1
	reduces := max(1000/b.shrink, 1)
	in := input{lines: shaped("", 12, 1), bytes: maps * 1000 * lineBytes, files: maps}
	took, peak, err := b.sortWatched(in, b.streaming(reduces, catAndCat...), 1)
	if err != nil {
		return err
	}
	title := fmt.Sprintf("%d maps by %d reduces", max(maps/b.shrink, 1), reduces)
	row{work: title + in.sizeSuffix(b), ours: seconds(took)}.print()
	memoryRow(title+": a tracker's peak", peak.resident, trackerLimit).print()
	row{work: title + ": most open on a tracker", ours: fmt.Sprintf("%d files, %d of them sockets", peak.files, peak.sockets)}.print()
	return nil
}
