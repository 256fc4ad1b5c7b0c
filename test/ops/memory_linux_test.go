package ops

import (
	"testing"

	"github.com/jobtracker/jobtracker/test/testbed"
)

// hog holds a buffer of 64 MiB, since its reader never reads.
const hog = "dd if=/dev/zero bs=64M count=1 2>/dev/null | sleep "

func TestTaskPastItsMemoryFailsAlone(t *testing.T) {
	s := newSite(t, testbed.Options{Servers: 1, Trackers: 1})
	s.fails("memory", "run", "--memory", "32MiB", "--", "sh", "-c", hog+"60")
	s.succeeds("run", "--memory", "128MiB", "--", "sh", "-c", hog+"0.3")
}
