package sim

import (
	"fmt"
	"slices"
	"strings"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/fsm"
	"github.com/jobtracker/jobtracker/tracker/ledger"
)

// story is a job as its committed events tell it. It shares no code with the state machine.
type story struct {
	seq      uint64
	events   uint64
	phase    api.JobPhase
	setUp    bool
	launched map[api.AttemptKey]string // on which tracker
	ended    map[api.AttemptKey]bool
	unclean  map[api.AttemptKey]bool
	winners  map[task]api.AttemptKey
	givenUp  map[task]bool
	final    *api.JobStatus

	started    map[api.AttemptKey]bool
	executions map[task]int
}

type task struct {
	kind  api.TaskKind
	index uint32
}

func newStory() story {
	return story{
		launched: map[api.AttemptKey]string{}, ended: map[api.AttemptKey]bool{}, unclean: map[api.AttemptKey]bool{},
		winners: map[task]api.AttemptKey{}, givenUp: map[task]bool{}, started: map[api.AttemptKey]bool{}, executions: map[task]int{},
	}
}

func (s *story) settled(kind api.TaskKind, count uint32) bool {
	for index := range count {
		if _, won := s.winners[task{kind, index}]; !won && !s.givenUp[task{kind, index}] {
			return false
		}
	}
	return true
}

// audit sees each committed event once, in order.
func (w *world) audit(event *api.Event) {
	w.noteEvent(event)
	w.require(w.weather != Failovers || event.Type != api.Event_TRACKER_LOST, "a failover cost a live tracker, %s", event.Tracker)
	if event.Job == 0 {
		return
	}
	if event.Type == api.Event_JOB_SUBMITTED {
		j := w.jobs[slices.IndexFunc(w.jobs, func(j *job) bool { return j.spec.Name == event.Spec.Name })]
		w.require(j.story.seq == 0, "one request made two jobs of %s", j.spec.Name)
		j.story.seq, w.bySeq[event.Job] = event.Job, j
	}
	j := w.bySeq[event.Job]
	s, key := &j.story, event.Attempt.Key()
	w.require(s.final == nil, "job %d had ended, and then came %v", s.seq, event)
	w.require(event.Index == s.events, "the history of job %d has a gap before %v", s.seq, event)
	s.events++
	switch event.Type {
	case api.Event_JOB_PHASE_CHANGED:
		w.require(event.Phase > s.phase, "job %d went back to %s", s.seq, event.Phase)
		s.phase = event.Phase
	case api.Event_ATTEMPT_LAUNCHED:
		w.require(s.launched[key] == "", "%s of job %d was launched twice", key, s.seq)
		w.require(j.inOrder(key), "%s of job %d was launched out of order", key, s.seq)
		s.launched[key] = event.Tracker
	case api.Event_ATTEMPT_ENDED:
		w.auditEnd(s, event)
	case api.Event_ATTEMPT_CLEANED:
		w.require(s.unclean[key], "%s of job %d was cleaned, but was not unclean", key, s.seq)
		delete(s.unclean, key)
	case api.Event_MAP_OUTPUT_LOST, api.Event_REDUCE_VOIDED:
		delete(s.winners, task{key.Kind, key.Task})
	case api.Event_TASK_FAILED:
		s.givenUp[task{key.Kind, key.Task}] = true
	case api.Event_JOB_ENDED:
		s.final = event.Status
		w.require(len(s.ended) == len(s.launched) && len(s.unclean) == 0, "job %d ended with attempts running or unclean", s.seq)
		w.checkOutput(j)
	}
}

func (w *world) noteEvent(event *api.Event) {
	what := []string{event.Type.String()}
	key := event.Attempt.Key()
	switch {
	case event.Type == api.Event_JOB_ENDED:
		what = append(what, event.Status.State.String())
	case event.Type != api.Event_ATTEMPT_ENDED:
	case key.IsCleanup():
		what = append(what, "cleanup", event.Result.Outcome.String())
	case event.KillReason != api.KillReason_KILL_NONE:
		what = append(what, event.KillReason.String())
	case event.Backup:
		what = append(what, "backup", event.Result.Outcome.String())
	default:
		what = append(what, key.Kind.String(), event.Result.Outcome.String())
	}
	w.note(strings.Join(what, " "), event.Job, key, event.Tracker, event.Reason)
}

// inOrder is promise 4: setup, maps, reduces, then commit or abort.
func (j *job) inOrder(key api.AttemptKey) bool {
	s := &j.story
	switch {
	case key.IsCleanup():
		return s.unclean[key.Run()]
	case key.Kind == api.TaskKind_SETUP:
		return !s.setUp && s.phase == api.JobPhase_PHASE_SETUP
	case key.Kind == api.TaskKind_ABORT:
		return s.phase == api.JobPhase_PHASE_ABORT
	case !s.setUp && j.spec.Output != "":
		return false
	case key.Kind == api.TaskKind_MAP:
		return s.phase == api.JobPhase_PHASE_TASKS
	case key.Kind == api.TaskKind_REDUCE:
		return s.phase == api.JobPhase_PHASE_TASKS && s.settled(api.TaskKind_MAP, j.maps)
	default:
		return s.phase == api.JobPhase_PHASE_COMMIT && s.settled(j.lastKind(), j.count(j.lastKind()))
	}
}

func (j *job) count(kind api.TaskKind) uint32 {
	if kind == api.TaskKind_REDUCE {
		return j.reduces
	}
	return j.maps
}

func (w *world) auditEnd(s *story, event *api.Event) {
	key := event.Attempt.Key()
	w.require(s.launched[key] != "" && !s.ended[key], "%s of job %d ended, but was not running", key, s.seq)
	s.ended[key] = true
	switch event.State {
	case api.AttemptState_ATTEMPT_FAILED_UNCLEAN, api.AttemptState_ATTEMPT_KILLED_UNCLEAN:
		s.unclean[key] = true
	case api.AttemptState_ATTEMPT_SUCCEEDED:
		w.require(s.started[key], "%s of job %d succeeded, but never ran", key, s.seq)
		s.setUp = s.setUp || key.Kind == api.TaskKind_SETUP
		if key.TakesSlot() {
			_, won := s.winners[task{key.Kind, key.Task}]
			w.require(!won, "the task of %s in job %d has two winners", key, s.seq)
			s.winners[task{key.Kind, key.Task}] = key
		}
	}
}

// checkStart is promises 1 and 2: a launch is durable before it happens, and a failover repeats nothing.
func (w *world) checkStart(key api.AttemptKey, tracker string) {
	j := w.bySeq[key.Job]
	w.require(j != nil && j.story.launched[key] == tracker, "%s started %s of job %d, which the log does not have there", tracker, key, key.Job)
	s, work := &j.story, task{key.Kind, key.Task}
	w.require(!s.started[key], "%s of job %d started twice", key, key.Job)
	if s.started[key] = true; key.IsCleanup() {
		return
	}
	s.executions[work]++
	once := w.weather == Failovers || key.Kind == api.TaskKind_MAP && j.spec.Map.AtMostOnce
	w.require(!once || s.executions[work] == 1, "the task of %s in job %d ran twice", key, key.Job)
}

// checkMayForget is promise 1: a tracker is told to drop an attempt only once its end is durable.
func (w *world) checkMayForget(key api.AttemptKey) {
	w.require(w.bySeq[key.Job].story.ended[key], "a tracker was told to forget %s of job %d, which the log has running", key, key.Job)
}

// checkOutput is promises 3 and 5: the output is whole or absent, with one attempt of each task and one version of each map.
func (w *world) checkOutput(j *job) {
	s, output, kind := &j.story, j.files.output, j.lastKind()
	succeeded := s.final.State == api.JobState_SUCCEEDED
	w.require(succeeded || w.weather != Failovers, "job %d ended %s with no fault but failovers: %v", s.seq, s.final.State, s.final.Failure)
	w.require(!succeeded || !j.killed, "job %d succeeded, though a user was told that it was killed", s.seq)
	if succeeded {
		w.checkCounters(j)
	}
	// Once every try at an abort has failed, the job says that it cannot tell what is left.
	if j.spec.Output == "" || strings.Contains(s.final.Failure.GetReason(), "files may be left") {
		return
	}
	w.require(s.final.Published == (output != nil), "job %d says published=%t, but its output is %v", s.seq, s.final.Published, output)
	w.require(succeeded == s.final.Published || j.spec.GetArray().GetKeepGoing() && !succeeded, "job %d ended %s with the output %v", s.seq, s.final.State, output)
	var first *part
	for index := range j.count(kind) {
		if output == nil || s.givenUp[task{kind, index}] {
			continue
		}
		written, found := output[index]
		w.require(found && written.writer == s.winners[task{kind, index}], "the output of job %d lacks the winner of task %d", s.seq, index)
		if first == nil {
			first = &written
		}
		w.require(slices.Equal(first.read, written.read), "the reduces of job %d read different versions of its maps", s.seq)
		w.require(j.reduces == 0 || len(written.read) == int(j.maps-s.final.Maps.Failed), "a reduce of job %d missed a map", s.seq)
	}
}

func (w *world) checkCounters(j *job) {
	status, counted := j.story.final, map[string]int64{}
	for _, counter := range status.Counters.User {
		counted[counter.Name] = counter.Value
	}
	w.require(counted["MAP"] == int64(j.maps-status.Maps.Failed) && counted["REDUCE"] == int64(j.reduces),
		"job %d has %d maps and %d reduces, but counted %v", j.story.seq, j.maps, j.reduces, counted)
}

// unfinished is promise 7. It names something that has yet to end, or returns "".
func (w *world) unfinished() string {
	if w.requests > 0 {
		return "a request has no answer"
	}
	for _, j := range w.jobs {
		if j.story.final == nil {
			return fmt.Sprintf("job %d has not ended", j.story.seq)
		}
	}
	for _, t := range w.trackers {
		if t.process == nil || t.process.ledger.Census() != (ledger.Census{}) || len(t.process.outputs) > 0 {
			return t.name + " still holds attempts, results or files"
		}
	}
	return ""
}

// checkEnd looks at the outputs again, now that the zombies have had their turn, and compares the replicas with a full replay.
func (w *world) checkEnd() {
	for _, j := range w.jobs {
		w.checkOutput(j)
	}
	for _, s := range append(slices.Clone(w.servers), &server{world: w, name: "a full replay", state: fsm.New()}) {
		s.catchUp(len(w.log))
		s.checkHash(s.applied, records(s.state.Snapshot()))
	}
}
