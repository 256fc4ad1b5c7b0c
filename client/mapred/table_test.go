package mapred

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"unsafe"

	"pgregory.net/rapid"
)

// Joining strings is associative and no more, so this checks the order of values too.
func TestTheTableCombinesInOrderWithinItsBudget(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		budget := rapid.IntRange(64<<10, 400<<10).Draw(t, "budget")
		distinct := rapid.IntRange(1, 5000).Draw(t, "distinct")
		random := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
		got, want, spilled := map[string]string{}, map[string]string{}, uint64(0)
		table := newTable(func(a, b string) string { return a + b }, budget, func(key []byte, value string) {
			got[string(key)] += value
			spilled++
		})
		const records = 4000
		for i := range records {
			n := random.IntN(distinct)
			key := (strconv.Itoa(n) + strings.Repeat("\x00\xff", 12))[:n%25]
			value := string(rune('a' + i%26))
			want[key] += value
			table.add([]byte(key), value, i%2*40)
			if held := len(table.slots)*int(unsafe.Sizeof(table.slots[0])) + len(table.longKeys) + table.extraBytes; held > budget {
				t.Fatalf("it holds %d bytes", held)
			}
		}
		if combined := table.finish(); !maps.Equal(got, want) || combined != records || spilled > records {
			t.Fatalf("%d combined and %d spilled; %d keys, want %d", combined, spilled, len(got), len(want))
		}
	})
}

func TestWhatTheTableSpillsDoesNotDependOnItsSeed(t *testing.T) {
	spills := func() map[string]int {
		seen := map[string]int{}
		table := newTable(func(a, b int) int { return a + b }, 32<<10, func(key []byte, sum int) { seen[fmt.Sprint(string(key), " ", sum)]++ })
		random := rand.New(rand.NewPCG(1, 1))
		for range 20000 {
			table.add([]byte(strings.Repeat("k", random.IntN(2)*20)+strconv.Itoa(random.IntN(1000))), 1, 0)
		}
		table.finish()
		return seen
	}
	if first := spills(); len(first) <= 2000 || !maps.Equal(first, spills()) {
		t.Errorf("two runs spilled differently, or only once (%d records)", len(first))
	}
}
