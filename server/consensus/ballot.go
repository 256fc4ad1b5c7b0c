package consensus

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/raft"
)

const (
	ballotFile = "ballot"
	// ballotBytes is one sector, which a disk writes whole: JSON, spaces, and a CRC-32C of both.
	// Writing it in place takes one fsync where bolt takes two, and works on a full disk.
	ballotBytes = 512

	// The library's keys.
	keyTerm     = "CurrentTerm"
	keyVoteTerm = "LastVoteTerm"
)

// ballot is who a server is, and what it has promised.
type ballot struct {
	ID       raft.ServerID `json:"id"`
	Cluster  string        `json:"cluster"`
	Term     uint64        `json:"term"`
	VoteTerm uint64        `json:"vote_term"`
	VoteFor  string        `json:"vote_for"`
}

func mintID() string { return strings.ToLower(rand.Text()[:16]) }

func (b ballot) encode() ([]byte, error) {
	text, err := json.Marshal(b)
	padding := ballotBytes - crc32.Size - len(text)
	if err != nil || padding < 0 {
		return nil, cmp.Or(err, fmt.Errorf("the address %q is too long", b.VoteFor))
	}
	text = append(text, bytes.Repeat([]byte{' '}, padding)...)
	return binary.BigEndian.AppendUint32(text, crc32.Checksum(text, checksumTable())), nil
}

func decodeBallot(sector []byte) (b ballot, err error) {
	const end = ballotBytes - crc32.Size
	if len(sector) != ballotBytes || binary.BigEndian.Uint32(sector[end:]) != crc32.Checksum(sector[:end], checksumTable()) {
		return b, errChecksum
	}
	return b, json.Unmarshal(sector[:end], &b)
}

// ballotStore keeps the ballot. It is the library's StableStore.
type ballotStore struct {
	disk     disk
	log      *logStore
	file     *os.File
	writing  sync.Mutex
	current  atomic.Pointer[ballot]
	voteTerm uint64 // held back until the candidate follows, so that a vote is one write
}

func createBallot(d disk) error {
	sector, err := ballot{ID: raft.ServerID(mintID())}.encode()
	if err != nil {
		return err
	}
	temp, err := d.createTemp()
	if err != nil {
		return err
	}
	if _, err := temp.Write(sector); err != nil {
		return errors.Join(err, temp.Close())
	}
	return d.publish(temp, ballotFile)
}

func openBallot(d disk, log *logStore) (*ballotStore, error) {
	sector, err := os.ReadFile(d.path(ballotFile))
	if err != nil {
		return nil, err
	}
	found, err := decodeBallot(sector)
	if err != nil {
		return nil, d.damaged(ballotFile, err)
	}
	s := &ballotStore{disk: d, log: log}
	s.current.Store(&found)
	s.file, err = os.OpenFile(d.path(ballotFile), os.O_WRONLY, 0)
	return s, err
}

func (s *ballotStore) get() ballot { return *s.current.Load() }

func (s *ballotStore) update(change func(*ballot)) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	next := s.get()
	if change(&next); next == s.get() {
		return nil
	}
	// A deposed leader must hold on disk whatever it goes on to vote or acknowledge with.
	if err := s.log.settle(); err != nil {
		return err
	}
	if err := s.write(next); err != nil {
		return s.log.fault.raise(s.disk.unwritable(ballotFile, err))
	}
	s.current.Store(&next)
	return nil
}

func (s *ballotStore) write(next ballot) error {
	sector, err := next.encode()
	if err != nil {
		return err
	}
	if _, err := s.file.WriteAt(sector, 0); err != nil {
		return err
	}
	return s.disk.syncFile(s.file)
}

func (s *ballotStore) SetUint64(key []byte, value uint64) error {
	if string(key) == keyVoteTerm {
		s.voteTerm = value
		return nil
	}
	return s.log.fault.avertPanic(s.update(func(b *ballot) { b.Term = value }))
}

func (s *ballotStore) GetUint64(key []byte) (uint64, error) {
	if string(key) == keyTerm {
		return s.get().Term, nil
	}
	return s.get().VoteTerm, nil
}

func (s *ballotStore) Set(_, candidate []byte) error {
	return s.update(func(b *ballot) { b.VoteTerm, b.VoteFor = s.voteTerm, string(candidate) })
}

func (s *ballotStore) Get([]byte) ([]byte, error) {
	if candidate := s.get().VoteFor; candidate != "" {
		return []byte(candidate), nil
	}
	return nil, nil
}
