package shuffle

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"testing"

	"github.com/jobtracker/jobtracker/internal/keyspec"
	"github.com/jobtracker/jobtracker/test/must"
)

// BenchmarkShuffle takes 256 MiB of mapper output through four maps and four reduces.
func BenchmarkShuffle(b *testing.B) {
	random := rand.New(rand.NewPCG(1, 1))
	word := func(n int) []byte {
		letters := make([]byte, n)
		for i := range letters {
			letters[i] = byte('A' + random.IntN(58))
		}
		return letters
	}
	zipf, words := rand.NewZipf(random, 1.1, 1, 499_999), make([][]byte, 500_000)
	for i := range words {
		words[i] = word(3 + random.IntN(8))
	}
	payload := word(4000)
	for _, shape := range []struct {
		name string
		line func(dst []byte) []byte
	}{
		{"words", func(dst []byte) []byte { return append(append(dst, words[zipf.Uint64()]...), "\t1\n"...) }},
		{"sort", func(dst []byte) []byte { return fmt.Appendf(dst, "%s\t%s\n", word(10), payload[:88]) }},
		{"prefix", func(dst []byte) []byte { return fmt.Appendf(dst, "%s%s\t1\n", payload[:80], word(10)) }},
		{"hot", func(dst []byte) []byte { return fmt.Appendf(dst, "the hottest key\t%s\n", word(10)) }},
		{"distinct", func(dst []byte) []byte { return fmt.Appendf(dst, "%016x\t1\n", random.Uint64()) }},
		{"values", func(dst []byte) []byte { return fmt.Appendf(dst, "%s\t%s\n", word(10), bytes.Repeat(payload, 25)) }},
	} {
		b.Run(shape.name, func(b *testing.B) {
			splits := make([][]byte, 4)
			for i := range splits {
				for len(splits[i]) < 64<<20 {
					splits[i] = shape.line(splits[i])
				}
			}
			b.Run("local", func(b *testing.B) { benchmarkShuffle(b, splits, false) })
			b.Run("remote", func(b *testing.B) { benchmarkShuffle(b, splits, true) })
		})
	}
}

func benchmarkShuffle(b *testing.B, splits [][]byte, remote bool) {
	mapper := startNode(b, "a")
	reducer := mapper
	if remote {
		reducer = startNode(b, "b")
	}
	b.SetBytes(int64(len(splits) * len(splits[0])))
	for b.Loop() {
		j := newJob(4, 128<<20)
		for _, split := range splits {
			c := j.collect(b, mapper)
			must.OK(b, c.AddLines(split, keyspec.Cut{}))
			j.finish(b, mapper, c)
		}
		for partition := range j.work.Reduces {
			records, err := j.fetch(context.Background(), reducer, partition)
			must.OK(b, err)
			must.OK(b, records.WriteText(io.Discard, []byte{'\t'}))
			records.Close()
		}
		mapper.Purge(testJob)
	}
}

// BenchmarkMerge merges 64 MiB of 100-byte records from few maps and from many.
func BenchmarkMerge(b *testing.B) {
	const records, recordBytes = 640 << 10, 100
	random, value := rand.New(rand.NewPCG(1, 1)), make([]byte, recordBytes-16)
	for _, maps := range []int{16, 160, 2048} {
		b.Run(fmt.Sprint(maps), func(b *testing.B) {
			n, j := startNode(b, "a"), newJob(1, 256<<20)
			for range maps {
				c := j.collect(b, n)
				for range records / maps {
					must.OK(b, c.Add(fmt.Appendf(nil, "%016x", random.Uint64()), value))
				}
				j.finish(b, n, c)
			}
			b.SetBytes(records * recordBytes)
			for b.Loop() {
				merged, err := j.fetch(context.Background(), n, 0)
				must.OK(b, err)
				must.OK(b, merged.WriteText(io.Discard, []byte{'\t'}))
				merged.Close()
			}
		})
	}
}
