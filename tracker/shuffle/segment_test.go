package shuffle

import (
	"context"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// writeLog is a file that is written from start on, in order.
type writeLog struct {
	t     fataler
	start int64
	data  []byte
	ends  []int64
}

func (f *writeLog) WriteAt(p []byte, offset int64) (int, error) {
	if want := f.start + int64(len(f.data)); offset != want {
		f.t.Fatalf("a write is at %d, want %d", offset, want)
	}
	f.data, f.ends = append(f.data, p...), append(f.ends, offset+int64(len(p)))
	return len(p), nil
}

func TestWritesAreAlignedWhateverTheRecords(t *testing.T) {
	memory := make([]byte, regionSlack)
	sizes := rapid.SampledFrom([]int{0, 100, blockBytes / 2, blockBytes - maxRecordHeader, blockBytes, writeBytes - 12, 2 * writeBytes})
	rapid.Check(t, func(t *rapid.T) {
		file := &writeLog{t: t, start: rapid.Int64Range(0, 2*writeBytes).Draw(t, "start")}
		w := newSegmentWriter(file, file.start, &region{free: memory})
		var want, got []string
		for i, size := range rapid.SliceOfN(sizes, 1, 12).Draw(t, "sizes") {
			want = append(want, strings.Repeat(string(rune('a'+i)), size))
			w.add(nil, []byte(want[i]), 1)
		}
		if slices.ContainsFunc(file.ends, func(end int64) bool { return end%writeBytes != 0 }) || cap(w.buffer) != writeBufferBytes {
			t.Fatalf("writes end at %v, from a buffer of %d", file.ends, cap(w.buffer))
		}
		must(t, w.flush())
		m := merge{ctx: context.Background()}
		m.open([]segment{{data: file.data, origin: ownData}}, nil)
		for c := m.next(); c != nil; c = m.next() {
			got = append(got, string(c.value))
		}
		if must(t, m.err); !slices.Equal(got, want) {
			t.Fatalf("got %.5q, want %.5q", got, want)
		}
	})
}
