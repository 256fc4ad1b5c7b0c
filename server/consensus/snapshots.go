package consensus

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/raft"
)

const snapshotSuffix = ".snapshot"

// snapshotStore keeps the newest snapshot. It is the library's SnapshotStore.
type snapshotStore struct {
	disk disk
	log  *logStore
	// offered is the last index of the latest snapshot that a leader sent.
	offered atomic.Uint64

	mu     sync.Mutex
	newest *raft.SnapshotMeta
}

// newestSnapshot returns the name of a folder's newest snapshot, if it has one.
func newestSnapshot(d disk) (name string, err error) {
	files, err := os.ReadDir(d.dir)
	var newest uint64
	for _, file := range files {
		digits, ok := strings.CutSuffix(file.Name(), snapshotSuffix)
		if index, err := strconv.ParseUint(digits, 10, 64); ok && err == nil && index > newest {
			newest, name = index, file.Name()
		}
	}
	return name, err
}

func openSnapshots(d disk, log *logStore) (*snapshotStore, error) {
	s := &snapshotStore{disk: d, log: log}
	name, err := newestSnapshot(d)
	if err != nil {
		return nil, err
	}
	meta := new(raft.SnapshotMeta)
	if name != "" {
		var body io.Closer
		if meta, body, err = s.Open(name); err != nil {
			return nil, err
		}
		_ = body.Close()
	}
	if first := log.extent().first; first > max(meta.Index, 1) {
		return nil, d.damaged("", fmt.Errorf("its log starts at entry %d, and the snapshot of those before is missing", first))
	}
	if name != "" {
		s.newest = meta
		if err := log.anchor(*meta); err != nil {
			return nil, err
		}
	}
	return s, s.sweep(name, snapshotSuffix, tempSuffix)
}

// sweep removes the files with any of the suffixes, but for one.
func (s *snapshotStore) sweep(keep string, suffixes ...string) error {
	files, err := os.ReadDir(s.disk.dir)
	for _, file := range files {
		for _, suffix := range suffixes {
			if file.Name() != keep && strings.HasSuffix(file.Name(), suffix) {
				err = errors.Join(err, os.Remove(s.disk.path(file.Name())))
			}
		}
	}
	return err
}

func (s *snapshotStore) List() ([]*raft.SnapshotMeta, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.newest == nil {
		return nil, nil
	}
	return []*raft.SnapshotMeta{s.newest}, nil
}

func (s *snapshotStore) Open(name string) (*raft.SnapshotMeta, io.ReadCloser, error) {
	file, err := os.Open(s.disk.path(name))
	if err != nil {
		return nil, nil, err
	}
	header, body, err := s.verify(file, name)
	if err != nil {
		return nil, nil, errors.Join(err, file.Close())
	}
	meta := header.meta(body.Size())
	return &meta, struct {
		io.Reader
		io.Closer
	}{bufio.NewReaderSize(body, 64<<10), file}, nil
}

func (s *snapshotStore) verify(file *os.File, name string) (snapshotHeader, *io.SectionReader, error) {
	header, body, err := readSnapshot(file)
	if err == nil && header.meta(0).ID != name {
		err = fmt.Errorf("it ends at entry %d", header.Index)
	}
	if err != nil {
		err = s.log.fault.raise(s.disk.damaged(name, err))
	}
	return header, body, err
}

// export writes the whole file of the newest snapshot.
func (s *snapshotStore) export(w io.Writer) error {
	s.mu.Lock()
	name := s.newest.ID
	file, err := os.Open(s.disk.path(name))
	s.mu.Unlock()
	if err != nil {
		return err
	}
	defer file.Close()
	if _, _, err := s.verify(file, name); err != nil {
		return err
	}
	_, err = io.Copy(w, file)
	return err
}

func (s *snapshotStore) Create(_ raft.SnapshotVersion, index, term uint64, members raft.Configuration,
	membersIndex uint64, _ raft.Transport) (raft.SnapshotSink, error) {
	header := snapshotHeader{Index: index, Term: term, MembersIndex: membersIndex}
	for _, server := range members.Servers {
		header.Members = append(header.Members, savedMember{server.Address, server.Suffrage == raft.Voter})
	}
	writer, err := newSnapshotWriter(s.disk, header)
	if err != nil {
		return nil, s.failed(header, err)
	}
	return &snapshotSink{writer, s, header}, nil
}

// failed stops a server that cannot store the leader's snapshot, since it could never catch up. Its own can wait.
func (s *snapshotStore) failed(header snapshotHeader, err error) error {
	if err == nil || header.Index != s.offered.Load() {
		return err
	}
	return s.log.fault.raise(s.disk.unwritable(header.meta(0).ID, err))
}

type snapshotSink struct {
	*snapshotWriter
	store  *snapshotStore
	header snapshotHeader
}

func (k *snapshotSink) ID() string { return k.header.meta(0).ID }

func (k *snapshotSink) Write(p []byte) (int, error) {
	n, err := k.snapshotWriter.Write(p)
	return n, k.store.failed(k.header, err)
}

func (k *snapshotSink) Cancel() error {
	k.discard()
	return nil
}

func (k *snapshotSink) Close() error {
	defer k.discard()
	s, meta := k.store, k.header.meta(k.size)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.newest != nil && s.newest.Index > meta.Index {
		return errors.New("a newer snapshot arrived meanwhile")
	}
	if err := k.publish(meta.ID); err != nil {
		return s.failed(k.header, err)
	}
	s.newest = &meta
	if err := s.log.anchor(meta); err != nil {
		return err
	}
	return s.sweep(meta.ID, snapshotSuffix)
}
