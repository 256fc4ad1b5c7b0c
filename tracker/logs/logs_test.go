package logs

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/jobtracker/jobtracker/api"
)

func request(id ID, which api.LogStream, offset uint64) *api.ReadLogRequest {
	return &api.ReadLogRequest{JobUid: id.JobUID, Attempt: id.Attempt.ID(), Stream: which, Offset: offset}
}

func read(store *Store, request *api.ReadLogRequest) (text []byte, next uint64, err error) {
	next = request.Offset
	err = store.Read(context.Background(), request, func(piece *api.LogData) error {
		text, next = append(text, piece.Data...), piece.Next
		return nil
	})
	return text, next, err
}

func write(store *Store, id ID, which api.LogStream, text []byte) {
	attempt := store.Begin(id)
	defer attempt.End()
	if _, err := attempt.Writer(which).Write(text); err != nil {
		panic(err)
	}
}

func TestStderrKeepsHeadAndTail(t *testing.T) {
	var printed []byte
	for line := 0; len(printed) < HeadBytes+4*TailBytes; line++ {
		printed = fmt.Appendf(printed, "%1000d\n", line)
	}
	store, id := NewStore(t.TempDir()), ID{JobUID: "u"}
	for _, size := range []int{0, 1, HeadBytes, HeadBytes + 1, HeadBytes + TailBytes, HeadBytes + TailBytes + 1, len(printed)} {
		want := printed[:size:size]
		if dropped := size - HeadBytes - TailBytes; dropped > 0 {
			want = fmt.Appendf(nil, "%s\n[jobtracker: %d bytes of this log were dropped]\n%s", printed[:HeadBytes], dropped, printed[size-TailBytes:size])
		}
		id.Attempt.Task++
		attempt := store.Begin(id)
		for rest := printed[:size]; len(rest) > 0; {
			n, _ := attempt.Writer(api.LogStream_STDERR).Write(rest[:min(len(rest), 300_001)])
			rest = rest[n:]
		}
		attempt.End()
		if got, next, err := read(store, request(id, api.LogStream_STDERR, 0)); err != nil || !bytes.Equal(got, want) || next != uint64(size) {
			t.Errorf("of %d bytes, got %d up to offset %d (%v), want %d", size, len(got), next, err, len(want))
		}
	}
	offset := uint64(len(printed) - 10)
	if got, _, _ := read(store, request(id, api.LogStream_STDERR, offset)); !bytes.Equal(got, printed[offset:]) {
		t.Errorf("resuming in the tail gave %q", got)
	}
}

func TestReaderThatKeepsUpMissesNothing(t *testing.T) {
	store, id := NewStore(t.TempDir()), ID{JobUID: "u"}
	attempt := store.Begin(id)
	defer attempt.End()
	offset := uint64(HeadBytes - 1000)
	_, _ = attempt.Writer(api.LogStream_STDERR).Write(make([]byte, offset))
	rapid.Check(t, func(t *rapid.T) {
		piece := bytes.Repeat(rapid.SliceOfN(rapid.Byte(), 0, 9).Draw(t, "word"), rapid.SampledFrom([]int{1, 30, 30_000}).Draw(t, "times"))
		_, _ = attempt.Writer(api.LogStream_STDERR).Write(piece)
		got, next, err := read(store, request(id, api.LogStream_STDERR, offset))
		if offset = next; err != nil || !bytes.Equal(got, piece) {
			t.Fatalf("wrote %d bytes, read %d: %v", len(piece), len(got), err)
		}
	})
}

func TestFollowEndsWithTheAttempt(t *testing.T) {
	store, id := NewStore(t.TempDir()), ID{JobUID: "u"}
	attempt := store.Begin(id)
	follow := request(id, api.LogStream_STDOUT, 0)
	follow.Follow = true
	pieces := make(chan string)
	go func() {
		defer close(pieces)
		if err := store.Read(t.Context(), follow, func(piece *api.LogData) error { pieces <- string(piece.Data); return nil }); err != nil {
			t.Error(err)
		}
	}()
	for _, word := range []string{"one", "two"} {
		fmt.Fprint(attempt.Writer(api.LogStream_STDOUT), word)
		if got := <-pieces; got != word {
			t.Errorf("got %q, want %q", got, word)
		}
	}
	attempt.End()
	if extra, open := <-pieces; open {
		t.Errorf("got %q after the end", extra)
	}
}

func TestBrokenDiskFailsOnlyStdout(t *testing.T) {
	attempt := NewStore(filepath.Join(os.DevNull, "logs")).Begin(ID{})
	defer attempt.End()
	if _, err := fmt.Fprint(attempt.Writer(api.LogStream_STDERR), "x"); err != nil {
		t.Errorf("stderr: %v", err)
	}
	if _, err := fmt.Fprint(attempt.Writer(api.LogStream_STDOUT), "x"); err == nil {
		t.Error("stdout was lost without an error")
	}
}

func TestUIDCannotLeaveTheFolder(t *testing.T) {
	dir := t.TempDir()
	write(NewStore(filepath.Join(dir, "logs")), ID{JobUID: "/../../x"}, api.LogStream_STDERR, []byte("x"))
	if found, _ := filepath.Glob(filepath.Join(dir, "logs", "*", "*.stderr")); len(found) != 1 {
		t.Errorf("the store holds %v", found)
	}
}

func TestRetention(t *testing.T) {
	dir := t.TempDir()
	old, young := ID{JobUID: "old"}, ID{JobUID: "young"}
	write(NewStore(dir), old, api.LogStream_STDOUT, make([]byte, 5000))
	now := time.Now()
	if err := os.Chtimes(filepath.Join(dir, old.name(api.LogStream_STDOUT)), now, now.Add(-time.Hour)); err != nil {
		t.Fatal(err)
	}
	store := NewStore(dir)
	store.Adopt()
	write(store, young, api.LogStream_STDOUT, make([]byte, 6000))
	for _, step := range []struct {
		after, maxAge  time.Duration
		maxBytes, want int64
	}{
		{0, 2 * time.Hour, 11000, 11000},
		{0, 2 * time.Hour, 0, 6000}, // A client may still be waiting for the young one.
		{time.Hour, 2 * time.Hour, 6000, 6000},
		{3 * time.Hour, 2 * time.Hour, 6000, 0},
	} {
		if store.Trim(now.Add(step.after), step.maxAge, step.maxBytes); store.Bytes() != step.want {
			t.Errorf("%+v left %d bytes", step, store.Bytes())
		}
	}
	if left, _ := os.ReadDir(dir); len(left) > 0 {
		t.Errorf("%v is left", left)
	}
	if _, _, err := read(store, request(young, api.LogStream_STDOUT, 0)); api.CodeOf(err) != api.Refusal_NOT_FOUND {
		t.Errorf("reading a removed stdout gave %v, want NOT_FOUND", err)
	}
}

// A client that writes to a slow pipe comes late for a task's stdout.
func TestUnreadStdoutOutlastsTheLimitOfBytes(t *testing.T) {
	const week = 7 * 24 * time.Hour
	for name, end := range map[string]func(*Store){
		"a day":       func(s *Store) { s.Trim(time.Now().Add(25*time.Hour), week, 0) },
		"its age":     func(s *Store) { s.Trim(time.Now().Add(2*time.Hour), time.Hour, 0) },
		"a full disk": func(s *Store) { s.Free(time.Now().Add(time.Hour), 1) },
	} {
		store, fetched, unread := NewStore(t.TempDir()), ID{"a", api.AttemptKey{Job: 1}}, ID{"b", api.AttemptKey{Job: 2}}
		write(store, unread, api.LogStream_STDOUT, make([]byte, 5000))
		write(store, fetched, api.LogStream_STDOUT, make([]byte, 6000))
		if _, _, err := read(store, request(fetched, api.LogStream_STDOUT, 0)); err != nil {
			t.Fatal(err)
		}
		if store.Trim(time.Now().Add(time.Hour), week, 0); store.Bytes() != 5000 {
			t.Fatalf("%d bytes are left, want only the unread ones", store.Bytes())
		}
		if end(store); store.Bytes() != 0 {
			t.Errorf("it outlasted %s", name)
		}
	}
}
