package history

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"

	"go.etcd.io/bbolt"

	"github.com/jobtracker/jobtracker/api"
)

const restoreSuffix = ".restoring"

var errDamaged = errors.New("it is damaged")

// Restore replaces everything with what a snapshot wrote. It may read r to its end. On an error nothing changes.
func (s *Store) Restore(r io.Reader) error {
	path := s.path + restoreSuffix
	db, err := createFile(path)
	if err != nil {
		return err
	}
	ended, retired, err := load(db, r)
	if err == nil {
		err = os.Rename(path, s.path)
	}
	if err != nil {
		return errors.Join(fmt.Errorf("restore the job history from a snapshot: %w", err), db.Close(), removeFile(path))
	}

	s.fileMu.Lock()
	defer s.fileMu.Unlock()
	s.mu.Lock()
	defer s.mu.Unlock()
	if errors.Is(s.err, ErrClosed) {
		return errors.Join(ErrClosed, db.Close(), removeFile(s.path))
	}
	db, s.db = s.db, db
	s.queue = []*batch{newBatch(s.seal() + 1)}
	s.ended, s.retired, s.err = ended, retired, nil
	s.restores++
	s.stored.Broadcast()
	s.soon.Raise()
	if err := db.Close(); err != nil {
		s.logger.Warn("cannot close the replaced job history", "error", err)
	}
	return nil
}

func load(db *bbolt.DB, r io.Reader) (ended, retired uint64, err error) {
	checksum := newChecksum()
	r = io.TeeReader(bufio.NewReaderSize(r, 64<<10), checksum)
	header, err := readBytes(r, 0, len(snapshotMagic)+2+2*numberBytes)
	if err != nil {
		return 0, 0, err
	}
	if string(header[:len(snapshotMagic)]) != snapshotMagic {
		return 0, 0, errDamaged
	}
	header = header[len(snapshotMagic):]
	if version := binary.BigEndian.Uint16(header); version != snapshotVersion {
		return 0, 0, fmt.Errorf("its format is version %d, and this jobtracker reads version %d; run a newer one", version, snapshotVersion)
	}
	for done := false; !done; {
		err := db.Update(func(tx *bbolt.Tx) (err error) {
			done, err = loadRecords(tx, r)
			return err
		})
		if err != nil {
			return 0, 0, err
		}
		releasePages(db)
	}
	want := checksum.Sum32()
	trailer, err := readBytes(r, 0, checksum.Size())
	if err == nil && binary.BigEndian.Uint32(trailer) != want {
		err = errDamaged
	}
	return number(header[2:], 0), number(header[2:], 1), err
}

// loadRecords loads one transaction's worth, as batch 0, and reports whether they were the last.
func loadRecords(tx *bbolt.Tx, r io.Reader) (done bool, err error) {
	for loaded := 0; loaded < sliceBytes; {
		header, err := readBytes(r, 0, recordHeaderBytes)
		if err != nil {
			return false, err
		}
		t, keyBytes, valueBytes := table(header[0]), int(header[1]), int(binary.BigEndian.Uint32(header[2:]))
		if t == 0 {
			return true, nil
		}
		if !t.fits(keyBytes, valueBytes) || valueBytes > api.MaxMessageBytes {
			return false, errDamaged
		}
		key, err := readBytes(r, 0, keyBytes)
		if err != nil {
			return false, err
		}
		value, err := readBytes(r, numberBytes, valueBytes)
		if err != nil {
			return false, err
		}
		if err := t.in(tx).Put(key, value); err != nil {
			return false, err
		}
		loaded += keyBytes + valueBytes
	}
	return false, nil
}

// readBytes returns that many zeros followed by count bytes of r.
func readBytes(r io.Reader, zeros, count int) ([]byte, error) {
	data := make([]byte, zeros+count)
	_, err := io.ReadFull(r, data[zeros:])
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = errors.New("it is cut short")
	}
	return data, err
}
