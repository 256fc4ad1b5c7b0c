package main

import (
	"bufio"
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
)

const (
	vocabularySize = 50_000
	wordsPerLine   = 12
)

// tally is how often each word occurs.
type tally map[string]int

// writeText writes lines of made-up words, some far more common than others, and counts them as it goes.
func writeText(path string, size int) (tally, error) {
	random := rand.New(rand.NewPCG(1, 2))
	vocabulary := make([]string, vocabularySize)
	for i := range vocabulary {
		word := make([]byte, 3+random.IntN(8))
		for j := range word {
			word[j] = 'a' + byte(random.IntN(26))
		}
		vocabulary[i] = string(word)
	}
	file, err := os.Create(path)
	if err != nil {
		return nil, err
	}
	text, ranks, counts := bufio.NewWriter(file), rand.NewZipf(random, 1.1, 1, vocabularySize-1), tally{}
	for words := make([]string, wordsPerLine); size > 0; {
		for i := range words {
			words[i] = vocabulary[ranks.Uint64()]
			counts[words[i]]++
		}
		line := strings.Join(words, " ")
		fmt.Fprintln(text, line)
		size -= len(line) + 1
	}
	return counts, cmp.Or(text.Flush(), file.Close())
}

// readCounts reads what `uniq -c` wrote into a job's output.
func readCounts(output string) (tally, error) {
	parts, err := filepath.Glob(filepath.Join(output, "part-*"))
	if err != nil {
		return nil, err
	}
	counts := tally{}
	for _, part := range parts {
		text, err := os.ReadFile(part)
		if err != nil {
			return nil, err
		}
		for line := range strings.Lines(string(text)) {
			var word string
			var count int
			if _, err := fmt.Sscan(line, &count, &word); err != nil {
				return nil, fmt.Errorf("%s holds the line %q: %w", part, line, err)
			}
			if counts[word] > 0 {
				return nil, fmt.Errorf("the output counts %q twice", word)
			}
			counts[word] = count
		}
	}
	return counts, nil
}

func (t tally) total() (sum int) {
	for _, count := range t {
		sum += count
	}
	return sum
}
