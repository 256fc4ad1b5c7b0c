package storage_test

import (
	"context"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/internal/storage/storagetest"
)

type files = storagetest.Files

const (
	fatal = api.Outcome_OUTCOME_FATAL
	other = api.Cause_CAUSE_OTHER
)

func newPlace(t *testing.T) storagetest.Place { return storagetest.Place{T: t, Root: t.TempDir()} }

func TestLocalStorage(t *testing.T) { storagetest.Run(t, newPlace) }

func TestOddLocalInputsAreNamed(t *testing.T) {
	for want, create := range map[string]func(name string) error{
		"broken link":             func(name string) error { return os.Symlink("nowhere", name) },
		"a folder that holds it":  func(name string) error { return os.Symlink(".", name) },
		"a pipe, a socket or a d": func(name string) error { return syscall.Mkfifo(name, 0o600) },
	} {
		p := newPlace(t)
		p.Write(files{"in/a": "a\n"})
		p.Must(create(p.URI("in/odd")))
		_, err := p.Splits(0, "in")
		cause := other
		if want == "broken link" {
			cause = api.Cause_CAUSE_INPUT_MISSING
		}
		p.Fails(err, fatal, cause, p.URI("in/odd"), want)
	}
}

func TestAFileThatGrowsWhileItIsReadIsNamed(t *testing.T) {
	p := newPlace(t)
	p.Write(files{"a": "one\n"})
	splits, err := p.Splits(0, "a")
	p.Must(err)
	lines, err := storagetest.Store.OpenSplit(t.Context(), splits[0], nil)
	p.Must(err)
	defer lines.Close()
	p.Must(os.WriteFile(p.URI("a"), []byte("ONE\ntwo\n"), 0o600))
	_, err = lines.Next()
	p.Fails(err, fatal, other, p.URI("a"), "changed")
}

// staged returns the one path within the staging root that a glob matches.
func staged(p storagetest.Place, glob string) string {
	p.Helper()
	matches, err := filepath.Glob(p.URI(".jobtracker-*-staging-0/" + glob))
	if err != nil || len(matches) != 1 {
		p.Fatalf("%s matches %q, %v", glob, matches, err)
	}
	return matches[0]
}

func TestCommitRefusesAStagedFileThatIsShortOrGone(t *testing.T) {
	for _, harm := range []func(string) error{os.Remove, func(name string) error { return os.Truncate(name, 2) }} {
		p := newPlace(t)
		job := p.StartJob()
		first, second := job.Succeed(0, 0, "whole"), job.Succeed(1, 0, "whole")
		p.Must(harm(staged(p, "m_000001_0/part-00001")))
		p.Fails(job.Commit(first, second), fatal, other, "part-00001")
		job.Abort()
		assertEmpty(p)
	}
}

func TestCommitResumesOneThatDiedHalfWay(t *testing.T) {
	p := newPlace(t)
	job := p.StartJob()
	first, second := job.Succeed(0, 0, "a"), job.Succeed(1, 0, "b")
	p.Must(os.Rename(staged(p, "m_000000_0/part-00000"), staged(p, "output")+"/part-00000"))
	p.Must(os.WriteFile(staged(p, "output")+"/_SUCCESS", nil, 0o600))
	p.Must(job.Commit(first, second))
	p.Holds("", files{"out/part-00000": "a", "out/part-00001": "b", "out/_SUCCESS": ""})
}

func TestCommitDoesNotReplaceAnEmptyFolder(t *testing.T) {
	p := newPlace(t)
	job := p.StartJob()
	p.Must(os.Mkdir(p.URI("out"), 0o700))
	p.Fails(job.Commit(), fatal, api.Cause_CAUSE_OUTPUT_EXISTS)
}

func TestAZombieProgramThatMakesItsFolderAgainRevivesNothing(t *testing.T) {
	p := newPlace(t)
	job := p.StartJob()
	winner := job.Succeed(0, 0, "a")
	part := staged(p, "m_000000_0/part-00000")
	job.Abort()
	p.Must(os.MkdirAll(filepath.Dir(part), 0o700))
	p.Must(os.WriteFile(part, []byte("z"), 0o600))
	if job.Commit(winner) == nil || job.Commit() == nil {
		t.Fatal("an aborted job was published")
	}
	p.Holds("out", nil)
}

func TestASetupThatWasKilledLeavesNoRoot(t *testing.T) {
	p := newPlace(t)
	ctx, kill := context.WithCancel(t.Context())
	kill()
	if _, err := p.NewJob().Output().Setup(ctx, 0); err == nil {
		t.Fatal("it succeeded")
	}
	assertEmpty(p)
}

func TestAnOutputBelowAFileIsNamed(t *testing.T) {
	p := newPlace(t)
	p.Write(files{"file": "mine"})
	job := p.NewJob()
	job.Spec.Output = p.URI("file/out")
	p.Fails(job.Setup(0), fatal, other, job.Spec.Output, "not a directory")
}

func assertEmpty(p storagetest.Place) {
	p.Helper()
	if left, err := os.ReadDir(p.Root); err != nil || len(left) > 0 {
		p.Fatalf("left %v, %v", left, err)
	}
}
