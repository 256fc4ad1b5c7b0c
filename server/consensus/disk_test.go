package consensus

import (
	"context"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/jobtracker/jobtracker/test/must"
)

// platter is what a power cut would leave of a folder: each file as of its last
// fsync, under the names of the folder's last fsync.
type platter struct {
	dir   string
	power *atomic.Bool
	delay time.Duration

	mu    sync.Mutex
	files []*sectors
	names map[string]*sectors
}

type sectors struct {
	handle  *os.File // keeps the inode from being reused
	content []byte
}

func (p *platter) find(path string) *sectors {
	handle, err := os.Open(path)
	if err != nil {
		return new(sectors) // It was removed meanwhile.
	}
	for _, file := range p.files {
		if os.SameFile(must.Get(file.handle.Stat()), must.Get(handle.Stat())) {
			_ = handle.Close()
			return file
		}
	}
	p.files = append(p.files, &sectors{handle: handle})
	return p.files[len(p.files)-1]
}

func (p *platter) sync(path string) (err error) {
	time.Sleep(p.delay)
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.power.Load() {
		return syscall.EIO
	}
	if path != p.dir {
		p.find(path).content, err = os.ReadFile(path)
		return err
	}
	p.names = map[string]*sectors{}
	for _, entry := range must.Get(os.ReadDir(path)) {
		p.names[entry.Name()] = p.find(filepath.Join(path, entry.Name()))
	}
	return nil
}

// reboot drops from the folder all that was not synced.
func (p *platter) reboot(t *testing.T) {
	must.OK(t, errors.Join(os.RemoveAll(p.dir), os.Mkdir(p.dir, 0o700)))
	for _, file := range p.files {
		must.OK(t, file.handle.Close())
	}
	p.files = nil
	for name, file := range p.names {
		path := filepath.Join(p.dir, name)
		must.OK(t, os.WriteFile(path, file.content, 0o600))
		p.names[name] = p.find(path)
		p.names[name].content = file.content
	}
}

func TestPowerCutLosesNothingAcknowledged(t *testing.T) {
	t.Parallel()
	var power atomic.Bool
	var platters []*platter
	c := newCluster(t, 3, smallSnapshots, func(config *Config) {
		p := &platter{dir: config.Dir, power: &power}
		platters, config.onSync = append(platters, p), p.sync
	})
	random := rand.New(rand.NewPCG(1, 2))
	power.Store(true)
	c.start(c.servers...)
	for range 12 {
		c.write(1)
		leader := c.leader()
		cut := time.AfterFunc(time.Duration(random.IntN(60))*time.Millisecond, func() { power.Store(false) })
		for power.Load() && c.propose(t.Context(), leader) == nil {
		}
		cut.Stop()
		power.Store(false)
		c.crash()

		// The fastest disk holds most, so it stays away: any majority must do.
		speeds := random.Perm(3)
		fastest := slices.MinFunc(platters, func(a, b *platter) int { return int(a.delay - b.delay) })
		away := c.servers[slices.Index(platters, fastest)]
		for i, p := range platters {
			p.reboot(t)
			p.delay = time.Duration(speeds[i]*speeds[i]) * 2 * time.Millisecond
		}
		power.Store(true)
		c.start(slices.DeleteFunc(slices.Clone(c.servers), func(s *server) bool { return s == away })...)
		c.converge()
		c.start(away)
	}
}

// valve makes a server's writes wait, or fail.
type valve struct {
	shut sync.RWMutex
	full atomic.Bool
}

func withValves(valves map[string]*valve) func(*Config) {
	return func(config *Config) {
		v := new(valve)
		valves[config.Address] = v
		config.onSync = func(string) error {
			v.shut.RLock()
			defer v.shut.RUnlock()
			if v.full.Load() {
				return syscall.ENOSPC
			}
			return nil
		}
	}
}

// The followers get an entry while the leader still writes it, but it is not acknowledged until then.
func TestLeaderWritesBesideItsFollowers(t *testing.T) {
	t.Parallel()
	valves := map[string]*valve{}
	c := newCluster(t, 3, noTimeouts, withValves(valves))
	c.start(c.servers...)
	c.write(1)
	leader, followers := c.roles()
	followers[1].crash()
	next := leader.raft.LastIndex() + 1
	v := valves[leader.config.Address]
	v.shut.Lock()
	done := make(chan error, 1)
	go func() { done <- c.propose(t.Context(), leader) }()
	eventually(t, "the follower has stored the entry", func() bool { return followers[0].raft.LastIndex() == next })
	for range 20 {
		must.OK(t, leader.Confirm(t.Context()))
	}
	early := leader.raft.CommitIndex() >= next
	v.shut.Unlock()
	if must.OK(t, <-done); early {
		t.Fatal("an entry was committed with one copy on disk")
	}
}

func TestLeaderWithAHungDiskIsReplaced(t *testing.T) {
	t.Parallel()
	valves := map[string]*valve{}
	c := startCluster(t, 3, withValves(valves), func(c *Config) { c.ElectionTimeout = 100 * time.Millisecond })
	hung, followers := c.roles()
	v := valves[hung.config.Address]
	v.shut.Lock()
	release := sync.OnceFunc(v.shut.Unlock)
	defer release()
	go func() { _ = hung.Propose(t.Context(), []byte("stuck")) }()
	eventually(t, "another server leads", func() bool {
		return slices.ContainsFunc(followers, func(s *server) bool { return s.duties() != nil })
	})
	release()
	eventually(t, "the old leader has stepped down", func() bool { return hung.duties() == nil })
	c.write(1)
	c.converge()
}

func TestFullDiskStopsOnlyThatServer(t *testing.T) {
	t.Parallel()
	valves := map[string]*valve{}
	c := startCluster(t, 3, withValves(valves))
	fill := func(s *server, provoke func()) {
		v := valves[s.config.Address]
		v.full.Store(true)
		provoke()
		if <-s.Done(); !errors.Is(s.Err(), syscall.ENOSPC) {
			t.Fatalf("the server stopped with %v", s.Err())
		}
		s.crash()
		v.full.Store(false)
		c.start(s)
		c.write(2)
		c.converge()
	}
	fill(c.leader(), func() { c.write(2) })
	_, followers := c.roles()
	fill(followers[0], func() { c.write(2) })
	// The library would panic when it cannot store a new term.
	leader, followers := c.roles()
	fill(followers[0], func() {
		_ = leader.Transfer(context.Background(), followers[0].config.Address)
		c.write(1)
	})
}

func isSnapshot(path string) bool {
	content, _ := os.ReadFile(path)
	return strings.HasPrefix(string(content), snapshotMagic)
}

// It would otherwise answer heartbeats, and be sent the snapshot again for ever.
func TestServerThatCannotStoreTheLeadersSnapshotStops(t *testing.T) {
	t.Parallel()
	var fullDir atomic.Pointer[string]
	c := startCluster(t, 3, smallSnapshots, func(config *Config) {
		config.onSync = func(path string) error {
			if dir := fullDir.Load(); dir != nil && *dir == filepath.Dir(path) && isSnapshot(path) {
				return syscall.ENOSPC
			}
			return nil
		}
	})
	_, followers := c.roles()
	behind := followers[0]
	log := behind.folder.log
	behind.crash()
	last := log.extent().last
	eventually(t, "the others have dropped the entries that it lacks", func() bool {
		c.write(1)
		return !slices.ContainsFunc(c.running(), func(s *server) bool { return s.folder.log.extent().first <= last+1 })
	})
	fullDir.Store(&behind.config.Dir)
	c.start(behind)
	eventually(t, "it stops", func() bool { return behind.Err() != nil })
	if err := behind.Err(); !errors.Is(err, syscall.ENOSPC) || !strings.Contains(err.Error(), snapshotSuffix) {
		t.Fatalf("the server stopped with %v", err)
	}
	behind.crash()
	fullDir.Store(nil)
	c.start(behind)
	c.write(1)
	c.converge()
}
