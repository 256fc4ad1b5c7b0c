package history

import (
	"bytes"
	"cmp"
	"maps"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"pgregory.net/rapid"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/test/must"
)

var epoch = time.Date(2027, 1, 2, 15, 30, 0, 0, time.UTC)

// model is the plainest history: slices in memory.
type model struct {
	events  map[uint64][]*api.Event
	live    []uint64
	ended   []uint64
	retired int
	now     time.Time
}

func newModel() *model { return &model{events: map[uint64][]*api.Event{}, now: epoch} }

func (m *model) clone() *model {
	c := &model{events: maps.Clone(m.events), live: slices.Clone(m.live), ended: slices.Clone(m.ended), retired: m.retired, now: m.now}
	for seq, events := range c.events {
		c.events[seq] = slices.Clip(events)
	}
	return c
}

func (m *model) add(seq uint64, event *api.Event) *api.Event {
	event.Job, event.Index, event.TimeUs = seq, uint64(len(m.events[seq])), m.now.UnixMicro()
	m.events[seq] = append(m.events[seq], event)
	return event
}

func (m *model) submit() []*api.Event {
	seq := uint64(len(m.events) + 1)
	m.live = append(m.live, seq)
	return []*api.Event{m.add(seq, &api.Event{Type: api.Event_JOB_SUBMITTED, Spec: &api.JobSpec{
		Name: "job", Properties: map[string]string{"a": "1", "b": "2"}, Priority: api.Priority(seq % 5),
	}})}
}

func (m *model) run(seq uint64, tasks int, stdout []byte) (events []*api.Event) {
	for range tasks {
		task := uint32(len(m.events[seq]))
		id, tracker := &api.AttemptID{Job: seq, Task: task}, string(rune('a'+task%26))
		events = append(events,
			m.add(seq, &api.Event{Type: api.Event_ATTEMPT_LAUNCHED, Attempt: id, Tracker: tracker}),
			m.add(seq, &api.Event{
				Type: api.Event_ATTEMPT_ENDED, Attempt: id, Tracker: tracker, State: api.AttemptState_ATTEMPT_SUCCEEDED,
				Result: &api.Result{Outcome: api.Outcome_OUTCOME_SUCCEEDED, RunUs: int64(task % 9973), Stdout: stdout},
			}))
	}
	return events
}

func (m *model) end(seq uint64) []*api.Event {
	m.live = slices.DeleteFunc(m.live, func(other uint64) bool { return other == seq })
	m.ended = append(m.ended, seq)
	return []*api.Event{m.add(seq, &api.Event{Type: api.Event_JOB_ENDED, Status: &api.JobStatus{
		Id: &api.JobID{Seq: seq}, State: api.JobState_FAILED, Counters: &api.Counters{Builtin: []int64{int64(seq)}},
		Failure: &api.JobFailure{Reason: "why", Tracker: "a"},
	}})}
}

func (m *model) retire(through int) []*api.Event {
	m.retired = max(m.retired, through)
	return []*api.Event{{Type: api.Event_HISTORY_RETIRED, RetiredThrough: uint64(through)}}
}

func (m *model) bytes(seqs []uint64) (total uint64) {
	for _, seq := range seqs {
		for _, event := range m.events[seq] {
			total += uint64(protowire.SizeBytes(proto.Size(event)))
		}
	}
	return total
}

func (m *model) due(maxAge time.Duration, maxBytes uint64) uint64 {
	through := m.retired
	for ; through < len(m.ended); through++ {
		events := m.events[m.ended[through]]
		age := m.now.Sub(time.UnixMicro(events[len(events)-1].TimeUs))
		if age < time.Minute || (age <= maxAge && m.bytes(m.ended[through:]) <= maxBytes) {
			break
		}
	}
	return uint64(through)
}

func openStore(t testing.TB) *Store {
	t.Helper()
	s, err := Open(filepath.Join(t.TempDir(), "history.db"), hclog.NewNullLogger())
	must.OK(t, err)
	t.Cleanup(func() { must.OK(t, s.Close()) })
	return s
}

func flush(t must.T, s *Store) {
	t.Helper()
	snapshot := s.Snapshot()
	snapshot.Release()
	must.OK(t, snapshot.awaitStored())
}

func save(t must.T, snapshot *Snapshot) []byte {
	t.Helper()
	defer snapshot.Release()
	var saved bytes.Buffer
	n, err := snapshot.WriteTo(&saved)
	if err != nil || n != int64(saved.Len()) {
		t.Fatalf("WriteTo = %d, %v, having written %d bytes", n, err, saved.Len())
	}
	return saved.Bytes()
}

func equal[M proto.Message](t must.T, what string, got, want []M) {
	t.Helper()
	if !slices.EqualFunc(got, want, func(a, b M) bool { return proto.Equal(a, b) }) {
		t.Fatalf("%s differ: got %d, want %d\ngot  %.500v\nwant %.500v", what, len(got), len(want), got[:min(3, len(got))], want[:min(3, len(want))])
	}
}

func allEvents(t must.T, s *Store, seq, from uint64, filter api.EventFilter) (events []*api.Event, next uint64) {
	t.Helper()
	for {
		page, err := s.Events(seq, from, filter)
		must.OK(t, err)
		events, from = append(events, page.Events...), page.Next
		if !page.More {
			return events, from
		}
	}
}

// checkJob reads one job in every way, starting at the given index.
func (m *model) checkJob(t must.T, s *Store, seq, from uint64) {
	t.Helper()
	events := m.events[seq]
	status, statusErr := s.Status(seq)
	spec, specErr := s.Spec(seq)
	if events == nil || slices.Contains(m.ended[:m.retired], seq) {
		_, err := s.Events(seq, from, api.EventFilter_EVENTS_ALL)
		for _, err := range []error{err, statusErr, specErr} {
			if api.CodeOf(err) != api.Refusal_NOT_FOUND {
				t.Fatalf("job %d should be gone, but a read gave %v", seq, err)
			}
		}
		return
	}
	must.OK(t, specErr)
	equal(t, "specs", []*api.JobSpec{spec}, []*api.JobSpec{events[0].Spec})
	equal(t, "statuses", []*api.JobStatus{status}, []*api.JobStatus{events[len(events)-1].Status})
	if live := slices.Contains(m.live, seq); live != (statusErr != nil) {
		t.Fatalf("job %d: live is %v, and Status gave %v", seq, live, statusErr)
	}
	from %= uint64(len(events)) + 1
	for filter, keep := range map[api.EventFilter]func(*api.Event) bool{
		api.EventFilter_EVENTS_ALL:     func(*api.Event) bool { return true },
		api.EventFilter_EVENTS_NONE:    func(*api.Event) bool { return false },
		api.EventFilter_EVENTS_NOTABLE: func(e *api.Event) bool { return len(e.Result.GetStdout()) > 0 },
	} {
		got, next := allEvents(t, s, seq, from, filter)
		equal(t, filter.String(), got, slices.DeleteFunc(slices.Clone(events[from:]), func(e *api.Event) bool { return !keep(e) }))
		if next != uint64(len(events)) {
			t.Fatalf("%s of job %d resume at %d, want %d", filter, seq, next, len(events))
		}
	}
	event := events[from%uint64(len(events))]
	if tracker, err := s.TrackerOf(event.Attempt.Key()); tracker != event.Tracker || (err == nil) != (tracker != "") {
		t.Fatalf("TrackerOf(%v) = %q, %v; want %q", event.Attempt, tracker, err, event.Tracker)
	}
}

func (m *model) checkList(t must.T, s *Store, before uint64, limit int, every uint64) {
	t.Helper()
	var want []*api.JobStatus
	for _, seq := range slices.Backward(slices.Sorted(slices.Values(m.ended[m.retired:]))) {
		if seq < cmp.Or(before, seq+1) && seq%every == 0 && len(want) < limit {
			want = append(want, &api.JobStatus{Id: &api.JobID{Seq: seq}, State: api.JobState_FAILED, Failure: &api.JobFailure{Reason: "why"}})
		}
	}
	got, err := s.List(before, limit, func(status *api.JobStatus) bool { return status.Id.Seq%every == 0 })
	must.OK(t, err)
	equal(t, "lists", got, want)
}

func (m *model) checkAll(t must.T, s *Store) {
	t.Helper()
	for seq := range uint64(len(m.events)) + 2 {
		m.checkJob(t, s, seq, 0)
	}
	m.checkList(t, s, 0, len(m.events), 1)
}

func TestStoreAgreesWithModel(t *testing.T) {
	s := openStore(t)
	empty := save(t, s.Snapshot())
	rapid.Check(t, func(t *rapid.T) {
		must.OK(t, s.Restore(bytes.NewReader(empty)))
		m := newModel()
		s.Append(m.submit())
		snapshot, atSnapshot := s.Snapshot(), m.clone()
		defer func() { snapshot.Release() }()
		live := func(t *rapid.T) uint64 {
			if len(m.live) == 0 {
				s.Append(m.submit())
			}
			return rapid.SampledFrom(m.live).Draw(t, "job")
		}
		t.Repeat(map[string]func(*rapid.T){
			"submit": func(*rapid.T) { s.Append(m.submit()) },
			"run": func(t *rapid.T) {
				stdout := make([]byte, rapid.SampledFrom([]int{0, 0, 1, api.MaxInlineStdout}).Draw(t, "stdout"))
				s.Append(m.run(live(t), rapid.IntRange(1, 6).Draw(t, "tasks"), stdout))
			},
			"end":    func(t *rapid.T) { s.Append(m.end(live(t))) },
			"retire": func(t *rapid.T) { s.Append(m.retire(rapid.IntRange(0, len(m.ended)).Draw(t, "through"))) },
			"flush and ask what is due": func(t *rapid.T) {
				flush(t, s)
				m.now = m.now.Add(40 * time.Second)
				maxAge, maxBytes := time.Duration(rapid.IntRange(1, 5).Draw(t, "minutes"))*time.Minute, rapid.Uint64Range(1, 9999).Draw(t, "bytes")
				want := m.due(maxAge, maxBytes)
				if through, ok := s.Due(m.now, maxAge, maxBytes, nil); through != want || ok != (want > uint64(m.retired)) {
					t.Fatalf("Due = %d, %v; want %d, with %d retired", through, ok, want, m.retired)
				}
			},
			"snapshot": func(*rapid.T) {
				snapshot.Release()
				snapshot, atSnapshot = s.Snapshot(), m.clone()
			},
			"go back to the snapshot": func(t *rapid.T) {
				must.OK(t, s.Restore(bytes.NewReader(save(t, snapshot))))
				m, snapshot = atSnapshot.clone(), s.Snapshot()
			},
			"": func(t *rapid.T) {
				seq := rapid.Uint64Range(0, uint64(len(m.events))+1).Draw(t, "read")
				m.checkJob(t, s, seq, rapid.Uint64Range(0, 99).Draw(t, "from"))
				m.checkList(t, s, seq, rapid.IntRange(1, 9).Draw(t, "limit"), rapid.Uint64Range(1, 2).Draw(t, "every"))
			},
		})
		m.checkAll(t, s)
	})
}
