package tracker

import (
	"context"
	"crypto/rand"
	"io"
	"path/filepath"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/internal/locate"
	"github.com/jobtracker/jobtracker/internal/storage"
	"github.com/jobtracker/jobtracker/tracker/attempt"
	"github.com/jobtracker/jobtracker/tracker/supervise"
	"github.com/jobtracker/jobtracker/tracker/workspace"
)

// job is what the attempts of one job share on this tracker.
type job struct {
	tracker   *Tracker
	grant     *api.JobGrant
	attempts  *attempt.Job
	dir       string
	workspace *workspace.Workspace
	user      *supervise.User
	environ   []string
	refusal   error           // Why none of its attempts may run here.
	after     <-chan struct{} // The purge of an earlier job of the same number, if any.
}

func (t *Tracker) jobOf(grant *api.JobGrant) *job {
	seq := grant.Id.GetSeq()
	if j := t.jobs[seq]; j != nil {
		return j
	}
	j := &job{
		tracker: t, grant: grant, attempts: attempt.NewJob(grant), after: t.purges[seq],
		dir: filepath.Join(t.workDir(), grant.Id.Name()+"-"+rand.Text()[:8]),
	}
	if j.user, j.refusal = t.users.forJob(grant); j.user != nil {
		j.refusal = t.openPassage()
	} else if j.refusal == nil && !grant.Admin {
		t.warnOfUsers.Do(func() {
			t.log.Warn("users' tasks run as the tracker's own system user, and can read its credentials; run it as root with task_user")
		})
	}
	j.environ = t.environ(j.user)
	j.workspace = workspace.New(workspace.Config{Dir: j.dir, Files: grant.Spec.GetFiles(), User: j.user, Source: j, Tmp: grant.Spec.GetMapReduce() != nil})
	t.jobs[seq] = j
	return j
}

// purge removes a job's files in the background.
func (t *Tracker) purge(seq uint64, over bool) {
	j := t.jobs[seq]
	if j == nil {
		return
	}
	gone := make(chan struct{})
	t.purges[seq] = gone
	delete(t.jobs, seq)
	t.work.Go(func() {
		defer close(gone)
		t.shuffle.Purge(seq)
		t.remove(j.dir)
		if over {
			if err := j.attempts.WithdrawRoots(j.user); err != nil {
				t.log.Warn("cannot remove a job's staging root", "job", j.grant.Id.Name(), "error", err)
			}
		}
		t.mu.Lock()
		defer t.mu.Unlock()
		if t.purges[seq] == gone {
			delete(t.purges, seq)
		}
	})
}

// Chunk fetches part of a shipped file from the leader.
func (j *job) Chunk(ctx context.Context, hash []byte) ([]byte, error) {
	var chunk *api.Chunk
	err := j.tracker.locator.Call(ctx, func(ctx context.Context, server locate.Server) (err error) {
		chunk, err = api.NewTrackersClient(server.Conn).GetChunk(ctx, &api.GetChunkRequest{Hash: hash})
		return err
	})
	return chunk.GetData(), err
}

// Open reads a shipped file from storage, with the rights of the job's tasks.
func (j *job) Open(ctx context.Context, uri string) (io.ReadCloser, error) {
	return storage.New(j.user.Do).Open(ctx, uri)
}

// FreeBytes is what shipped files may take.
func (j *job) FreeBytes() int64 {
	spare, _ := j.tracker.spareBytes() // A disk that cannot be measured spares nothing.
	return spare
}
