package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/client"
	"github.com/jobtracker/jobtracker/test/testbed"
)

func (u *user) killLeader(cluster *testbed.Cluster) {
	u.Helper()
	leader, err := cluster.Leader(u.Context())
	u.must(err)
	leader.Kill()
}

func TestAWaitingCommandOutlastsAllServers(t *testing.T) {
	t.Parallel()
	cluster := testbed.ForTest(t, testbed.Options{})
	u := newUser(t, cluster)
	run := u.start(script("run -k --array 1-6", `echo {} >> "$HERE/runs"; echo before >&2; [ {} -lt 3 ] || `+untilGo+"; echo after >&2; echo {}")...)
	u.awaitLines("runs", 6)
	run.awaitSaying("(?m)^2$")
	logs := u.start("job", "logs", "-f", attemptOf(jobIn(run.stderr.String()), 2, 0))
	logs.awaitSaying("before")
	u.killLeader(cluster)
	for _, server := range cluster.Servers {
		server.Kill()
	}
	run.awaitSaying("reached 0 of 3 servers.*waiting for the cluster")
	u.write("go", "")
	u.must(cluster.Start())
	run.exits(0, "the cluster is back after")
	u.equal(run.stdout.String(), "1\n2\n3\n4\n5\n6\n")
	u.equal(sortedLines(u.read("runs")), "1\n2\n3\n4\n5\n6\n")
	logs.exits(0)
	u.equal(logs.stdout.String(), "before\nafter\n")
}

func TestProgressHoldsThroughAChangeOfLeader(t *testing.T) {
	t.Parallel()
	cluster := testbed.ForTest(t, testbed.Options{Trackers: 1})
	u := newUser(t, cluster)
	u.write("in", "a\n")
	job, err := cluster.Client.Streaming(words("-input "+u.path("in")+" -output "+u.path("out")+" -D mapred.map.tasks=1 -cmdenv HERE="+u.dir+
		" -D mapred.map.tasks.speculative.execution=false -mapper", "sh -c 'cat; "+untilGo+"'")...)
	u.must(err)
	id, err := cluster.Client.Submit(t.Context(), job)
	u.must(err)
	var best float32
	var killed bool
	_, err = cluster.Client.Watch(t.Context(), id, api.EventFilter_EVENTS_NONE, func(update *api.JobUpdate) error {
		progress := update.Status.Maps.GetProgress()
		if progress < best {
			return fmt.Errorf("the progress fell from %v to %v", best, progress)
		}
		if best = progress; best > 0 && !killed {
			// Frozen, the tracker cannot tell the new leader before the watch asks it.
			killed = true
			cluster.Trackers[0].Process().Signal(syscall.SIGSTOP)
			u.killLeader(cluster)
		} else if killed {
			cluster.Trackers[0].Process().Signal(syscall.SIGCONT)
			u.write("go", "")
		}
		return nil
	})
	u.must(err)
}

func TestWithNoMajorityNothingRuns(t *testing.T) {
	t.Parallel()
	cluster := testbed.ForTest(t, testbed.Options{Trackers: testbed.None})
	u := newUser(t, cluster)
	leader, err := cluster.Leader(t.Context())
	u.must(err)
	cluster.Follower(leader).Kill() // First, so that the survivor can never win an election.
	leader.Kill()
	run, status := u.start(words("run --workdir . touch ran")...), u.start("cluster", "status", "--json")
	run.exits(1, "reached 1 of 3 servers, and a majority is 2", "connection refused")
	u.absent("ran")
	status.exits(1, "no leader")
	u.matches(status.stdout.String(), `"leader":""`)
}

func TestARepeatedSubmissionHasOneEffect(t *testing.T) {
	t.Parallel()
	cluster := testbed.ForTest(t, testbed.Options{Trackers: testbed.None})
	u := newUser(t, cluster)
	job := client.Command("true")
	job.Key = "once"
	first, err := cluster.Client.Submit(t.Context(), job)
	u.must(err)
	u.killLeader(cluster)
	second, err := cluster.Client.Submit(t.Context(), job)
	u.must(err)
	u.equal(second.Name(), first.Name())
	u.equal(fmt.Sprint(strings.Count(u.ok("job", "list"), "job_")), "1")
}

func TestALostTrackersTasksRunAgainUnlessAtMostOnce(t *testing.T) {
	t.Parallel()
	cluster := testbed.ForTest(t, testbed.Options{Servers: 1, Trackers: 1, ServerSettings: "tracker_grace: 2s"})
	u := newUser(t, cluster)
	usual := u.detach(script("", `echo usual >> "$HERE/runs"; `+untilGo)...)
	long := u.detach(words("--array 1-2 seq {} 9999")...)
	u.ok("job", "wait", long)
	once := u.detach(script("--retries 0", `echo once >> "$HERE/runs"; `+untilGo)...)
	u.awaitLines("runs", 2)
	cluster.Trackers[0].Kill()
	spare, err := cluster.NewTracker("spare", 2)
	u.must(err)
	u.must(spare.Start())
	u.exits(1, words("job wait", once), "FAILED", "tracker-1")
	u.exits(1, words("job wait --stdout", long), "stdout of 2 tasks is missing", "tracker-1")
	u.write("go", "")
	u.ok("job", "wait", usual)
	u.equal(sortedLines(u.read("runs")), "once\nusual\nusual\n")
}

func TestAWallBetweenTrackersIsNamed(t *testing.T) {
	t.Parallel()
	cluster := testbed.ForTest(t, testbed.Options{Servers: 1, Trackers: 1, Slots: 1})
	u := newUser(t, cluster)
	walled, err := cluster.NewTracker("walled", 1)
	u.must(err)
	closed, err := cluster.Reserve()
	u.must(err)
	walled.Args = append(walled.Args, "--advertise", closed)
	u.must(walled.Start())
	u.write("in", "a\nb\n")
	// Each map waits for the other, so each tracker gets one. So do the reduces, unless one fails to fetch.
	u.write("meet", `echo >> "$HERE/$1"; until [ $(wc -l < "$HERE/$1") -ge 2 ]; do sleep 0.02; done; cat`)
	u.write("reduce", `until [ -e "$HERE/go" ]; do sleep 0.02; done; cat`)
	run := u.start(words("streaming -input in -output out -numReduceTasks 2 -files meet,reduce -cmdenv HERE="+u.dir+
		" -D mapred.map.tasks.speculative.execution=false -reducer reduce -mapper", "meet maps")...)
	run.awaitSaying(`a reduce on tracker "tracker-1" failed: .* from tracker "walled": ` + closed + `: connection refused; .*firewall`)
	u.write("go", "")
	run.exits(0)
	u.equal(sortedLines(u.read("out/part-00000")+u.read("out/part-00001")), "a\t\nb\t\n")
}

// hook is a web server that hands each call to the test, which chooses the answer.
type hook struct {
	*httptest.Server
	calls chan hookCall
}

type hookCall struct {
	uri    string
	answer chan int
}

func newHook(t *testing.T) *hook {
	h := &hook{calls: make(chan hookCall, 100)}
	h.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		call := hookCall{r.RequestURI, make(chan int, 1)}
		h.calls <- call
		select {
		case status := <-call.answer:
			w.Header().Set("Location", "/redirected")
			w.WriteHeader(status)
		case <-r.Context().Done():
		}
	}))
	t.Cleanup(h.Close)
	return h
}

func (h *hook) expect(u *user, uri string) chan<- int {
	u.Helper()
	select {
	case call := <-h.calls:
		u.equal(call.uri, uri)
		return call.answer
	case <-time.After(patience):
		u.Fatalf("%s was not called", uri)
		return nil
	}
}

func TestANotificationOutlivesItsLeader(t *testing.T) {
	t.Parallel()
	hook := newHook(t)
	cluster := testbed.ForTest(t, testbed.Options{Trackers: 1, ServerSettings: fmt.Sprintf("notification_hosts: [%q]", hook.Listener.Addr())})
	u := newUser(t, cluster)
	url := hook.URL + "/?id=$jobId&state=$jobStatus"

	id := u.detach("--notify", url, "false")
	hook.expect(u, "/?id="+id+"&state=FAILED") // The leader dies before it has an answer.
	u.killLeader(cluster)
	hook.expect(u, "/?id="+id+"&state=FAILED") <- http.StatusFound
	hook.expect(u, "/?id="+id+"&state=FAILED") <- http.StatusOK
	u.must(cluster.Start())

	id = u.detach(script("--notify "+url, untilGo)...)
	u.killLeader(cluster)
	u.write("go", "")
	hook.expect(u, "/?id="+id+"&state=SUCCEEDED") <- http.StatusOK

	unlisted := newHook(t)
	u.exits(1, words("run --notify", unlisted.URL, "true"), "notification_hosts")
}

func TestAnEmbeddedJobNotifies(t *testing.T) {
	t.Parallel()
	u, hook := newUser(t, nil), newHook(t)
	run := u.start("run", "--notify", hook.URL+"/$jobStatus", "true")
	hook.expect(u, "/SUCCEEDED") <- http.StatusOK
	run.exits(0)
}
