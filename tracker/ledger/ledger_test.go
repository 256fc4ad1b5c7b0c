package ledger

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/jobtracker/jobtracker/api"
)

// story drives a ledger, and compares what comes out with short texts.
type story struct {
	*testing.T
	*Ledger
}

var capacity = &api.Resources{Slots: 2, MemoryBytes: 100, Named: map[string]uint32{"gpu": 3}}

func begin(t *testing.T, grants ...*api.JobGrant) story {
	s := story{t, New(&api.TrackerInfo{Name: "t", Capacity: capacity})}
	s.Open()
	s.obey(&api.Orders{Welcome: &api.Welcome{ClusterId: "a"}, Jobs: grants}, "")
	return s
}

func grant(seq uint64, request *api.Resources) *api.JobGrant {
	return &api.JobGrant{Id: &api.JobID{Seq: seq}, Spec: &api.JobSpec{
		Map: &api.TaskPolicy{Resources: request}, Work: &api.JobSpec_MapReduce{MapReduce: &api.MapReduce{Reduces: 1}},
	}}
}

func mapOf(job uint64, task uint32) *api.AttemptID { return &api.AttemptID{Job: job, Task: task} }

func ids(ids ...*api.AttemptID) []*api.AttemptID { return ids }

func launch(ids ...*api.AttemptID) *api.Orders {
	orders := &api.Orders{}
	for _, id := range ids {
		orders.Launches = append(orders.Launches, &api.Assignment{Attempt: id})
	}
	return orders
}

func short(id *api.AttemptID) string {
	return fmt.Sprint(id.Job, strings.NewReplacer("_00000", "", "_0", "").Replace(id.Key().String()))
}

func (s story) expect(what string, got []string, want string) {
	s.Helper()
	if text := strings.Join(got, ", "); text != want {
		s.Fatalf("%s: got %q, want %q", what, text, want)
	}
}

func (s story) acted(actions []Action, want string) {
	s.Helper()
	var got []string
	for _, action := range actions {
		switch {
		case action.Verb == Purge:
			got = append(got, fmt.Sprint("purge ", action.Job.Id.Seq))
		case action.Verb == Stop:
			got = append(got, "stop "+short(action.Assignment.Attempt))
		case action.Named != nil:
			got = append(got, fmt.Sprint("start ", short(action.Assignment.Attempt), action.Named["gpu"]))
		default:
			got = append(got, "start "+short(action.Assignment.Attempt))
		}
	}
	s.expect("actions", got, want)
}

func (s story) obey(orders *api.Orders, want string) {
	s.Helper()
	orders.Term = 5
	actions, err := s.Obey(orders)
	if err != nil {
		s.Fatal(err)
	}
	s.acted(actions, want)
}

func (s story) succeed(id *api.AttemptID, want string) {
	s.Helper()
	s.acted(s.Finish(&api.Result{Attempt: id, Outcome: api.Outcome_OUTCOME_SUCCEEDED}), want)
}

func (s story) reported(report *api.Report, want string) {
	s.Helper()
	var got []string
	for _, id := range report.GetHello().GetRunning() {
		got = append(got, short(id)+" running")
	}
	for _, job := range report.GetHello().GetJobs() {
		got = append(got, fmt.Sprint("job ", job.Job, job.MapTasks))
	}
	for _, result := range report.GetResults() {
		got = append(got, short(result.Attempt)+" "+strings.TrimPrefix(result.Outcome.String(), "OUTCOME_"))
	}
	if unfit := report.GetFitness().GetUnfit(); unfit != "" {
		got = append(got, unfit)
	}
	s.expect("report", got, want)
}

func TestResultIsHeldUntilAcknowledged(t *testing.T) {
	s := begin(t, grant(1, nil))
	s.obey(launch(mapOf(1, 0), mapOf(1, 1), mapOf(1, 2), mapOf(1, 3)), "start 1m0, start 1m1")
	s.succeed(mapOf(1, 0), "start 1m2")
	s.reported(s.Report(), "1m0 SUCCEEDED")
	s.reported(s.Report(), "")

	s.reported(s.Open(), "1m1 running, 1m2 running, 1m3 running, job 1 [0], 1m0 SUCCEEDED")
	s.succeed(mapOf(1, 1), "start 1m3")
	s.reported(s.Report(), "")
	s.obey(&api.Orders{Welcome: &api.Welcome{ClusterId: "a"}}, "")
	s.reported(s.Report(), "1m1 SUCCEEDED")

	s.obey(launch(mapOf(1, 0), mapOf(1, 2)), "")
	s.obey(&api.Orders{Acks: ids(mapOf(1, 0), mapOf(1, 1))}, "")
	s.reported(s.Open(), "1m2 running, 1m3 running, job 1 [0 1]")
}

func TestRecallTakesOnlyWhatIsQueued(t *testing.T) {
	s := begin(t, grant(1, nil))
	s.obey(launch(mapOf(1, 0), mapOf(1, 1), mapOf(1, 2)), "start 1m0, start 1m1")
	s.obey(&api.Orders{Recalls: ids(mapOf(1, 1), mapOf(1, 2), mapOf(1, 9))}, "")
	s.succeed(mapOf(1, 1), "")
	s.reported(s.Report(), "1m2 RECALLED, 1m1 SUCCEEDED")
}

func TestKilledAttemptHoldsItsSlotAndItsCleanupBack(t *testing.T) {
	s, cleanup := begin(t, grant(1, nil)), &api.AttemptID{Job: 1, CleanupTry: 1}
	s.obey(launch(mapOf(1, 0), mapOf(1, 1), mapOf(1, 2)), "start 1m0, start 1m1")
	s.obey(&api.Orders{Kills: ids(mapOf(1, 0))}, "stop 1m0")
	s.obey(launch(cleanup, &api.AttemptID{Job: 1, Kind: api.TaskKind_ABORT}), "start 1a0")
	s.succeed(mapOf(1, 0), "start 1m2, start 1m0_cleanup1")
	s.reported(s.Open(), "1m0_cleanup1 running, 1m1 running, 1m2 running, 1a0 running, job 1 []")
}

func TestPurgeWaitsForAttemptsToStop(t *testing.T) {
	s := begin(t, grant(1, nil), grant(2, nil))
	s.obey(launch(mapOf(1, 0), mapOf(1, 1), mapOf(1, 2), mapOf(1, 3)), "start 1m0, start 1m1")
	s.succeed(mapOf(1, 0), "start 1m2")
	s.obey(&api.Orders{Purges: []uint64{1, 2, 7}}, "stop 1m1, stop 1m2, purge 2")
	s.succeed(mapOf(1, 1), "")
	s.succeed(mapOf(1, 2), "purge 1")
	s.reported(s.Open(), "")
}

func TestResourcesAreHeldAloneAndInOrder(t *testing.T) {
	gpus := func(n uint32) *api.Resources { return &api.Resources{Named: map[string]uint32{"gpu": n}} }
	s := begin(t, grant(1, gpus(2)), grant(2, gpus(1)), grant(3, &api.Resources{MemoryBytes: 60}), grant(4, gpus(4)))
	s.obey(launch(mapOf(1, 0), mapOf(1, 1), mapOf(2, 0), mapOf(3, 0), mapOf(3, 1), mapOf(4, 0), mapOf(9, 0)), "start 1m0[0 1]")
	s.reported(s.Report(), "4m0 UNFIT, 9m0 UNFIT")
	s.succeed(mapOf(1, 0), "start 1m1[0 1], start 2m0[2]")
	s.succeed(mapOf(1, 1), "start 3m0")
	s.succeed(mapOf(2, 0), "")
	s.succeed(mapOf(3, 0), "start 3m1")
}

func TestUnfitTrackerHandsWorkBack(t *testing.T) {
	s := begin(t, grant(1, nil))
	s.obey(launch(mapOf(1, 0), mapOf(1, 1), mapOf(1, 2)), "start 1m0, start 1m1")
	s.SetUnfit("full")
	s.obey(launch(mapOf(1, 3), &api.AttemptID{Job: 1, Kind: api.TaskKind_ABORT}), "start 1a0")
	s.reported(s.Report(), "1m2 RECALLED, 1m3 RECALLED, full")
	s.SetUnfit("")
	if report := s.Report(); report.GetFitness() == nil || report.Fitness.Unfit != "" {
		t.Errorf("got %v, want news that it is fit", report)
	}
}

func TestStaleOrdersChangeNothing(t *testing.T) {
	s := begin(t, grant(1, nil))
	s.obey(launch(mapOf(1, 0), mapOf(1, 1)), "start 1m0, start 1m1")
	s.succeed(mapOf(1, 1), "")
	refuse := func(orders *api.Orders) {
		t.Helper()
		orders.Purges = []uint64{1}
		if actions, err := s.Obey(orders); !errors.Is(err, ErrStale) || actions != nil {
			t.Fatalf("got %v and %v, want ErrStale", actions, err)
		}
	}
	refuse(&api.Orders{Term: 4})
	s.Open()
	refuse(&api.Orders{Term: 6})
	refuse(&api.Orders{Term: 4, Welcome: &api.Welcome{ClusterId: "a"}})

	// A restored cluster has lower terms, and may use the same numbers for other work.
	restored := launch(mapOf(1, 0))
	restored.Term, restored.Welcome, restored.Jobs = 1, &api.Welcome{ClusterId: "b"}, []*api.JobGrant{grant(1, nil)}
	actions, err := s.Obey(restored)
	if err != nil {
		t.Fatal(err)
	}
	s.acted(actions, "stop 1m0")
	s.succeed(mapOf(1, 0), "purge 1, start 1m0")
	s.reported(s.Open(), "1m0 running, job 1 []")
	refuse(&api.Orders{Term: 9, Welcome: &api.Welcome{ClusterId: "a"}})
}
