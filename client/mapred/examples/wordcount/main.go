// Command wordcount counts the words of text files.
//
//	wordcount [-reduces N] INPUT OUTPUT
package main

import (
	"flag"
	"strings"

	"github.com/jobtracker/jobtracker/client/mapred"
)

func main() {
	reduces := flag.Int("reduces", 2, "the number of part files")
	flag.Parse()
	mapred.Main(mapred.Step[string, int]{
		Input: flag.Arg(0), Output: flag.Arg(1), Reduces: *reduces,
		Map: func(m *mapred.Mapper[string, int], line string) error {
			for word := range strings.FieldsSeq(line) {
				m.Emit(word, 1)
			}
			return nil
		},
		Combine: func(a, b int) int { return a + b },
	})
}
