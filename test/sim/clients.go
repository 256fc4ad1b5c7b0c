package sim

import (
	"fmt"
	"time"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/fsm"
)

// job is what a user asked for, what it did to storage, and what the log has said of it.
type job struct {
	spec          *api.JobSpec
	maps, reduces uint32
	taskTime      time.Duration
	random        bool // its mapper's output differs each time
	doomed        bool // all its tasks fail
	killed        bool // a user was told so

	files files
	story story
}

func (j *job) lastKind() api.TaskKind {
	if j.reduces > 0 {
		return api.TaskKind_REDUCE
	}
	return api.TaskKind_MAP
}

func (w *world) startClients() {
	queue := &api.Queue{Name: "urgent", GuaranteedPercent: 50}
	if w.weather == Everything {
		queue.PreemptAfterMs = 100
	}
	w.request("queue", &api.Command{Op: &api.Command_SetQueue{SetQueue: queue}}, func(fsm.Answer) {
		for i := range 1 + w.rand.IntN(4) {
			j := w.newJob(fmt.Sprint("job-", i))
			w.jobs, w.requests = append(w.jobs, j), w.requests+1
			w.after(w.upTo(stormTime/2), func() {
				w.requests--
				w.submit(j)
			})
		}
	})
}

func (w *world) newJob(name string) *job {
	j := &job{
		maps: 1 + w.rand.Uint32N(6), taskTime: pick(w, []time.Duration{1, 30, 150, 400}) * time.Millisecond,
		random: w.chance(0.5), doomed: w.harm(0.05),
		files: files{roots: map[uint32]map[api.AttemptKey]part{}}, story: newStory(),
	}
	policy := func() *api.TaskPolicy {
		return &api.TaskPolicy{Backups: w.chance(0.6), MaxAttempts: 4, MaxParallel: pick(w, []uint32{0, 0, 0, 2})}
	}
	j.spec = &api.JobSpec{
		Name: name, Queue: pick(w, []string{"", "", "urgent"}), Priority: api.Priority(w.rand.IntN(5)), Output: "/" + name, Map: policy(), Reduce: policy(),
	}
	if w.chance(0.7) {
		j.reduces = w.rand.Uint32N(4)
		j.spec.Work = &api.JobSpec_MapReduce{MapReduce: &api.MapReduce{Reduces: j.reduces}}
		j.spec.Map.ToleratedFailuresPercent = pick(w, []uint32{0, 0, 0, 50})
		return j
	}
	j.maps *= 3
	j.spec.Work = &api.JobSpec_Array{Array: &api.Array{Count: j.maps, KeepGoing: w.chance(0.5)}}
	if w.chance(0.5) {
		j.spec.Output = ""
	}
	if w.chance(0.4) {
		j.spec.Map = &api.TaskPolicy{AtMostOnce: true}
	}
	return j
}

func (w *world) submit(j *job) {
	command := &api.Command{Op: &api.Command_Submit{Submit: &api.Submit{Spec: j.spec, User: pick(w, []string{"a", "b"})}}}
	w.request(j.spec.Name, command, func(answer fsm.Answer) {
		w.require(answer.Err == nil && w.bySeq[answer.Job.GetSeq()] == j, "the submission of %s was answered with %v", j.spec.Name, answer)
		if w.harm(0.2) {
			w.after(w.upTo(time.Second), func() { w.kill(j, answer.Job.Seq) })
		}
	})
}

func (w *world) kill(j *job, seq uint64) {
	w.request(fmt.Sprint("kill-", seq), &api.Command{Op: &api.Command_KillJob{KillJob: &api.KillJob{Job: seq}}}, func(answer fsm.Answer) {
		if j.killed = answer.Err == nil; api.CodeOf(answer.Err) == api.Refusal_CONFLICT {
			w.note("kill too late for a commit")
		}
	})
}

// request repeats a command under one key until an answer gets through, and sometimes once more after that.
func (w *world) request(key string, command *api.Command, answered func(fsm.Answer)) {
	command.Key = []byte(key)
	w.requests++
	var first *fsm.Answer
	var try func()
	try = func() {
		if first != nil && !w.chance(0.2) {
			return
		}
		w.after(w.upTo(300*time.Millisecond), try)
		r := pick(w, w.servers).reign
		if r == nil || r.over {
			if w.leader == nil {
				return
			}
			r = w.leader.reign
		}
		r.dispatch.Request(command, func(answer fsm.Answer) {
			switch {
			case w.stormy && w.chance(0.2):
				w.note("answer lost")
			case first == nil:
				first = &answer
				w.requests--
				answered(answer)
			case first.Err == nil:
				w.require(answer.Err == nil && answer.Job.GetSeq() == first.Job.GetSeq(), "request %s was answered %v, and then %v", key, *first, answer)
			}
		})
		r.pump()
	}
	try()
}
