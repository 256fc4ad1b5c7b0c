// Package shuffle carries records from maps to reduces.
//
// A [Collector] partitions and sorts a map's records. Each time its memory
// fills, it appends a run to the map's one file: a sorted segment for each
// partition, then an index. Small outputs of one job share a file. The [Store]
// keeps these files until their job is purged, and serves them to other trackers.
// [Store.Fetch] gathers one partition's segments, and [Records] merges them.
//
// Records whose keys compare equal keep the order of their maps, and within a
// map the order in which they were added. So what a reduce reads does not
// depend on memory, on the number of runs, or on where the maps ran.
//
// Runs are not merged on the map's side, which would write every byte twice.
// Files are not synced: a tracker that restarts forgets them, and checksums
// catch whatever else the disk does to them.
package shuffle
