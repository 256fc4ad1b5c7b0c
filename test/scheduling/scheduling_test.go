package scheduling

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/test/must"
)

// The cases take turns, since each needs the whole cluster.
func TestScheduling(t *testing.T) {
	shared := startCluster(t, 4, 2)
	for _, c := range []struct {
		name string
		run  func(cluster)
	}{
		{"tasks are told which GPUs they hold", gpusAndLabels},
		{"a request that no tracker can meet says so", unmetRequests},
		{"a memory limit is enforced", memoryLimit},
		{"a queue takes its guarantee back", preemption},
		{"a queue starts its jobs by priority", jobLimitAndPriority},
		{"a backup wins through a failover", backupAcrossFailover},
		{"a broken tracker is set aside", setAside},
	} {
		t.Run(c.name, func(t *testing.T) { c.run(cluster{shared.Cluster, t}) })
	}
}

func gpusAndLabels(c cluster) {
	// Each task waits for the other, so they hold their GPUs at once.
	got := strings.Fields(c.ok("run", "--array", "1-2", "--resource", "gpu=1", "--label", "zone=a", "--workdir", c.t.TempDir(), "--",
		"sh", "-c", `touch {}; until [ -e 1 -a -e 2 ]; do sleep 0.01; done; echo $TRACKER/$CUDA_VISIBLE_DEVICES`))
	if slices.Sort(got); !slices.Equal(got, []string{"tracker-1/GPU-a", "tracker-1/GPU-b"}) {
		c.t.Errorf("the tasks held %v", got)
	}
}

func unmetRequests(c cluster) {
	for flag, want := range map[string]string{
		"--label=zone=b": `none has the label "zone=b"`, "--resource=gpu=3": `3 of the resource "gpu"`, "--slots=3": "the largest has 2 slots",
	} {
		wantIn(c.t, c.ok("job", "status", c.detach(flag, "--", "true").Name()), "no tracker can meet the request", want)
	}
}

func memoryLimit(c cluster) {
	// With no newline in sight, tail keeps all that it reads.
	status := c.await(c.detach("--memory", "20MiB", "--", "sh", "-c", "(head -c 100000000 /dev/zero; sleep 600) | tail -n 1"), ended)
	if status.Failure.GetFailure().GetCause() != api.Cause_CAUSE_MEMORY_LIMIT {
		c.t.Errorf("the job ended as %v", status)
	}
}

func preemption(c cluster) {
	c.ok("queue", "set", "live", "--guaranteed", "50")
	c.ok("queue", "set", "live", "--preempt-after", "100ms")
	batch := c.detach("--array", "1-100", "--", "sleep", "600")
	c.await(batch, running(8))
	c.await(c.detach("--queue", "live", "--array", "1-100", "--", "sleep", "600"), running(4))
	if counts := c.await(batch, running(4)).Maps; counts.KilledAttempts != 4 || counts.FailedAttempts != 0 {
		c.t.Errorf("the other job has %v", counts)
	}
	wantIn(c.t, c.ok("job", "history", batch.Name()), `queue "live" was below its guaranteed share`)
	wantIn(c.t, c.ok("queue", "list", "--json"), `"guaranteed_percent":50`, `"preempt_after_ms":100`, `"used_slots":4`)
	wantIn(c.t, c.Run("queue", "delete", "live").Stderr, "wait for its jobs to end")
}

func jobLimitAndPriority(c cluster) {
	c.ok("queue", "set", "serial", "--order", "fifo", "--max-jobs", "1")
	first := c.detach("--queue", "serial", "--", "sleep", "600")
	c.await(first, running(1))
	second, third := c.detach("--queue", "serial", "--", "sleep", "600"), c.detach("--queue", "serial", "--", "sleep", "600")
	c.ok("job", "set-priority", third.Name(), "HIGH")
	c.ok("job", "kill", first.Name())
	c.await(third, running(1))
	c.await(second, waitingFor("runs at most 1 job at once"))
}

func backupAcrossFailover(c cluster) {
	gate := filepath.Join(c.t.TempDir(), "gate")
	id, output := c.stream(4, 64, `
		echo reporter:counter:test,attempts,1 >&2
		case $mapred_task_id in
		*_m_000002_0) echo loser; sleep 600;;
		*_m_000002_*) until [ -e `+gate+` ]; do sleep 0.01; done;;
		esac
		echo winner`)
	c.await(id, func(status *api.JobStatus) bool { return status.Maps.Succeeded == 3 && status.Maps.Backups > 0 })
	leader, err := c.Leader(context.Background())
	must.OK(c.t, err)
	leader.Kill()
	must.OK(c.t, os.WriteFile(gate, nil, 0o600))
	status := c.await(id, ended)
	if status.State != api.JobState_SUCCEEDED || status.Maps.BackupsWon == 0 || status.Maps.FailedAttempts+status.Maps.KilledAttempts > 0 {
		c.t.Fatalf("the job ended as %v", status)
	}
	text, err := os.ReadFile(filepath.Join(output, "part-00000"))
	if must.OK(c.t, err); string(text) != strings.Repeat("winner\t\n", 4) {
		c.t.Errorf("the output is %q", text)
	}
	wantIn(c.t, c.ok("job", "status", id.Name()), "attempts=4", "Backups launched=", "Backups that won=")
	wantIn(c.t, c.ok("job", "history", id.Name()), "backup", "a fresh one should take", "another attempt finished first")
	must.OK(c.t, c.Start())
}

func setAside(c cluster) {
	c.ok("run", "--array", "1-40", "--retries", "1", "--", "sh", "-c", `[ $TRACKER != tracker-2 ] && sleep 0.05`)
	wantIn(c.t, c.ok("cluster", "status"), "SET_ASIDE", "while other trackers completed theirs")
	if ran := c.ok("run", "--array", "1-16", "--", "sh", "-c", "echo $TRACKER"); strings.Contains(ran, "tracker-2") {
		c.t.Errorf("tasks ran on:\n%s", ran)
	}
}
