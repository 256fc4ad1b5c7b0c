package shuffle

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/test/must"
)

func wantLost(t *testing.T, err error, cause string, tasks ...uint32) {
	t.Helper()
	lost, ok := errors.AsType[*FetchError](err)
	if !ok {
		t.Fatalf("got %v, want a FetchError", err)
	}
	var got []uint32
	for _, id := range lost.Maps {
		if got = append(got, id.Task); id.Key() != mapKey(id.Task) {
			t.Errorf("it names %v", id)
		}
	}
	if slices.Sort(got); !slices.Equal(got, tasks) || !strings.Contains(err.Error(), cause) {
		t.Fatalf("lost maps %v (%v), want %v (%s)", got, err, tasks, cause)
	}
}

func TestEveryDamagedByteIsCaught(t *testing.T) {
	holder, other := startNode(t, "a"), startNode(t, "b")
	j := newJob(1, 1<<20)
	j.runMap(t, holder, record{"sound", ""})
	j.runMap(t, holder, record{"k", "1"}, record{"k", "1"}, record{"other", "value"})
	path, start := holder.output(mapKey(1)).path, int(holder.output(mapKey(1)).start)
	sound, err := os.ReadFile(path)
	must.OK(t, err)
	for i := start; i < len(sound); i++ {
		flipped := slices.Clone(sound)
		flipped[i] ^= 1 << (i % 8)
		for _, damaged := range [][]byte{flipped, sound[:i]} {
			must.OK(t, os.WriteFile(path, damaged, 0o600))
			for _, on := range []*node{holder, other} {
				_, err := j.reduce(on, 0)
				wantLost(t, err, `m_000001_1 from tracker "a"`, 1)
			}
		}
	}
}

func TestDamageInTheMiddleOfAMerge(t *testing.T) {
	large := strings.Repeat("x", 1<<20)
	for name, damage := range map[string]func(*os.File) error{
		"changed": func(f *os.File) error { _, err := f.WriteAt([]byte{'y'}, 1<<19); return err },
		"cut":     func(f *os.File) error { return f.Truncate(1 << 19) },
		"removed": func(f *os.File) error { return os.Remove(f.Name()) },
	} {
		t.Run(name, func(t *testing.T) {
			n := startNode(t, "a")
			j := newJob(1, 8<<20)
			j.runMap(t, n, record{"a", "small"}, record{"b", large})
			records, err := j.fetch(context.Background(), n, 0)
			must.OK(t, err)
			defer records.Close()
			if !records.Next() {
				t.Fatal(records.Err())
			}
			file, err := os.OpenFile(n.output(mapKey(0)).path, os.O_WRONLY, 0)
			must.OK(t, err)
			must.OK(t, errors.Join(damage(file), file.Close()))
			wantLost(t, records.WriteText(io.Discard, nil), "", 0)
		})
	}
}

func TestAllLostMapsAreNamedAtOnce(t *testing.T) {
	nodes := []*node{startNode(t, "a"), startNode(t, "b"), startNode(t, "c")}
	j := newJob(1, 1<<20)
	for i := range 9 {
		j.runMap(t, nodes[i%3], record{"k", "v"})
	}
	nodes[0].Drop(mapKey(3))
	nodes[1].Drop(mapKey(1))
	_, err := j.reduce(nodes[0], 0)
	wantLost(t, err, "does not hold it", 1, 3)

	nodes[2].server.Stop()
	_, err = j.reduce(nodes[0], 0)
	wantLost(t, err, "", 1, 2, 3, 5, 8)
}

func TestAFetchNeedsCredentials(t *testing.T) {
	holder, other := startNode(t, "a"), startNode(t, "b")
	holder.refuse = errors.New("wrong role")
	j := newJob(1, 1<<20)
	j.runMap(t, holder, record{"k", "secret"})
	_, err := j.reduce(other, 0)
	wantLost(t, err, "wrong role", 0)
}

func TestACancelledReduceBlamesNoMap(t *testing.T) {
	holder, other := startNode(t, "a"), startNode(t, "b")
	j := newJob(1, 1<<20)
	j.runMap(t, holder, record{"k", "v"})
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	_, err := j.fetch(ctx, other, 0)
	if _, blamed := errors.AsType[*FetchError](err); blamed || !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v", err)
	}
}

func TestAGarbledAnswerIsRefused(t *testing.T) {
	for _, message := range []*api.PartitionData{
		{Maps: []uint32{0}},
		{Maps: []uint32{1}, Lengths: []uint64{9}},
		{Maps: []uint32{0}, Lengths: []uint64{1 << 63}},
		{Lost: []uint32{1}},
		{Data: []byte("unannounced")},
	} {
		d := download{reduceTask: &reduceTask{progress: func(int64) {}}, places: []int{0}}
		if err := d.receive(message); !errors.Is(err, errGarbled) {
			t.Errorf("%v: got %v", message, err)
		}
	}
}

// FuzzSegment reads bytes as a segment, in memory and in a file, and again as the records of a block whose checksum passes.
func FuzzSegment(f *testing.F) {
	f.Add([]byte("\x02\x01kv\x03\x00\x80\x01z"))
	f.Add([]byte("\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01\x02"))
	path, buffer := filepath.Join(f.TempDir(), "segment"), make([]byte, cursorBytes)
	read := func(s segment) (records []record, failed bool) {
		m := merge{ctx: context.Background()}
		s.origin = ownData
		m.open([]segment{s}, buffer)
		defer m.close()
		for c := m.next(); c != nil; c = m.next() {
			records = append(records, record{string(c.key), string(c.value)})
		}
		return records, m.err != nil
	}
	f.Fuzz(func(t *testing.T, raw []byte) {
		block := append(make([]byte, blockHeaderBytes), raw...)
		putBlockHeader(block, len(raw), checksum(0, raw))
		for _, data := range [][]byte{raw, block} {
			must.OK(t, os.WriteFile(path, data, 0o600))
			fromMemory, memoryFailed := read(segment{data: data, length: int64(len(data))})
			fromFile, fileFailed := read(segment{path: path, length: int64(len(data))})
			if memoryFailed != fileFailed || !slices.Equal(fromMemory, fromFile) {
				t.Fatalf("memory gives %q (failed: %v), the file %q (%v)", fromMemory, memoryFailed, fromFile, fileFailed)
			}
		}
	})
}
