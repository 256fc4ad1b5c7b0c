package scheduling

import (
	"context"
	"fmt"
	"testing"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/test/must"
)

// A map takes 2 s, or 20 s on the slow tracker. It sleeps rather than computes, so that trackers can share a machine.
const (
	pace       = `step=0.25; [ $TRACKER = "$SLOW" ] && step=2.5; `
	streaming  = pace + `for mebibyte in 1 2 3 4 5 6 7 8; do head -c 1048576 >/dev/null; sleep $step; done; echo done`
	readsFirst = pace + `cat >/dev/null; for part in 1 2 3 4 5 6 7 8; do sleep $step; done; echo done`
)

// BenchmarkScenarios runs three scenarios of test/bench/backups, scaled down to 36 maps on 6 trackers of 2 slots.
// Each run has a cluster of its own, which has not yet learnt which tracker is slow.
func BenchmarkScenarios(b *testing.B) {
	for _, scenario := range []struct{ name, mapper, slow string }{
		{"1-healthy", streaming, "none"}, {"2-one-slow", streaming, "tracker-3"}, {"8-reads-first", readsFirst, "tracker-3"},
	} {
		for _, backups := range []bool{true, false} {
			b.Run(fmt.Sprintf("%s/backups=%t", scenario.name, backups), func(b *testing.B) {
				var seconds, launched, won float64
				for b.Loop() {
					c := startCluster(b, 6, 2)
					id, _ := c.stream(36, 8<<20, scenario.mapper,
						"-D", fmt.Sprint("mapred.map.tasks.speculative.execution=", backups), "-cmdenv", "SLOW="+scenario.slow)
					status, err := c.Client.Wait(context.Background(), id)
					if must.OK(b, err); status.State != api.JobState_SUCCEEDED {
						b.Fatalf("the job ended as %v", status)
					}
					seconds += float64(status.EndedUs-status.SubmittedUs) / 1e6
					launched, won = launched+float64(status.Maps.Backups), won+float64(status.Maps.BackupsWon)
					c.Close()
				}
				b.ReportMetric(0, "ns/op")
				for unit, sum := range map[string]float64{"s/job": seconds, "backups/job": launched, "won/job": won} {
					b.ReportMetric(sum/float64(b.N), unit)
				}
			})
		}
	}
}
