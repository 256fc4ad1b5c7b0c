// Command topwords finds the commonest words in two steps: it counts them into OUTPUT-counts, then ranks the counts.
//
//	topwords [-top N] INPUT OUTPUT
package main

import (
	"flag"
	"iter"
	"strconv"
	"strings"

	"github.com/jobtracker/jobtracker/client/mapred"
)

// rank sorts field by field: the largest count first, then by word.
type rank struct {
	MinusCount int
	Word       string
}

func main() {
	top := flag.Int("top", 10, "how many words to keep")
	flag.Parse()
	count := mapred.Step[string, int]{
		Name: "count", Input: flag.Arg(0), Output: flag.Arg(1) + "-counts", Reduces: 4,
		Map: func(m *mapred.Mapper[string, int], line string) error {
			for word := range strings.FieldsSeq(strings.ToLower(line)) {
				m.Emit(word, 1)
			}
			return nil
		},
		Combine: func(a, b int) int { return a + b },
	}
	written := 0
	order := mapred.Step[rank, struct{}]{
		Name: "rank", Input: count.Output, Output: flag.Arg(1),
		Map: func(m *mapred.Mapper[rank, struct{}], line string) error {
			word, digits, _ := strings.Cut(line, "\t")
			n, err := strconv.Atoi(digits)
			m.Emit(rank{-n, word}, struct{}{})
			return err
		},
		Reduce: func(r *mapred.Reducer, key rank, _ iter.Seq[struct{}]) error {
			if written++; written <= *top {
				r.Write(key.Word, -key.MinusCount)
			}
			return nil
		},
	}
	mapred.Main(count, order)
}
