package storagetest

import (
	"fmt"
	"strings"
	"sync"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/internal/storage"
)

const (
	fatal = api.Outcome_OUTCOME_FATAL
	unfit = api.Outcome_OUTCOME_UNFIT
	other = api.Cause_CAUSE_OTHER

	raceRounds = 8
)

// A zombie is an attempt that runs on after the cluster has given it up.
var outputTests = map[string]func(Place){
	"commit publishes the winners and nothing else": func(p Place) {
		job := p.StartJob()
		job.Succeed(0, 0, "loser")
		first, err := job.Attempt(0, 1, "winner", Files{"side/deep/a b+c%41é": "x", "empty": ""})
		p.Must(err)
		second := job.Succeed(1, 0, "")
		job.Succeed(2, 0, "of a task that was given up")
		p.Holds("out", nil)
		p.Must(job.Commit(first, second))
		p.Holds("", Files{"out/part-00000": "winner", "out/part-00001": "", "out/side/deep/a b+c%41é": "x", "out/empty": "", "out/_SUCCESS": ""})
	},
	"a large part comes back whole": func(p Place) {
		var text strings.Builder
		for i := 0; text.Len() < 17<<20; i++ {
			fmt.Fprintf(&text, "%01000d\n", i)
		}
		job := p.StartJob()
		p.Must(job.Commit(job.Succeed(0, 0, text.String())))
		p.Write(Files{"put": text.String()})
		p.Holds("", Files{"out/part-00000": text.String(), "out/_SUCCESS": "", "put": text.String()})
	},
	"a job with no files has an output": func(p Place) {
		p.Must(p.StartJob().Commit())
		p.Holds("", Files{"out/_SUCCESS": ""})
	},
	"abort leaves nothing": func(p Place) {
		job := p.StartJob()
		job.Succeed(0, 0, "a")
		for range 2 {
			if job.Abort() {
				p.Fatal("abort found an output")
			}
		}
		p.Holds("", nil)
	},
	"cleanup removes one attempt only": func(p Place) {
		job := p.StartJob()
		failed, winner := job.Succeed(0, 1, "failed"), job.Succeed(0, 10, "winner")
		cleanup := failed.Attempt
		cleanup.CleanupTry = 1
		p.Must(job.Output().Cleanup(p.Context(), cleanup))
		p.Must(job.Output().Cleanup(p.Context(), cleanup))
		if err := job.Commit(failed); err == nil {
			p.Fatal("the cleaned attempt could still be published")
		}
		p.Must(job.Commit(winner))
		p.Holds("", Files{"out/part-00000": "winner", "out/_SUCCESS": ""})
	},
	"setup refuses an output that exists": func(p Place) {
		for _, name := range []string{"out", "out/.hidden"} {
			p.Write(Files{name: "mine"})
			p.Fails(p.NewJob().Setup(0), fatal, api.Cause_CAUSE_OUTPUT_EXISTS, p.URI("out"))
			p.Holds("", Files{name: "mine"})
			p.Must(Store.RemoveAll(p.Context(), p.URI("out")))
		}
	},
	"commit refuses an output that has appeared": func(p Place) {
		job := p.StartJob()
		winner := job.Succeed(0, 0, "a")
		p.Write(Files{"out/other": "mine"})
		p.Fails(job.Commit(winner), fatal, api.Cause_CAUSE_OUTPUT_EXISTS)
		job.Abort()
		p.Holds("", Files{"out/other": "mine"})
	},
	"a repeated commit or a late abort finds the work done": func(p Place) {
		job := p.StartJob()
		winner := job.Succeed(0, 0, "a")
		p.Must(job.Commit(winner))
		p.Must(job.Commit(winner))
		if !job.Abort() {
			p.Fatal("abort did not see the output")
		}
		p.Holds("", Files{"out/part-00000": "a", "out/_SUCCESS": ""})
	},
	"the root of a lost setup is removed": func(p Place) {
		job := p.StartJob()
		p.Must(job.Setup(1))
		p.Must(job.Commit(job.Succeed(0, 0, "a")))
		p.Holds("", Files{"out/part-00000": "a", "out/_SUCCESS": ""})
	},
	"a zombie setup cannot revive an aborted job": func(p Place) {
		job := p.NewJob()
		p.Must(job.Setup(1))
		winner := job.Succeed(0, 0, "a")
		job.Abort()
		zombie := &Job{Place: p, Spec: job.Spec, UID: job.UID}
		p.Must(zombie.Setup(0))
		p.Fails(job.Commit(winner), unfit, other, "staging root")
		p.Holds("out", nil)
		zombie.Abort() // In a cluster its hidden root would stay, unless its tracker heard of the kill in time.
	},
	"zombies cannot touch a finished output": func(p Place) {
		job := p.StartJob()
		winner := job.Succeed(0, 0, "a")
		p.Must(job.Commit(winner))
		job.haunt(winner)
		p.Holds("", Files{"out/part-00000": "a", "out/_SUCCESS": ""})
	},
	"zombies cannot touch a later job": func(p Place) {
		for _, committed := range []bool{false, true} {
			old := p.StartJob()
			stale := old.Succeed(0, 0, "old")
			if committed {
				p.Must(old.Commit(stale))
				p.Must(Store.RemoveAll(p.Context(), p.URI("out")))
			}
			old.Abort()
			job := p.StartJob()
			winner := job.Succeed(0, 0, "new")
			old.haunt(stale)
			p.Holds("out", nil)
			p.Must(job.Commit(winner))
			old.haunt(stale)
			if old.Abort() || old.Commit(stale) == nil {
				p.Fatal("the old job took the new output for its own")
			}
			p.Holds("", Files{"out/part-00000": "new", "out/_SUCCESS": ""})
			p.Must(Store.RemoveAll(p.Context(), p.URI("out")))
		}
	},
	"of two commits of one job at once, at least one publishes it all": func(p Place) {
		p.rounds(func(p Place) {
			job := p.StartJob()
			winners, want := job.fourParts("a")
			errs := race(func() error { return job.Commit(winners...) }, func() error { return job.Commit(winners...) })
			if errs[0] != nil && errs[1] != nil {
				p.Fatal(errs)
			}
			p.Must(job.Commit(winners...))
			p.Holds("out", want)
		})
	},
	"of two jobs with one output, one wins whole": func(p Place) {
		p.rounds(func(p Place) {
			a, b := p.StartJob(), p.StartJob()
			aWinners, want := a.fourParts("a")
			bWinner := b.Succeed(7, 0, "b")
			errs := race(func() error { return a.Commit(aWinners...) }, func() error { return b.Commit(bWinner) })
			if errs[0] != nil {
				errs[0], errs[1], want = errs[1], errs[0], Files{"part-00007": "b", "_SUCCESS": ""}
			}
			p.Must(errs[0])
			p.Fails(errs[1], fatal, api.Cause_CAUSE_OUTPUT_EXISTS)
			a.Abort()
			b.Abort()
			p.Holds("out", want)
		})
	},
	"an abort that races a commit tells the truth": func(p Place) {
		p.rounds(func(p Place) {
			job := p.StartJob()
			winners, want := job.fourParts("a")
			var published bool
			errs := race(func() error { return job.Commit(winners...) }, func() (err error) {
				published, err = job.Output().Abort(p.Context(), job.Setups)
				return err
			})
			if errs[1] != nil { // The cluster would try again.
				published = job.Abort()
			}
			if _, sealed := p.Read("out")["_SUCCESS"]; sealed != published || errs[0] == nil && !published {
				p.Fatalf("_SUCCESS: %v, abort saw an output: %v, errors: %v", sealed, published, errs)
			}
			if published {
				p.Holds("out", want)
			}
		})
	},
	"a partial output is amended once": func(p Place) {
		job := p.StartJob()
		first := []storage.Winner{job.Succeed(0, 0, "a")}
		p.Must(job.Output().Commit(p.Context(), first, job.Setups, true))
		p.Holds("", Files{"out/part-00000": "a"})
		retry := job.Retry()
		p.Must(retry.Setup(0))
		second := retry.Succeed(1, 0, "b")
		p.Must(retry.Commit(second))
		p.Must(retry.Commit(second))
		p.Fails(job.Retry().Setup(0), fatal, other, "amended by a later retry")
		p.Holds("", Files{"out/part-00000": "a", "out/part-00001": "b", "out/_SUCCESS": ""})
	},
	"side files cannot collide or forge a marker": func(p Place) {
		job := p.StartJob()
		for i, name := range []string{"_SUCCESS", ".jobtracker-claim", "part-00000"} {
			if _, err := job.Attempt(0, uint32(i), "a", Files{name: "forged"}); err == nil {
				p.Fatalf("side file %s was taken", name)
			}
		}
		a, err := job.Attempt(1, 0, "", Files{"same": "a"})
		p.Must(err)
		for i, name := range []string{"same", "same/below"} {
			b, err := job.Attempt(2, uint32(i), "", Files{name: "b"})
			p.Must(err)
			p.Fails(job.Commit(a, b), fatal, other, `both wrote "same"`)
		}
		job.Abort()
		p.Holds("", nil)
	},
}

// haunt runs every kind of attempt of a job that has ended.
func (j *Job) haunt(winner storage.Winner) {
	j.Helper()
	_, err := j.Attempt(5, 0, "zombie", nil)
	j.Fails(err, unfit, other, "staging root")
	_ = j.Commit(winner) // It may find its own output.
	j.Must(j.Output().Cleanup(j.Context(), winner.Attempt))
	j.Abort()
}

func (j *Job) fourParts(content string) (winners []storage.Winner, output Files) {
	output = Files{"_SUCCESS": ""}
	for task := range uint32(4) {
		winners, output[storage.PartName(task)] = append(winners, j.Succeed(task, 0, content)), content
	}
	return winners, output
}

func (p Place) rounds(round func(Place)) {
	for i := range raceRounds {
		round(Place{p.T, p.URI(fmt.Sprint(i))})
	}
}

func race(a, b func() error) (errs [2]error) {
	var running sync.WaitGroup
	running.Go(func() { errs[0] = a() })
	running.Go(func() { errs[1] = b() })
	running.Wait()
	return errs
}
