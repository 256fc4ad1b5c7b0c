package history

import (
	"bytes"
	"crypto/rand"
	"errors"
	"io"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/hashicorp/go-hclog"
	"go.etcd.io/bbolt"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/test/must"
)

func noise() []byte {
	stdout := make([]byte, api.MaxInlineStdout)
	_, _ = rand.Read(stdout)
	return stdout
}

func TestPagesAreBounded(t *testing.T) {
	s, m := openStore(t), newModel()
	s.Append(append(m.submit(), m.run(1, 200, noise())...))
	for range 2 { // queued, then stored
		page, err := s.Events(1, 0, api.EventFilter_EVENTS_ALL)
		must.OK(t, err)
		if !page.More || len(page.Events) > 2*(pageBytes+2*chunkBytes)/api.MaxInlineStdout {
			t.Fatalf("a page has %d events, and More is %v", len(page.Events), page.More)
		}
		m.checkAll(t, s)
		flush(t, s)
	}
}

func TestReaderFollowsWriter(t *testing.T) {
	s, m := openStore(t), newModel()
	s.Append(m.submit())
	var writer sync.WaitGroup
	writer.Go(func() {
		for i := range 300 {
			s.Append(m.run(1, 5, nil))
			if i%7 == 0 {
				s.Snapshot().Release()
			}
		}
		s.Append(m.end(1))
	})
	var got []*api.Event
	for len(got) == 0 || got[len(got)-1].Type != api.Event_JOB_ENDED {
		more, _ := allEvents(t, s, 1, uint64(len(got)), api.EventFilter_EVENTS_ALL)
		got = append(got, more...)
	}
	writer.Wait()
	equal(t, "events", got, m.events[1])
}

func limitFile(s *Store, size int) {
	s.fileMu.Lock()
	defer s.fileMu.Unlock()
	s.db.MaxSize = size
}

func TestFullDiskLosesNothingAndBlocksNobody(t *testing.T) {
	s, m := openStore(t), newModel()
	limitFile(s, 64<<10)
	s.Append(m.submit())
	stdout := noise()
	for range maxBatches + 3 {
		s.Append(m.run(1, batchBytes/len(stdout), stdout))
	}
	s.Append(m.end(1))
	snapshot := s.Snapshot()
	if _, err := snapshot.WriteTo(io.Discard); err == nil {
		t.Fatal("WriteTo succeeded, though the file cannot grow")
	}
	snapshot.Release()
	m.checkAll(t, s)

	limitFile(s, 0)
	s.mu.Lock()
	for s.err != nil {
		s.stored.Wait()
	}
	s.mu.Unlock()
	flush(t, s)
	m.checkAll(t, s)
}

// pausedWriter runs a step during the first write.
type pausedWriter struct {
	bytes.Buffer
	once sync.Once
	step func()
}

func (w *pausedWriter) Write(p []byte) (int, error) {
	w.once.Do(w.step)
	return w.Buffer.Write(p)
}

func TestSlowSnapshotStallsNothingAndStaysExact(t *testing.T) {
	s, m := openStore(t), newModel()
	for seq := range uint64(3) {
		s.Append(m.submit())
		for range 100 {
			s.Append(m.run(seq+1, 1, noise()))
		}
	}
	s.Append(m.end(2))
	snapshot, before := s.Snapshot(), m.clone()
	w := &pausedWriter{step: func() {
		for range 400 {
			s.Append(m.run(3, 1, noise()))
		}
		s.Append(append(m.end(3), m.retire(2)...))
		flush(t, s)
		flush(t, s)
	}}
	_, err := snapshot.WriteTo(w)
	must.OK(t, err)
	snapshot.Release()
	m.checkAll(t, s)

	other := openStore(t)
	must.OK(t, other.Restore(&w.Buffer))
	before.checkAll(t, other)
}

func TestSnapshotFailsIfRestoredMeanwhile(t *testing.T) {
	s, m := openStore(t), newModel()
	empty := save(t, s.Snapshot())
	s.Append(m.submit())
	snapshot := s.Snapshot()
	defer snapshot.Release()
	_, err := snapshot.WriteTo(&pausedWriter{step: func() { must.OK(t, s.Restore(bytes.NewReader(empty))) }})
	if !errors.Is(err, errRestored) {
		t.Fatalf("WriteTo gave %v", err)
	}
}

func TestRetiredRecordsAreDeleted(t *testing.T) {
	s, m := openStore(t), newModel()
	for seq := range uint64(50) {
		s.Append(append(m.submit(), m.end(seq+1)...))
	}
	s.Append(m.retire(49))
	flush(t, s)
	must.OK(t, s.deleteRetired())
	must.OK(t, s.db.View(func(tx *bbolt.Tx) error {
		for _, table := range tables {
			if keys := table.in(tx).Stats().KeyN; keys != 1 {
				t.Errorf("table %c has %d records, want 1", table, keys)
			}
		}
		return nil
	}))
	m.checkAll(t, s)
}

func TestTextThatIsNotUTF8CannotStopTheWriter(t *testing.T) {
	s, m := openStore(t), newModel()
	events := append(m.submit(), m.end(1)...)
	events[1].Status.Name = "\xff"
	s.Append(events)
	flush(t, s)
	status, err := s.Status(1)
	must.OK(t, err)
	list, err := s.List(0, 1, nil)
	must.OK(t, err)
	want := &api.JobStatus{Id: &api.JobID{Seq: 1}, State: api.JobState_FAILED}
	equal(t, "statuses", append(list, status), []*api.JobStatus{want, want})
}

func TestOpenWipes(t *testing.T) {
	path := t.TempDir() + "/history.db"
	must.OK(t, os.WriteFile(path, []byte("torn by a power cut"), 0o600))
	s, err := Open(path, hclog.NewNullLogger())
	must.OK(t, err)
	newModel().checkAll(t, s)
	must.OK(t, s.Close())
	if _, err := s.Snapshot().WriteTo(io.Discard); !errors.Is(err, ErrClosed) {
		t.Fatalf("a closed store's snapshot gave %v", err)
	}
}

func sample(t testing.TB) (*Store, *model, []byte) {
	s, m := openStore(t), newModel()
	s.Append(append(append(m.submit(), m.run(1, 2, []byte("out"))...), m.end(1)...))
	return s, m, save(t, s.Snapshot())
}

func TestDamagedSnapshotChangesNothing(t *testing.T) {
	s, m, saved := sample(t)
	for i := 0; i < len(saved); i += 7 {
		flipped := bytes.Clone(saved)
		flipped[i] ^= 1
		if s.Restore(bytes.NewReader(flipped)) == nil || s.Restore(bytes.NewReader(saved[:i])) == nil {
			t.Fatalf("damage at byte %d went unnoticed", i)
		}
	}
	saved[len(snapshotMagic)+1]++
	if err := s.Restore(bytes.NewReader(saved)); err == nil || !strings.Contains(err.Error(), "version 2") {
		t.Fatalf("a newer format gave %v", err)
	}
	m.checkAll(t, s)
}

func FuzzRestore(f *testing.F) {
	s, _, saved := sample(f)
	f.Add(saved[:len(saved)-4])
	f.Fuzz(func(t *testing.T, body []byte) {
		checksum := newChecksum()
		checksum.Write(body)
		if s.Restore(bytes.NewReader(checksum.Sum(body))) != nil {
			return
		}
		_, _ = s.Status(1)
		_, _ = s.List(0, 9, nil)
		s.Due(epoch, 1, 1, nil)
		must.OK(t, s.Restore(bytes.NewReader(save(t, s.Snapshot()))))
	})
}
