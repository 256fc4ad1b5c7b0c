package shuffle

import (
	"errors"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/test/must"
)

// fill makes every write to one of an attempt's files find the disk full.
func fill(t *testing.T, on *node, attempt api.AttemptKey, suffix string) {
	must.OK(t, os.Symlink("/dev/full", on.file(attempt, suffix).path))
}

func TestAMapOnAFullDiskPublishesNothing(t *testing.T) {
	for suffix, size := range map[string]int{"out": 2 * writeBufferBytes, "tmp": 100, "pack": 100} {
		n := startNode(t, "a")
		fill(t, n, mapKey(0), suffix)
		j := newJob(1, 4<<20)
		j.combiner = passThrough
		c := j.collect(t, n)
		must.OK(t, c.Add([]byte("k"), []byte(strings.Repeat("v", size))))
		_, err := c.Finish()
		c.Close()
		tasks, _ := n.Held(testJob)
		if suffix == "pack" { // That file is the job's, not the map's.
			n.Purge(testJob)
		}
		if !errors.Is(err, syscall.ENOSPC) || len(tasks) > 0 || len(n.files(t)) > 0 {
			t.Fatalf("%s: error %v, tasks %v, files %v", suffix, err, tasks, n.files(t))
		}
	}
}

func TestAReduceOnAFullDiskBlamesNoMap(t *testing.T) {
	holder, other := startNode(t, "a"), startNode(t, "b")
	j := newJob(1, 0)
	for range 3 {
		j.runMap(t, holder, record{"k", strings.Repeat("v", blockBytes)})
	}
	for _, on := range []*node{holder, other} { // The holder fails in merging ahead, the other in fetching.
		fill(t, on, api.AttemptKey{Job: testJob, Kind: api.TaskKind_REDUCE}, "tmp")
		_, err := j.reduce(on, 0)
		if _, blamed := errors.AsType[*FetchError](err); blamed || !errors.Is(err, syscall.ENOSPC) {
			t.Fatalf("got %v", err)
		}
	}
}
