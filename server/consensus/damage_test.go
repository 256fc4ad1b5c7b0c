package consensus

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/hashicorp/raft"
	"pgregory.net/rapid"

	"github.com/jobtracker/jobtracker/test/must"
)

var flips = flag.Int("flips", 300, "how many flipped bits to try in a data folder")

func rewrite(path string, change func([]byte) []byte) error {
	return os.WriteFile(path, change(must.Get(os.ReadFile(path))), 0o600)
}

func TestDamagedServerStaysOut(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3, smallSnapshots)
	c.write(25)
	victim := c.servers[0]
	eventually(t, "there is a snapshot", func() bool { return victim.folder.log.extent().first > 1 })
	victim.crash()
	sound := victim.config.Dir

	alter := func(path string) error {
		return rewrite(path, func(b []byte) []byte {
			return bytes.ReplaceAll(bytes.ReplaceAll(b, []byte("entry-"), []byte("Entry-")), []byte(`"term"`), []byte(`"Term"`))
		})
	}
	shorten := func(path string) error { return os.Truncate(path, min(must.Get(os.Stat(path)).Size()/2, 9000)) }
	empty := func(path string) error { return os.Truncate(path, 0) }
	zero := func(path string) error { return rewrite(path, func(b []byte) []byte { return make([]byte, len(b)) }) }
	for _, file := range must.Get(os.ReadDir(sound)) {
		for name, harm := range map[string]func(string) error{"altered": alter, "cut short": shorten, "emptied": empty, "zeroed": zero, "removed": os.Remove} {
			victim.config.Dir = t.TempDir()
			must.OK(t, os.CopyFS(victim.config.Dir, os.DirFS(sound)))
			must.OK(t, harm(filepath.Join(victim.config.Dir, file.Name())))
			if err := victim.open(); !errors.Is(err, ErrDamaged) {
				t.Fatalf("with %s %s: got %v", file.Name(), name, err)
			}
		}
	}
	c.write(3)
	victim.wipe()
	c.start(victim)
	c.awaitVoters()
}

func TestDamageFoundWhileRunningStopsTheServer(t *testing.T) {
	t.Parallel()
	s := startCluster(t, 1).leader()
	must.OK(t, s.Backup(t.Context(), io.Discard))
	name := must.Get(newestSnapshot(s.folder.snapshots.disk))
	must.OK(t, rewrite(filepath.Join(s.config.Dir, name), bytes.ToUpper))
	if err := s.folder.snapshots.export(io.Discard); !errors.Is(err, ErrDamaged) {
		t.Fatalf("got %v", err)
	}
	if <-s.Done(); !errors.Is(s.Err(), ErrDamaged) {
		t.Fatalf("the server stopped with %v", s.Err())
	}
}

func quietFolder(dir string) (*folder, error) {
	_, cancel := context.WithCancelCause(context.Background())
	return openFolder(Config{Dir: dir, Embedded: true, SnapshotBytes: 2000}, &fault{cancel: cancel})
}

func readAll(log *logStore) (entries []raft.Log) {
	for span, index := log.extent(), log.extent().first; span.holds(index); index++ {
		var entry raft.Log
		if err := log.GetLog(index, &entry); err != nil {
			panic(err)
		}
		entries = append(entries, entry)
	}
	return entries
}

// A flipped bit either falls on unused space, or is reported. It never changes the log, and never panics.
func TestFlippedBitIsNeverBelieved(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	f := must.Get(quietFolder(dir))
	for index := range uint64(40) {
		must.OK(t, f.log.StoreLog(&raft.Log{Index: index + 1, Term: 1, Data: bytes.Repeat([]byte{'x'}, 10*int(index)+1)}))
	}
	want := readAll(f.log)
	must.OK(t, f.close())
	path := filepath.Join(dir, logFileName)
	sound := must.Get(os.ReadFile(path))
	page, used := os.Getpagesize(), len(bytes.TrimRight(sound, "\x00"))
	random, reported := rand.New(rand.NewPCG(3, 4)), 0
	for range *flips {
		// Most of bolt's structure is at the start of a page.
		at, bit := random.IntN(used/page+1)*page+random.IntN(1+random.IntN(300)), random.IntN(8)
		harmed := slices.Clone(sound)
		harmed[at] ^= 1 << bit
		must.OK(t, os.WriteFile(path, harmed, 0o600))
		f, err := quietFolder(dir)
		if errors.Is(err, ErrDamaged) {
			reported++
			continue
		}
		if must.OK(t, err); !reflect.DeepEqual(readAll(f.log), want) {
			t.Fatalf("bit %d of byte %d changed the log", bit, at)
		}
		must.OK(t, f.close())
	}
	if reported == 0 {
		t.Fatal("no flip hit anything")
	}
}

func TestLogAgreesWithAModel(t *testing.T) {
	t.Parallel()
	root := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		dir := must.Get(os.MkdirTemp(root, ""))
		f := must.Get(quietFolder(dir))
		defer func() { _ = f.close() }()
		terms := []uint64{0} // by index
		var term, snapshot uint64 = 1, 0
		last := func() uint64 { return uint64(len(terms) - 1) }
		ok := func(err error) {
			if err != nil {
				t.Fatal(err)
			}
		}
		takeSnapshot := func(index uint64) {
			snapshot = index
			ok(must.Get(f.snapshots.Create(1, index, terms[index], raft.Configuration{}, 1, nil)).Close())
			ok(f.log.DeleteRange(f.log.extent().first, index))
		}
		t.Repeat(map[string]func(*rapid.T){
			"append": func(t *rapid.T) {
				overlap := rapid.Bool().Draw(t, "overlap")
				f.log.overlap = func() bool { return overlap }
				var entries []*raft.Log
				for range rapid.IntRange(1, 5).Draw(t, "count") {
					terms = append(terms, term)
					entries = append(entries, &raft.Log{Index: last(), Term: term})
				}
				ok(f.log.StoreLogs(entries))
			},
			"cut off": func(t *rapid.T) {
				if term++; last() > max(snapshot, 1) {
					from := rapid.Uint64Range(max(snapshot, 1)+1, last()).Draw(t, "from")
					ok(f.log.DeleteRange(from, last()))
					terms = terms[:from]
				}
			},
			"snapshot": func(t *rapid.T) {
				if last() > snapshot {
					takeSnapshot(rapid.Uint64Range(snapshot+1, last()).Draw(t, "index"))
				}
			},
			"install": func(t *rapid.T) {
				index := rapid.Uint64Range(snapshot+2, last()+5).Draw(t, "index")
				for term++; last() < index; {
					terms = append(terms, 0)
				}
				terms[index] = term
				takeSnapshot(index)
			},
			"restart": func(*rapid.T) {
				ok(f.close())
				f = must.Get(quietFolder(dir))
			},
			"": func(t *rapid.T) {
				if span := f.log.extent(); span.last != last() || span.first > max(snapshot, 1) {
					t.Fatalf("the log holds %v, with entries up to %d and a snapshot at %d", span, last(), snapshot)
				}
				for _, entry := range readAll(f.log) {
					if entry.Term != terms[entry.Index] {
						t.Fatalf("entry %d has term %d, want %d", entry.Index, entry.Term, terms[entry.Index])
					}
				}
			},
		})
	})
}

func TestInterruptedFirstStartIsNotDamage(t *testing.T) {
	t.Parallel()
	for survived := int32(0); survived < 8; survived++ {
		var syncs atomic.Int32
		c := newCluster(t, 1, func(c *Config) {
			c.onSync = func(string) error {
				if syncs.Add(1) == survived+1 {
					return syscall.EIO
				}
				return nil
			}
		})
		s := c.servers[0]
		if s.open() == nil {
			<-s.Done()
			s.crash()
		}
		c.start(s)
		c.write(1)
	}
}
