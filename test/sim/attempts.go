package sim

import (
	"time"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/server/dispatch"
	"github.com/jobtracker/jobtracker/tracker/ledger"
)

// files are what a job has on shared storage. As on a real one, each step is atomic, and a zombie can take any.
type files struct {
	roots  map[uint32]map[api.AttemptKey]part // by setup attempt
	output map[uint32]part                    // by task; nil until it is published
}

// part is one attempt's output.
type part struct {
	writer api.AttemptKey
	read   []uint64 // the version of each map that it read
}

type attempt struct {
	*process
	job        *job
	key        api.AttemptKey
	assignment *api.Assignment
	began      time.Time
	takes      time.Duration
	ended      bool
	winners    *api.Winners
	read       []uint64
}

func (p *process) begin(action ledger.Action) {
	key := action.Assignment.Attempt.Key()
	a := &attempt{process: p, job: p.bySeq[key.Job], key: key, assignment: action.Assignment, began: p.now, takes: p.upTo(20 * time.Millisecond)}
	p.checkStart(key, p.name)
	p.running[key] = a
	if key.TakesSlot() {
		if a.takes = a.job.taskTime; p.harm(0.1) {
			a.takes += p.upTo(3 * time.Second)
		}
	}
	switch {
	case key.IsCleanup() || key.Kind != api.TaskKind_REDUCE && key.Kind != api.TaskKind_COMMIT:
		a.then(a.takes, a.work)
	default:
		a.then(p.lag(), a.listWinners)
	}
}

func (a *attempt) then(delay time.Duration, do func()) {
	a.after(delay, func() {
		if !a.ended && a.alive() {
			do()
		}
	})
}

func (a *attempt) progress() *api.Progress {
	ran := a.now.Sub(a.began)
	return &api.Progress{
		Attempt: a.key.ID(), Phase: api.Progress_FEEDING, RunUs: ran.Microseconds(),
		DoneBytes: uint64(min(ran, a.takes)), TotalBytes: uint64(a.takes),
	}
}

// stop takes a while, in which the attempt may still finish.
func (a *attempt) stop() {
	a.then(a.lag()*5, func() { a.end(&api.Result{Outcome: api.Outcome_OUTCOME_KILLED}) })
}

func (a *attempt) end(result *api.Result) {
	a.ended, result.Attempt, result.RunUs = true, a.key.ID(), a.now.Sub(a.began).Microseconds()
	delete(a.running, a.key)
	a.act(a.ledger.Finish(result))
}

func (a *attempt) fail(outcome api.Outcome, message string) {
	a.end(&api.Result{Outcome: outcome, Failure: &api.Failure{Message: message}})
}

// listWinners takes an answer from any server that thinks that it leads, and a refusal only from one that does.
func (a *attempt) listWinners() {
	if a.stream == nil || a.stream.reign.over || a.cutOff {
		a.then(tick, a.listWinners)
		return
	}
	request := &api.ListWinnersRequest{Asker: a.key.ID()}
	if a.key.Kind == api.TaskKind_COMMIT && a.job.reduces > 0 {
		request.Kind = api.TaskKind_REDUCE
	}
	var err error
	switch a.winners, err = dispatch.Winners(a.stream.reign.state, request); {
	case err == nil && a.key.Kind == api.TaskKind_REDUCE:
		a.then(a.lag(), a.fetch)
	case err == nil:
		a.then(a.takes, a.work)
	case a.stream.reign.leads():
		a.end(&api.Result{Outcome: api.Outcome_OUTCOME_KILLED, Clean: true})
	default:
		a.then(tick, a.listWinners)
	}
}

func (a *attempt) fetch() {
	var unfetchable []*api.AttemptID
	for i, task := range a.winners.Tasks {
		key := api.AttemptKey{Job: a.key.Job, Task: task, Number: a.winners.Numbers[i]}
		source := a.trackerNamed(a.winners.Trackers[a.winners.Sources[i]].Name)
		var version uint64
		if source.process != nil && (source == a.tracker || !source.cutOff && !a.cutOff) {
			version = source.process.outputs[key]
		}
		if a.read = append(a.read, version); version == 0 {
			unfetchable = append(unfetchable, key.ID())
		}
	}
	if len(unfetchable) > 0 {
		a.then(a.upTo(time.Second), func() {
			a.end(&api.Result{Outcome: api.Outcome_OUTCOME_FETCH_FAILED, Unfetchable: unfetchable, Clean: true})
		})
		return
	}
	a.then(a.takes, a.work)
}

func (a *attempt) work() {
	files, result := &a.job.files, &api.Result{Outcome: api.Outcome_OUTCOME_SUCCEEDED}
	root := files.roots[a.assignment.Staging]
	switch {
	case a.key.IsCleanup():
		delete(root, a.key.Run())
	case a.key.Kind == api.TaskKind_SETUP:
		files.roots[a.key.Number] = map[api.AttemptKey]part{}
		for range a.job.maps {
			result.Splits = append(result.Splits, &api.Split{Length: 100})
		}
	case a.key.Kind == api.TaskKind_COMMIT:
		if !a.commit(root) {
			a.fail(api.Outcome_OUTCOME_FAILED, "the staging root is gone")
			return
		}
	case a.key.Kind == api.TaskKind_ABORT:
		a.removeRoots()
		result.Published = files.output != nil
	default:
		a.runTask(root, result)
	}
	// A failure comes last, as the hardest kind: the attempt has had its effect.
	if a.harm(0.08) || a.key.TakesSlot() && a.job.doomed {
		a.fail(pick(a.world, []api.Outcome{api.Outcome_OUTCOME_FAILED, api.Outcome_OUTCOME_FAILED, api.Outcome_OUTCOME_UNFIT}), "bad luck")
		return
	}
	a.end(result)
}

func (a *attempt) runTask(root map[api.AttemptKey]part, result *api.Result) {
	result.Counters = &api.Counters{}
	result.Counters.AddUser("tasks", a.key.Kind.String(), 1)
	switch {
	case a.key.Kind == api.TaskKind_MAP && a.job.reduces > 0:
		if result.Digest = uint64(a.key.Task) + 1; a.job.random {
			result.Digest = a.rand.Uint64() | 1
		}
		a.outputs[a.key] = result.Digest
	case a.job.spec.Output == "":
	case root == nil:
		result.Outcome = api.Outcome_OUTCOME_UNFIT
	default:
		root[a.key], result.Manifest = part{a.key, a.read}, []byte(a.key.String())
	}
}

func (a *attempt) commit(root map[api.AttemptKey]part) bool {
	files := &a.job.files
	if files.output == nil {
		if root == nil {
			return false
		}
		output := map[uint32]part{}
		for i, task := range a.winners.Tasks {
			key := api.AttemptKey{Job: a.key.Job, Kind: a.job.lastKind(), Task: task, Number: a.winners.Numbers[i]}
			staged, found := root[key]
			a.require(found && string(a.winners.Manifests[i]) == key.String(), "the files of %s, a winner of job %d, are gone", key, key.Job)
			output[task] = staged
		}
		files.output = output
	}
	a.removeRoots()
	return true
}

func (a *attempt) removeRoots() {
	for _, setup := range a.assignment.Setups {
		delete(a.job.files.roots, setup)
	}
}
