package fsm

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/datadriven"
	"google.golang.org/protobuf/proto"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/test/must"
)

// TestScripts plays the stories in testdata; -rewrite records their output. A step is "apply" with
// one command a line, or "status". Attempts are written m0.1 (map 0, attempt 1) or m0.1/2 (its second cleanup).
func TestScripts(t *testing.T) {
	datadriven.Walk(t, "testdata/scripts", func(t *testing.T, path string) {
		p := newPlayer(t)
		datadriven.RunTest(t, path, func(_ *testing.T, step *datadriven.TestData) string {
			if step.Cmd == "status" {
				return p.status()
			}
			var out strings.Builder
			for line := range strings.Lines(step.Input) {
				out.WriteString(p.apply(p.parse(strings.Fields(line))))
			}
			return cmp.Or(out.String(), "nothing")
		})
	})
}

// player applies each command to a state, and to a copy that has just been through a snapshot.
type player struct {
	t     must.T
	state *State
	now   time.Time
	ended *api.JobStatus
}

func newPlayer(t must.T) *player {
	p := &player{t: t, state: New(), now: time.Date(2027, 1, 2, 15, 30, 0, 0, time.UTC)}
	p.apply(&api.Command{Op: &api.Command_BeginTerm{BeginTerm: &api.BeginTerm{ClusterId: "first"}}})
	return p
}

func (p *player) apply(command *api.Command) string {
	entry := &api.Entry{TimeUs: max(p.now.UnixMicro(), p.state.now()), Commands: []*api.Command{command}}
	p.state.Apply(&api.Entry{TimeUs: entry.TimeUs})
	frozen := p.state.Snapshot()
	before := stored(frozen)
	copied := p.load(before)
	events, answers := p.state.Apply(proto.CloneOf(entry))
	copiedEvents, _ := copied.Apply(entry)
	after := stored(p.state.Snapshot())
	switch {
	case !slices.EqualFunc(events, copiedEvents, func(a, b *api.Event) bool { return proto.Equal(a, b) }) || !same(after, stored(copied.Snapshot())):
		p.t.Fatalf("%v has another effect on a state that was loaded from a snapshot", command)
	case !same(before, stored(frozen)):
		p.t.Fatalf("%v changed an earlier snapshot", command)
	case answers[0].Err != nil && (len(events) > 0 || !same(before, after)):
		p.t.Fatalf("%v was refused, but changed the state", command)
	case answers[0].Err != nil:
		return fmt.Sprintf("refused %s: %v\n", api.CodeOf(answers[0].Err), answers[0].Err)
	}
	var out strings.Builder
	for _, event := range events {
		p.ended = cmp.Or(event.Status, p.ended)
		out.WriteString(describe(event) + "\n")
	}
	if job := answers[0].Job; job != nil {
		out.WriteString("answer " + job.Name() + "\n")
	}
	return out.String()
}

func stored(snapshot *Snapshot) (records [][]byte) {
	for record := range snapshot.Records() {
		data, _ := proto.MarshalOptions{Deterministic: true}.Marshal(record)
		records = append(records, data)
	}
	return records
}

func same(a, b [][]byte) bool { return slices.EqualFunc(a, b, bytes.Equal) }

func (p *player) load(records [][]byte) *State {
	state, err := Load(func() (*api.Record, error) {
		record, data := &api.Record{}, records[0]
		records = records[1:]
		return record, proto.Unmarshal(data, record)
	})
	if err != nil {
		p.t.Fatalf("%v", err)
	}
	return state
}

func describe(event *api.Event) string {
	words := []string{strings.ToLower(strings.ReplaceAll(event.Type.String(), "_", "-"))}
	if event.Attempt != nil {
		words = append(words, short(event.Attempt.Key()))
	}
	switch event.Type {
	case api.Event_JOB_PHASE_CHANGED:
		words = append(words, strings.TrimPrefix(event.Phase.String(), "PHASE_"))
	case api.Event_ATTEMPT_ENDED, api.Event_ATTEMPT_CLEANED:
		words = append(words, strings.TrimPrefix(event.State.String(), "ATTEMPT_"))
	case api.Event_JOB_ENDED:
		words = append(words, event.Status.State.String())
	}
	if event.Tracker != "" {
		words = append(words, "on "+event.Tracker)
	}
	if reason := cmp.Or(event.Reason, event.Status.GetFailure().GetReason()); reason != "" {
		words = append(words, "("+reason+")")
	}
	return strings.Join(words, " ")
}

func (p *player) status() string {
	status := p.ended
	for job := range p.state.Jobs() {
		status = job.Status()
	}
	out := fmt.Sprintf("%s published=%t records=%d\n", status.State, status.Published, status.Counters.Get(api.Counter_MAP_INPUT_RECORDS))
	for i, c := range []*api.TaskCounts{status.Maps, status.Reduces} {
		out += fmt.Sprintf("%s total=%d pending=%d running=%d succeeded=%d failed=%d; attempts failed=%d killed=%d lost=%d; backups=%d won=%d\n",
			api.TaskKind(i), c.Total, c.Pending, c.Running, c.Succeeded, c.Failed, c.FailedAttempts, c.KilledAttempts, c.LostAttempts, c.Backups, c.BackupsWon)
	}
	return out
}

const kindLetters = "mrsca"

func short(key api.AttemptKey) string {
	name := fmt.Sprintf("%c%d.%d", kindLetters[key.Kind], key.Task, key.Number)
	if key.IsCleanup() {
		name += fmt.Sprint("/", key.CleanupTry)
	}
	return name
}

// options are a command's NAME and NAME=VALUE words.
type options map[string]string

func (o options) has(name string) bool {
	_, found := o[name]
	return found
}

func (o options) number(name string) uint32 {
	n, _ := strconv.ParseUint(o[name], 10, 32)
	return uint32(n)
}

func (o options) attempt(name string) *api.AttemptID {
	id := &api.AttemptID{Job: uint64(max(o.number("job"), 1)), Kind: api.TaskKind(strings.IndexByte(kindLetters, name[0]))}
	_, _ = fmt.Sscanf(name[1:], "%d.%d/%d", &id.Task, &id.Number, &id.CleanupTry) // The last is optional.
	return id
}

func (p *player) parse(words []string) *api.Command {
	o := options{}
	for _, word := range words[1:] {
		name, value, _ := strings.Cut(word, "=")
		o[name] = value
	}
	command := &api.Command{Key: []byte(o["key"])}
	switch words[0] {
	case "join":
		command.Op = &api.Command_JoinTracker{JoinTracker: &api.TrackerInfo{Name: words[1], FolderId: o["folder"], Incarnation: uint64(o.number("incarnation"))}}
	case "lose":
		command.Op = &api.Command_LoseTracker{LoseTracker: &api.LoseTracker{Name: words[1], Incarnation: uint64(o.number("incarnation")), Reason: "silent"}}
	case "drain":
		command.Op = &api.Command_DrainTracker{DrainTracker: &api.DrainTracker{Name: words[1], Draining: true}}
	case "submit":
		command.Op = &api.Command_Submit{Submit: &api.Submit{Spec: o.spec()}}
	case "launch":
		command.Op = &api.Command_Launch{Launch: &api.Launch{Attempt: o.attempt(words[1]), Tracker: words[2], BackupReason: o["backup"]}}
	case "end":
		command.Op = &api.Command_EndAttempt{EndAttempt: o.result(words[1], words[2])}
	case "splits":
		command.Op = &api.Command_AddSplits{AddSplits: &api.AddSplits{Attempt: o.attempt(words[1]), Offset: o.number("offset"), Splits: o.splits()}}
	case "kill":
		command.Op = &api.Command_KillJob{KillJob: &api.KillJob{Job: 1, Reason: "killed by its user"}}
	case "kill-attempt":
		command.Op = &api.Command_KillAttempt{KillAttempt: &api.KillAttempt{Attempt: o.attempt(words[1]), Reason: api.KillReason_KILL_BY_USER, Fail: o.has("fail")}}
	case "put":
		command.Op = &api.Command_PutChunk{PutChunk: &api.PutChunk{Hash: []byte(words[1]), Data: []byte(words[1])}}
	case "queue":
		command.Op = &api.Command_SetQueue{SetQueue: &api.Queue{Name: words[1], GuaranteedPercent: o.number("guaranteed")}}
	case "delete-queue":
		command.Op = &api.Command_DeleteQueue{DeleteQueue: &api.DeleteQueue{Name: words[1]}}
	case "restore":
		command.Op = &api.Command_BeginTerm{BeginTerm: &api.BeginTerm{ClusterId: "restored"}}
	case "expire":
		p.now = p.now.Add(time.Duration(o.number("minutes")) * time.Minute)
		command.Op = &api.Command_Expire{Expire: &api.Expire{}}
	default:
		p.t.Fatalf("unknown command %q", words[0])
	}
	return command
}

func (o options) spec() *api.JobSpec {
	spec := &api.JobSpec{Output: o["output"], Queue: o["queue"], Map: &api.TaskPolicy{
		MaxAttempts: o.number("attempts"), AtMostOnce: o.has("once"), ToleratedFailuresPercent: o.number("tolerate"), MaxParallel: o.number("parallel"),
	}}
	if file := o["file"]; file != "" {
		spec.Files = []*api.ShippedFile{{Source: &api.ShippedFile_Blob{Blob: &api.Blob{Chunks: [][]byte{[]byte(file)}, Size: uint64(len(file))}}}}
	}
	if o.has("array") {
		spec.Work = &api.JobSpec_Array{Array: &api.Array{Count: o.number("array"), KeepGoing: o.has("keep-going")}}
	} else {
		spec.Work = &api.JobSpec_MapReduce{MapReduce: &api.MapReduce{Reduces: o.number("reduces")}}
	}
	return spec
}

func (o options) splits() (splits []*api.Split) {
	for range o.number("splits") {
		splits = append(splits, &api.Split{Length: 1})
	}
	return splits
}

func (o options) result(attempt, outcome string) *api.Result {
	result := &api.Result{
		Attempt: o.attempt(attempt), Outcome: api.Outcome(api.Outcome_value["OUTCOME_"+strings.ToUpper(outcome)]), Splits: o.splits(),
		Digest: uint64(o.number("digest")), Clean: o.has("clean"), Published: o.has("published"), Counters: &api.Counters{},
	}
	result.Counters.Add(api.Counter_MAP_INPUT_RECORDS, int64(o.number("records")))
	if o.has("unfetchable") {
		result.Unfetchable = []*api.AttemptID{o.attempt(o["unfetchable"])}
	}
	return result
}
