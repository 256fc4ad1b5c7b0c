//go:build s3

package s3

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/internal/storage"
	"github.com/jobtracker/jobtracker/internal/storage/storagetest"
)

type files = storagetest.Files

func TestWhatHoldsOnEveryStorage(t *testing.T) { storagetest.Run(t, newPlace) }

func TestAMissingBucketAndADeniedKeyAreNamed(t *testing.T) {
	for name, words := range map[string]string{absentBucket: `no such bucket "absent"`, closedBucket: "permission denied (AccessDenied"} {
		p := storagetest.Place{T: t, Root: "s3://" + name}
		for _, glob := range []string{"in", "i*"} {
			_, err := p.Splits(0, glob)
			p.Fails(err, api.Outcome_OUTCOME_FATAL, api.Cause_CAUSE_INPUT_MISSING, p.URI(glob), words)
		}
		p.Fails(p.NewJob().Setup(0), api.Outcome_OUTCOME_FATAL, api.Cause_CAUSE_OTHER, p.URI("out"), words)
	}
}

func TestAKeyThatMayOnlyReadIsNamedAtSetup(t *testing.T) {
	p := newPlace(t)
	intercept(p, func(w http.ResponseWriter, r *http.Request, store http.Handler) {
		if r.Method == http.MethodGet || r.Method == http.MethodHead {
			pass(w, r, store)
		} else {
			refuse(w, http.StatusForbidden, "AccessDenied")
		}
	})
	p.Fails(p.NewJob().Setup(0), api.Outcome_OUTCOME_FATAL, api.Cause_CAUSE_OTHER, p.URI("out"), "AccessDenied")
}

func numberedLines(count int) string {
	var text strings.Builder
	for i := range count {
		fmt.Fprintf(&text, "%099d\n", i)
	}
	return text.String()
}

func TestASplitAsksOnlyForItsRange(t *testing.T) {
	p := newPlace(t)
	p.Write(files{"a": numberedLines(30_000)})
	splits, err := p.Splits(1_000_000, "a")
	p.Must(err)
	ranges := make(chan string, 100)
	intercept(p, func(w http.ResponseWriter, r *http.Request, store http.Handler) {
		ranges <- r.Header.Get("Range")
		pass(w, r, store)
	})
	_, err = storagetest.ReadSplits(t.Context(), splits[1:2])
	if first := <-ranges; err != nil || first != "bytes=1000000-2065535" || len(ranges) > 0 {
		t.Fatalf("asked for %s and %d more, %v", first, len(ranges), err)
	}
}

func TestReadsResumeWhereAConnectionBroke(t *testing.T) {
	p := newPlace(t)
	text := numberedLines(10_000)
	p.Write(files{"a": text})
	splits, err := p.Splits(400_000, "a")
	p.Must(err)
	intercept(p, cutAnswer(100_001))
	if got, err := storagetest.ReadSplits(t.Context(), splits); err != nil || got != text {
		t.Fatalf("read %d bytes of %d, %v", len(got), len(text), err)
	}
}

func TestAnObjectReplacedInMidReadIsNotMixed(t *testing.T) {
	for _, storeChecks := range []bool{true, false} {
		p := newPlace(t)
		p.Write(files{"a": strings.Repeat("old\n", 100)})
		splits, err := p.Splits(0, "a")
		p.Must(err)
		intercept(p, cutAnswer(10))
		lines, err := storagetest.Store.OpenSplit(t.Context(), splits[0], nil)
		p.Must(err)
		intercept(p, func(w http.ResponseWriter, r *http.Request, store http.Handler) {
			if r.Method == http.MethodGet && !storeChecks {
				w.Header().Set("ETag", `"new"`)
				fmt.Fprint(w, strings.Repeat("new\n", 100))
				return
			}
			pass(w, r, store)
		})
		p.Write(files{"a": strings.Repeat("new\n", 100)})
		for err == nil {
			_, err = lines.Next()
		}
		p.Fails(err, api.Outcome_OUTCOME_FATAL, api.Cause_CAUSE_OTHER, p.URI("a"), "changed")
	}
}

// Each request is throttled once, then takes effect but loses its answer, and only then gets through.
func TestAJobRidesOutThrottlingAndLostAnswers(t *testing.T) {
	p := newPlace(t)
	p.Write(files{"in/a": "a\n"})
	intercept(p, func(w http.ResponseWriter, r *http.Request, store http.Handler) {
		// An upload whose id was lost stays pending with no parts, which newPlace would report.
		switch try := r.Header.Get("Amz-Sdk-Request"); {
		case strings.Contains(try, "attempt=1;"):
			refuse(w, http.StatusServiceUnavailable, "SlowDown")
		case strings.Contains(try, "attempt=2;") && !r.URL.Query().Has("uploads"):
			loseAnswer(w, r, store)
		default:
			pass(w, r, store)
		}
	})
	splits, err := p.Splits(0, "in")
	p.Must(err)
	text, err := storagetest.ReadSplits(t.Context(), splits)
	p.Must(err)
	job := p.StartJob()
	job.Succeed(0, 0, "loser")
	p.Must(job.Commit(job.Succeed(0, 1, text)))
	intercept(p, pass)
	p.Holds("", files{"in/a": "a\n", "out/part-00000": "a\n", "out/_SUCCESS": ""})
}

func TestAPartThatIsRefusedFailsTheAttempt(t *testing.T) {
	p := newPlace(t)
	job := p.StartJob()
	intercept(p, func(w http.ResponseWriter, r *http.Request, store http.Handler) {
		if r.URL.Query().Get("partNumber") == "2" {
			refuse(w, http.StatusBadRequest, "QuotaExceeded")
		} else {
			pass(w, r, store)
		}
	})
	_, err := job.Attempt(0, 0, numberedLines(200_000), nil)
	p.Fails(err, api.Outcome_OUTCOME_FAILED, api.Cause_CAUSE_OTHER, "part-00000", "QuotaExceeded")
	job.Abort()
}

// interrupt holds a step's requests from the nth on, runs meanwhile, and then lets the step go on.
// It reports false, having not run meanwhile, if the step has fewer requests.
func interrupt(p storagetest.Place, n int32, step, meanwhile func()) bool {
	var seen atomic.Int32
	held, resume, done := make(chan struct{}), make(chan struct{}), make(chan struct{})
	hold := sync.OnceFunc(func() { close(held) })
	intercept(p, func(w http.ResponseWriter, r *http.Request, store http.Handler) {
		if seen.Add(1) >= n {
			hold()
			<-resume
		}
		pass(w, r, store)
	})
	go func() {
		defer close(done)
		step()
	}()
	defer func() {
		close(resume)
		<-done
	}()
	select {
	case <-done:
		intercept(p, pass)
		return false
	case <-held:
		intercept(p, pass)
		meanwhile()
		return true
	}
}

// atEveryRequest runs a story for n = 1, 2, ... until it says that its step had no nth request.
func atEveryRequest(t *testing.T, story func(p storagetest.Place, n int32) bool) {
	t.Parallel()
	n := int32(1)
	for story(newPlace(t), n) {
		n++
	}
	if n < 4 {
		t.Fatalf("the step made only %d requests", n-1)
	}
	t.Logf("interrupted at each of %d requests", n-1)
}

func twoParts(job *storagetest.Job) []storage.Winner {
	return []storage.Winner{job.Succeed(0, 0, "a"), job.Succeed(1, 0, "b")}
}

var twoPartOutput = files{"out/part-00000": "a", "out/part-00001": "b", "out/_SUCCESS": ""}

func TestACommitThatStallsAnywhereIsFinishedByTheNext(t *testing.T) {
	atEveryRequest(t, func(p storagetest.Place, n int32) bool {
		job := p.StartJob()
		winners := twoParts(job)
		defer p.Holds("", twoPartOutput)
		return interrupt(p, n, func() { _ = job.Commit(winners...) }, func() {
			if output := p.Read("out"); len(output) < 4 {
				if _, sealed := output["_SUCCESS"]; sealed {
					t.Errorf("_SUCCESS came early: %q", output)
				}
			}
			p.Must(job.Commit(winners...))
			p.Holds("", twoPartOutput)
		})
	})
}

// The later job's files equal the zombie's, so that no condition on their content could tell them apart.
func TestAZombieThatWakesAnywhereLeavesALaterJobAlone(t *testing.T) {
	for name, zombie := range map[string]func(*storagetest.Job, []storage.Winner){
		"commit": func(old *storagetest.Job, winners []storage.Winner) { _ = old.Commit(winners...) },
		"abort":  func(old *storagetest.Job, _ []storage.Winner) { _, _ = old.Output().Abort(old.Context(), old.Setups) },
		"task":   func(old *storagetest.Job, _ []storage.Winner) { _, _ = old.Attempt(0, 1, "zombie", nil) },
	} {
		for _, laterHasEnded := range []bool{false, true} {
			t.Run(fmt.Sprintf("%s, the later job has ended: %v", name, laterHasEnded), func(t *testing.T) {
				atEveryRequest(t, func(p storagetest.Place, n int32) bool { return wakeZombie(p, n, zombie, laterHasEnded) })
			})
		}
	}
}

func wakeZombie(p storagetest.Place, n int32, zombie func(*storagetest.Job, []storage.Winner), laterHasEnded bool) bool {
	old := p.StartJob()
	winners := append(twoParts(old), old.Succeed(2, 0, "only the old job has this"))
	var later *storagetest.Job
	var laterWinners []storage.Winner
	if !interrupt(p, n, func() { zombie(old, winners) }, func() {
		old.Abort()
		p.Must(storagetest.Store.RemoveAll(p.Context(), p.URI("out")))
		later = p.StartJob()
		if laterWinners = twoParts(later); laterHasEnded {
			p.Must(later.Commit(laterWinners...))
		}
	}) {
		old.Abort()
		return false
	}
	if !laterHasEnded {
		p.Holds("out", nil)
		p.Must(later.Commit(laterWinners...))
	}
	p.Holds("", twoPartOutput)
	return true
}
