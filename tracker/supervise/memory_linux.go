package supervise

import (
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"time"
)

const (
	minSamplePause = 20 * time.Millisecond
	// samplePauseFactor keeps sampling to a small share of a core, however many processes the machine has.
	samplePauseFactor = 50
)

func newMemoryLimit(r request) memoryLimit {
	if r.MemoryBytes == 0 {
		return unlimited{}
	}
	if r.cgroup != "" {
		if limit, err := newCgroupLimit(r.cgroup, r.MemoryBytes); err == nil {
			return limit
		}
	}
	return &sampledLimit{bytes: r.MemoryBytes, done: make(chan struct{})}
}

// sampledLimit measures the processes again and again, so they may pass the limit for a moment.
type sampledLimit struct {
	bytes uint64
	over  atomic.Bool
	done  chan struct{}
}

func (l *sampledLimit) apply(*syscall.SysProcAttr) {}
func (l *sampledLimit) exceeded() bool             { return l.over.Load() }
func (l *sampledLimit) release()                   { close(l.done) }

func (l *sampledLimit) watch(kill func()) {
	go func() {
		for pause := minSamplePause; ; {
			select {
			case <-l.done:
				return
			case <-time.After(pause):
			}
			began := time.Now()
			if l.passedBy(descendants()) {
				l.over.Store(true)
				kill()
				return
			}
			pause = min(max(minSamplePause, samplePauseFactor*time.Since(began)), time.Second)
		}
	}()
}

// passedBy counts memory that the kernel cannot drop, as a cgroup would. The quick sum counts
// pages that forked processes share once for each, so the slow, exact one has the last word.
func (l *sampledLimit) passedBy(pids []int) bool {
	var quick, exact uint64
	sizes := make([]uint64, len(pids))
	for i, pid := range pids {
		sizes[i], _ = sumFields(readProc(pid, "status"), "RssAnon:", "RssShmem:")
		quick += sizes[i]
	}
	if quick<<10 <= l.bytes {
		return false
	}
	for i, pid := range pids {
		share, found := sumFields(readProc(pid, "smaps_rollup"), "Pss_Anon:", "Pss_Shmem:")
		if !found {
			share = sizes[i]
		}
		exact += share
	}
	return exact<<10 > l.bytes
}

// sumFields adds the numbers that follow the names, in a kernel file of one name and number a line.
func sumFields(text []byte, names ...string) (sum uint64, found bool) {
	for line := range strings.Lines(string(text)) {
		fields := strings.Fields(line)
		for _, name := range names {
			if len(fields) > 1 && fields[0] == name {
				value, _ := strconv.ParseUint(fields[1], 10, 64)
				sum, found = sum+value, true
			}
		}
	}
	return sum, found
}
