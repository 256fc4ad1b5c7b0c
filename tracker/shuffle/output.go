package shuffle

import (
	"encoding/binary"
	"math/bits"
	"os"
)

// A map's output is a series of runs:
//
//	run          segment ... | index entry ...      one of each for every partition that has records
//	index entry  u64 offset | u64 length | u32 CRC-32C of those, seeded with the partition
//
// Offsets count from the output's start. Memory holds only a bit for each partition of a run, which finds the entry.
const indexEntryBytes = 20

// output is a finished map's file, or its stretch of the job's pack.
type output struct {
	job   *heldJob
	path  string
	start int64
	runs  []run
}

type run struct {
	index   int64    // the offset of its first entry
	present []uint64 // a bit for each partition that has a segment
}

// entryOffset returns false if the run has no records for the partition.
func (r run) entryOffset(partition uint32) (int64, bool) {
	word, bit := int(partition/64), uint64(1)<<(partition%64)
	if word >= len(r.present) || r.present[word]&bit == 0 {
		return 0, false
	}
	rank := bits.OnesCount64(r.present[word] & (bit - 1))
	for _, earlier := range r.present[:word] {
		rank += bits.OnesCount64(earlier)
	}
	return r.index + int64(rank)*indexEntryBytes, true
}

// segments appends the partition's segments, oldest first.
func (o *output) segments(dst []segment, partition uint32) ([]segment, error) {
	for _, r := range o.runs {
		at, present := r.entryOffset(partition)
		if !present {
			continue
		}
		var entry [indexEntryBytes]byte
		if err := readFile(o.path, entry[:], o.start+at); err != nil {
			return dst, err
		}
		if checksum(partition, entry[:16]) != binary.LittleEndian.Uint32(entry[16:]) {
			return dst, errCorrupt
		}
		dst = append(dst, segment{
			path:   o.path,
			offset: o.start + int64(binary.LittleEndian.Uint64(entry[:])),
			length: int64(binary.LittleEndian.Uint64(entry[8:])),
		})
	}
	return dst, nil
}

func (o *output) remove() {
	if o.path != o.job.pack.path {
		_ = os.Remove(o.path) // What is left goes when the store is next opened.
	}
}

// outputWriter writes a map's output.
type outputWriter struct {
	*segmentWriter
	runs    []run
	start   int64 // of the open segment
	present []uint64
	index   []byte
}

// endSegment says whose the records since the last call are. Partitions must rise within a run.
func (w *outputWriter) endSegment(partition uint32) {
	end, entry := w.end(), len(w.index)
	w.index = binary.LittleEndian.AppendUint64(w.index, uint64(w.start))
	w.index = binary.LittleEndian.AppendUint64(w.index, uint64(end-w.start))
	w.index = binary.LittleEndian.AppendUint32(w.index, checksum(partition, w.index[entry:]))
	for len(w.present) <= int(partition/64) {
		w.present = append(w.present, 0)
	}
	w.present[partition/64] |= 1 << (partition % 64)
	w.start = end
}

func (w *outputWriter) endRun() error {
	w.runs = append(w.runs, run{index: w.start, present: w.present})
	w.write(w.index)
	w.start, w.present, w.index = w.end(), nil, w.index[:0]
	return w.err
}
