package consensus

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"math"
	"slices"
	"time"

	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
	"go.etcd.io/bbolt"
)

const (
	logFileName = "log.db"
	// extentIndex is where the extent is stored, in the same transaction as the entries.
	extentIndex = math.MaxUint64
	// fsyncsPerCommit is bolt's: one for the pages, and one for the page that names them.
	fsyncsPerCommit = 2
	// dropBatch keeps one deletion from holding up appends.
	dropBatch = 500
)

var errChecksum = errors.New("wrong checksum")

// extent says which entries the log holds, so that a lost one is missed. Whatever lies outside it is rubbish.
type extent struct{ first, last uint64 }

func (e extent) holds(index uint64) bool { return index > 0 && e.first <= index && index <= e.last }

// logFile is bolt, with a checksum in the extensions of each entry.
type logFile struct {
	disk disk
	bolt *raftboltdb.BoltStore
}

func openLogFile(d disk, readOnly bool) (logFile, error) {
	bolt, err := raftboltdb.New(raftboltdb.Options{
		Path:                    d.path(logFileName),
		NoSync:                  d.noSync,
		MsgpackUseNewTimeFormat: true,
		BoltOptions: &bbolt.Options{
			Timeout:        time.Second,
			ReadOnly:       readOnly,
			NoSync:         d.noSync,
			NoGrowSync:     d.noSync,
			NoFreelistSync: true,
			NoStatistics:   true,
			FreelistType:   bbolt.FreelistMapType,
		},
	})
	return logFile{d, bolt}, err
}

func checksumOf(entry *raft.Log) []byte {
	head := binary.BigEndian.AppendUint64(make([]byte, 0, 17), entry.Index)
	head = append(binary.BigEndian.AppendUint64(head, entry.Term), byte(entry.Type))
	table := checksumTable()
	return binary.BigEndian.AppendUint32(nil, crc32.Update(crc32.Checksum(head, table), table, entry.Data))
}

// write stores the entries and the extent, all or nothing.
func (f logFile) write(span extent, entries []*raft.Log) error {
	bounds := binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, span.first), span.last)
	sealed := make([]*raft.Log, 0, len(entries)+1)
	for _, entry := range append(slices.Clip(entries), &raft.Log{Index: extentIndex, Data: bounds}) {
		sealed = append(sealed, &raft.Log{
			Index: entry.Index, Term: entry.Term, Type: entry.Type, Data: entry.Data, Extensions: checksumOf(entry),
		})
	}
	return f.committed(f.bolt.StoreLogs(sealed))
}

// dropSome frees the space of a batch of the entries before an index, and reports whether there were any.
func (f logFile) dropSome(before uint64) (bool, error) {
	first, err := f.bolt.FirstIndex()
	if err != nil || first >= before {
		return false, err
	}
	return true, f.committed(f.bolt.DeleteRange(first, min(first+dropBatch, before)-1))
}

func (f logFile) committed(err error) error {
	if err == nil && !f.disk.noSync {
		err = f.disk.synced(f.disk.path(logFileName), fsyncsPerCommit)
	}
	if err != nil {
		return f.disk.unwritable(logFileName, err)
	}
	return nil
}

func (f logFile) read(index uint64, entry *raft.Log) error {
	*entry = raft.Log{}
	err := surviveBadPages(func() error { return f.bolt.GetLog(index, entry) })
	if err == nil && (entry.Index != index || !slices.Equal(entry.Extensions, checksumOf(entry))) {
		err = errChecksum
	}
	if err != nil {
		return fmt.Errorf("entry %d: %w", index, err)
	}
	entry.Extensions = nil
	return nil
}

func (f logFile) readExtent() (extent, error) {
	var record raft.Log
	if err := f.read(extentIndex, &record); err != nil {
		return extent{}, errors.New("the record of its first and last entries is unreadable")
	}
	return extent{binary.BigEndian.Uint64(record.Data), binary.BigEndian.Uint64(record.Data[8:])}, nil
}
