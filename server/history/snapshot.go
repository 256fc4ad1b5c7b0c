package history

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash"
	"hash/crc32"
	"io"
	"sync"

	"go.etcd.io/bbolt"
)

// A snapshot is a stored format. Numbers are big-endian; table has the records.
//
//	"jthist" | version (2) | jobs ended (8) | jobs retired (8)
//	table (1) | key length (1) | value length (4) | key | value      for each record
//	0 (6) | CRC-32C of all before it (4)
const (
	snapshotMagic     = "jthist"
	snapshotVersion   = 1
	recordHeaderBytes = 6
	sliceBytes        = 1 << 20 // read or written in one transaction
)

var errRestored = errors.New("the job history was replaced while its snapshot was being written")

func newChecksum() hash.Hash32 { return crc32.New(crc32.MakeTable(crc32.Castagnoli)) }

// Snapshot is the store as it was at one moment. Release it when done.
type Snapshot struct {
	store          *Store
	batch          uint64
	ended, retired uint64
	restores       int
	release        sync.Once
}

// Snapshot returns at once.
func (s *Store) Snapshot() *Snapshot {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.snapshots++
	s.soon.Raise()
	s.now.Raise()
	return &Snapshot{store: s, batch: s.seal(), ended: s.ended, retired: s.retired, restores: s.restores}
}

// Release lets retired jobs be deleted again. It may be called more than once.
func (p *Snapshot) Release() {
	p.release.Do(func() {
		p.store.mu.Lock()
		defer p.store.mu.Unlock()
		p.store.snapshots--
		p.store.soon.Raise()
	})
}

// WriteTo writes exactly what was appended before the snapshot. However slow w is, it holds up nothing.
// It fails if the store cannot write its file, or is restored or closed meanwhile.
func (p *Snapshot) WriteTo(w io.Writer) (written int64, err error) {
	if err := p.awaitStored(); err != nil {
		return 0, err
	}
	checksum := newChecksum()
	write := func(data []byte) error {
		n, err := io.MultiWriter(w, checksum).Write(data)
		written += int64(n)
		return err
	}
	slice := append(binary.BigEndian.AppendUint16([]byte(snapshotMagic), snapshotVersion), pack(p.ended, p.retired)...)
	for _, t := range tables {
		for from := pack(0); from != nil; slice = slice[:0] {
			if slice, from, err = p.appendRecords(slice, t, from); err != nil {
				return written, err
			}
			if err := write(slice); err != nil {
				return written, err
			}
		}
	}
	if err := write(make([]byte, recordHeaderBytes)); err != nil {
		return written, err
	}
	err = write(checksum.Sum(nil))
	return written, err
}

func (p *Snapshot) awaitStored() error {
	s := p.store
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.queue[0].number <= p.batch {
		if s.err != nil {
			return s.err
		}
		s.stored.Wait()
	}
	return nil
}

// appendRecords appends a table's records from that key on until slice is full, and returns the next key, if any.
func (p *Snapshot) appendRecords(slice []byte, t table, from []byte) (_, next []byte, err error) {
	s := p.store
	s.fileMu.RLock()
	defer s.fileMu.RUnlock()
	if s.restores != p.restores {
		return nil, nil, errRestored
	}
	err = s.view(func(tx *bbolt.Tx) error {
		cursor := t.in(tx).Cursor()
		for key, value := cursor.Seek(from); key != nil; key, value = cursor.Next() {
			if len(slice) >= sliceBytes {
				next = bytes.Clone(key)
				break
			}
			if number(value, 0) <= p.batch {
				slice = binary.BigEndian.AppendUint32(append(slice, byte(t), byte(len(key))), uint32(len(value)-numberBytes))
				slice = append(append(slice, key...), value[numberBytes:]...)
			}
		}
		return nil
	})
	releasePages(s.db)
	return slice, next, err
}
