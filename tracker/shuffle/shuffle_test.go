package shuffle

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"
	"pgregory.net/rapid"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/internal/keyspec"
	"github.com/jobtracker/jobtracker/test/must"
)

// expect is the whole shuffle, written plainly. It also counts the groups.
func expect(t must.T, work *api.MapReduce, all []record) (parts []string, groups int64) {
	partitioner, err := keyspec.NewPartitioner(work.Partitioner, work.Reduces)
	must.OK(t, err)
	order, err := keyspec.NewOrder(work.Comparator)
	must.OK(t, err)
	byPartition := make([]map[string][]record, work.Reduces)
	for i := range byPartition {
		byPartition[i] = map[string][]record{}
	}
	for _, r := range all {
		sortKey, group := r.key, byPartition[partitioner.Partition([]byte(r.key))]
		if order != nil {
			sortKey = string(order.AppendSortKey(nil, []byte(r.key)))
		}
		group[sortKey] = append(group[sortKey], r)
	}
	for _, group := range byPartition {
		var keys []string
		for key := range group {
			keys = append(keys, key)
		}
		slices.Sort(keys)
		var sorted []record
		for _, key := range keys {
			sorted = append(sorted, group[key]...)
		}
		parts, groups = append(parts, textOf(sorted)), groups+int64(len(keys))
	}
	return parts, groups
}

func (j *job) check(t must.T, nodes []*node, all []record) {
	t.Helper()
	parts, groups := expect(t, j.work, all)
	for partition, want := range parts {
		got, err := j.reduce(nodes[partition%len(nodes)], uint32(partition))
		must.OK(t, err)
		if got != want {
			at := commonPrefix([]byte(got), []byte(want))
			t.Fatalf("partition %d differs at byte %d: got %.80q, want %.80q", partition, at, got[at:], want[at:])
		}
	}
	for counter, want := range map[api.Counter]int64{
		api.Counter_MAP_OUTPUT_RECORDS: int64(len(all)), api.Counter_SPILLED_RECORDS: int64(len(all)),
		api.Counter_REDUCE_INPUT_RECORDS: int64(len(all)), api.Counter_REDUCE_INPUT_GROUPS: groups,
	} {
		if got := j.counters.Get(counter); got != want {
			t.Fatalf("%v is %d, want %d", counter, got, want)
		}
	}
}

func randomRecords(random *rand.Rand, n int, prefix, alphabet string, maxKey int) []record {
	records := make([]record, n)
	for i := range records {
		key := []byte(prefix[:len(prefix)-random.IntN(2)*random.IntN(len(prefix)+1)])
		for range random.IntN(maxKey + 1) {
			key = append(key, alphabet[random.IntN(len(alphabet))])
		}
		records[i] = record{string(key), []string{"", "1", "1", strconv.Itoa(i)}[random.IntN(4)]}
	}
	return records
}

func passThrough(in *Records, out *Collector) error {
	for in.Next() {
		for range in.Repeats() {
			if err := out.Add(in.Key(), in.Value()); err != nil {
				return err
			}
		}
	}
	return nil
}

func TestOutputDoesNotVaryWithMemoryOrPlacement(t *testing.T) {
	nodes := []*node{startNode(t, "a"), startNode(t, "b")}
	rapid.Check(t, func(t *rapid.T) {
		j := newJob(rapid.SampledFrom([]uint32{1, 2, 3, 70}).Draw(t, "reduces"), rapid.SampledFrom([]int64{0, 2 << 10, 16 << 10, 1 << 20}).Draw(t, "memory"))
		if spec := rapid.SampledFrom([]string{"", "", "-k2,2nr -k1,1", "-k1.2,1.3", "-r"}).Draw(t, "order"); spec != "" {
			j.work.Comparator = &api.Comparator{KeySpec: spec, FieldSeparator: []byte{'.'}}
		}
		if rapid.Bool().Draw(t, "combine") {
			j.combiner = passThrough
		}
		random := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
		prefix := strings.Repeat("p", rapid.SampledFrom([]int{0, 6, 7, 8, 30}).Draw(t, "prefix"))
		alphabet := rapid.SampledFrom([]string{"a", "\x00\x01\xff", "01.-", "abcdefghijklmnopqrstuvwxyz"}).Draw(t, "alphabet")
		maxKey := rapid.SampledFrom([]int{0, 2, 9, 20}).Draw(t, "maxKey")
		var all []record
		for range rapid.IntRange(0, 4).Draw(t, "maps") {
			records := randomRecords(random, random.IntN(int(min(30+j.memory/32, 600))), prefix, alphabet, maxKey)
			j.runMap(t, nodes[random.IntN(2)], records...)
			all = append(all, records...)
		}
		j.check(t, nodes, all)
		for _, n := range nodes {
			if n.Purge(testJob); len(n.files(t)) > 0 {
				t.Fatalf("files are left: %v", n.files(t))
			}
		}
	})
}

func TestSegmentsOfManyBlocksAndMessages(t *testing.T) {
	nodes := []*node{startNode(t, "a"), startNode(t, "b")}
	random := rand.New(rand.NewPCG(1, 2))
	// The first map is distinct enough for grouping to stop part way.
	distinct := randomRecords(random, 2*groupingWindow, "", "abcdefghijklmnopqrstuvwxyz", 12)
	for i := range distinct[:groupingWindow] {
		distinct[i].value = strconv.Itoa(i)
	}
	repeated := slices.Repeat([]record{{"hot", "1"}}, textBufferBytes/3)
	j := newJob(2, 8<<20)
	j.runMap(t, nodes[0], distinct...)
	j.runMap(t, nodes[1], repeated...)
	j.memory = 300 << 10 // so that the fetched segment goes to a file
	j.check(t, nodes, slices.Concat(distinct, repeated))
}

func TestRecordsLargerThanBlocksAndMemory(t *testing.T) {
	nodes := []*node{startNode(t, "a"), startNode(t, "b")}
	var all []record
	for i, size := range []int{blockBytes - maxRecordHeader - 2, blockBytes - 4, blockBytes, cursorBytes, writeBufferBytes, 2 << 20} {
		large := strings.Repeat("x", size)
		all = append(all, record{"k", large}, record{"k", large}, record{"k", strconv.Itoa(i)}, record{large, ""}, record{large + "y", ""})
	}
	for _, memory := range []int64{1 << 20, 64 << 20} {
		j := newJob(1, memory)
		j.runMap(t, nodes[0], all...)
		j.runMap(t, nodes[1], all...)
		j.check(t, nodes, slices.Concat(all, all))
	}
}

func TestARecordOverTheLimitIsRefused(t *testing.T) {
	n := startNode(t, "a")
	untouched, err := n.regions.get(MaxRecordBytes)
	must.OK(t, err)
	defer n.regions.put(untouched)
	c := newJob(1, 1<<20).collect(t, n)
	defer c.Close()
	if err := c.Add([]byte("k"), untouched.take(MaxRecordBytes)); err == nil || !strings.Contains(err.Error(), "limit of 1024 MiB") {
		t.Fatalf("got %v", err)
	}
}

func TestAddLinesCutsAsTold(t *testing.T) {
	n := startNode(t, "a")
	rapid.Check(t, func(t *rapid.T) {
		cut := keyspec.Cut{Separator: []byte(rapid.SampledFrom([]string{"", ",", ",,"}).Draw(t, "separator")), Fields: rapid.IntRange(0, 2).Draw(t, "fields")}
		text := rapid.SliceOfN(rapid.SampledFrom([]byte("aaaaaab\x00\x89\x8a\x0b\t,,\n")), 0, 400).Draw(t, "text")
		var all []record
		for line := range bytes.Lines(text) {
			key, value := cut.Split(bytes.TrimSuffix(line, []byte{'\n'}))
			all = append(all, record{string(key), string(value)})
		}
		j := newJob(2, rapid.SampledFrom([]int64{512, 1 << 20}).Draw(t, "memory"))
		c := j.collect(t, n)
		must.OK(t, c.AddLines(text, cut))
		must.OK(t, c.AddLines(text, cut))
		j.finish(t, n, c)
		j.check(t, []*node{n}, slices.Concat(all, all))
	})
}

func sumValues(in *Records, out *Collector) error {
	sums := map[string]int64{}
	for in.Next() {
		n, _ := strconv.ParseInt(string(in.Value()), 10, 64)
		sums[string(in.Key())] += n * in.Repeats()
	}
	for key, sum := range sums { // in no order
		if err := out.Add([]byte(key), strconv.AppendInt(nil, sum, 10)); err != nil {
			return err
		}
	}
	return nil
}

func TestCombinerShrinksOutput(t *testing.T) {
	n := startNode(t, "a")
	j := newJob(1, 1<<20)
	j.combiner = sumValues
	j.runMap(t, n, record{"b", "1"}, record{"a", "2"}, record{"b", "1"}, record{"c", "4"}, record{"b", "5"})
	got, err := j.reduce(n, 0)
	must.OK(t, err)
	in, out := j.counters.Get(api.Counter_COMBINE_INPUT_RECORDS), j.counters.Get(api.Counter_COMBINE_OUTPUT_RECORDS)
	if got != "a=>2\nb=>7\nc=>4\n" || in != 5 || out != 3 {
		t.Fatalf("got %q, %d records in and %d out", got, in, out)
	}
}

func TestCombinerFailureFailsTheMap(t *testing.T) {
	n, broken := startNode(t, "a"), errors.New("exit status 3")
	j := newJob(1, 1<<20)
	j.combiner = func(*Records, *Collector) error { return broken }
	c := j.collect(t, n)
	must.OK(t, c.Add([]byte("k"), nil))
	_, err := c.Finish()
	if c.Close(); !errors.Is(err, broken) || len(n.files(t)) > 0 {
		t.Fatalf("got %v, and files %v", err, n.files(t))
	}
}

func TestDigestIsOfTheRecordsAlone(t *testing.T) {
	n := startNode(t, "a")
	records := []record{{"ab", "1"}, {"c", "2"}, {"ab", "1"}, {"", ""}}
	want := newJob(1, 1<<20).runMap(t, n, records...)

	other := newJob(3, 0)
	if got := other.runMap(t, n, records[3], records[1], records[0], records[2]); got != want {
		t.Error("order, memory or reduces changed the digest")
	}
	other.memory, other.combiner = 1<<20, sumValues
	if got := other.runMap(t, n, records...); got != want {
		t.Error("a combiner changed the digest")
	}
	for _, changed := range [][]record{
		records[:3], records[1:],
		{{"a", "b1"}, {"c", "2"}, {"ab", "1"}, {"", ""}},
		{{"ab", "2"}, {"c", "1"}, {"ab", "1"}, {"", ""}},
	} {
		if other.runMap(t, n, changed...) == want {
			t.Errorf("%q has the same digest", changed)
		}
	}
}

func TestManyMapsTakeFewFilesAndOneConnection(t *testing.T) {
	nodes := []*node{startNode(t, "a"), startNode(t, "b")}
	j := newJob(2, 1<<20)
	var all []record
	for i := range 300 {
		records := []record{{"same", strconv.Itoa(i)}, {fmt.Sprint("key", i), strings.Repeat("v", i*100)}}
		j.runMap(t, nodes[i%2], records...)
		all = append(all, records...)
	}
	j.check(t, nodes, all)

	openFiles := func() int {
		open, err := os.ReadDir("/dev/fd")
		must.OK(t, err)
		return len(open)
	}
	before := openFiles()
	j.memory = 256 << 20
	records, err := j.fetch(context.Background(), nodes[0], 0)
	must.OK(t, err)
	defer records.Close()
	if !records.Next() || openFiles() > before+1 || len(nodes[0].peers.peers) != 1 {
		t.Fatalf("open files went from %d to %d, with %d connections (%v)", before, openFiles(), len(nodes[0].peers.peers), records.Err())
	}
}

func TestHeldDropAndPurge(t *testing.T) {
	n := startNode(t, "a")
	j := newJob(1, 1<<20)
	for range 3 {
		j.runMap(t, n, record{"k", "v"})
	}
	n.Drop(mapKey(1))
	if tasks, numbers := n.Held(testJob); !slices.Equal(tasks, []uint32{0, 2}) || !slices.Equal(numbers, []uint32{1, 1}) {
		t.Fatalf("it holds tasks %v, attempts %v", tasks, numbers)
	}
	late := j.collect(t, n)
	must.OK(t, late.Add([]byte("k"), nil))
	n.Purge(testJob)
	_, err := late.Finish()
	late.Close()
	if tasks, _ := n.Held(testJob); !errors.Is(err, errPurged) || len(tasks) > 0 || len(n.files(t)) > 0 {
		t.Fatalf("after a purge: error %v, tasks %v, files %v", err, tasks, n.files(t))
	}
}

func TestSmallOutputsShareAFile(t *testing.T) {
	nodes := []*node{startNode(t, "a"), startNode(t, "b")}
	j := newJob(2, 4<<20)
	var all []record
	var finishing errgroup.Group
	for i, size := range []int{1, blockBytes + 1, 2 * writeBufferBytes, 100, 3, 1000} {
		c := j.collect(t, nodes[0])
		defer c.Close()
		for _, key := range []string{"a", "b"} {
			all = append(all, record{key, strings.Repeat(strconv.Itoa(i), size)})
			must.OK(t, c.Add([]byte(key), []byte(all[len(all)-1].value)))
		}
		j.win(nodes[0])
		finishing.Go(func() error { _, err := c.Finish(); return err })
	}
	must.OK(t, finishing.Wait())
	if files := nodes[0].files(t); len(files) != 2 {
		t.Fatalf("the files are %v, want the pack and one large output", files)
	}
	j.runMap(t, nodes[0], record{"dropped", ""})
	nodes[0].Drop(mapKey(6))
	j.winners.Tasks = j.winners.Tasks[:6]
	parts, _ := expect(t, j.work, all)
	for partition, want := range parts {
		if got, err := j.reduce(nodes[partition], uint32(partition)); err != nil || got != want {
			t.Fatalf("partition %d: %d bytes of %d, %v", partition, len(got), len(want), err)
		}
	}
}

func TestSmallSegmentsNeedNoMergeAhead(t *testing.T) {
	n := startNode(t, "a")
	j := newJob(1, 0) // Two whole buffers, or eight least shares.
	var all []record
	for maps := 1; maps <= 9; maps++ {
		all = append(all, record{"k", strconv.Itoa(maps)})
		j.runMap(t, n, all[maps-1])
		records, err := j.fetch(context.Background(), n, 0)
		must.OK(t, err)
		mergedAhead := len(n.files(t)) > 1
		var text strings.Builder
		err = records.WriteText(&text, []byte("=>"))
		if records.Close(); err != nil || text.String() != textOf(all) || mergedAhead != (maps > 8) {
			t.Fatalf("%d maps gave %q, %v; merged ahead: %v", maps, text.String(), err, mergedAhead)
		}
	}
}
