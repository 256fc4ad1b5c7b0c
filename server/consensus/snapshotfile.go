package consensus

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash"
	"hash/crc32"
	"io"
	"os"

	"github.com/hashicorp/raft"
)

// A snapshot file, which is also a backup, is:
//
//	snapshotMagic | a frame with the snapshotHeader | the Machine's bytes | CRC-32C of all before
const snapshotMagic = "jobtracker snapshot 1\n"

// syncEvery keeps a large snapshot from piling up dirty pages, which the log's next fsync would wait for.
const syncEvery = 4 << 20

type snapshotHeader struct {
	Index        uint64        `json:"index"`
	Term         uint64        `json:"term"`
	Members      []savedMember `json:"members"`
	MembersIndex uint64        `json:"members_index"`
}

type savedMember struct {
	Route raft.ServerAddress `json:"route"`
	Voter bool               `json:"voter"`
}

func (h snapshotHeader) meta(size int64) raft.SnapshotMeta {
	meta := raft.SnapshotMeta{
		Version: raft.SnapshotVersionMax, ID: fmt.Sprint(h.Index, snapshotSuffix),
		Index: h.Index, Term: h.Term, ConfigurationIndex: h.MembersIndex, Size: size,
	}
	for _, saved := range h.Members {
		meta.Configuration.Servers = append(meta.Configuration.Servers, memberAt(saved.Route, saved.Voter).server())
	}
	return meta
}

// snapshotWriter fills a temporary file.
type snapshotWriter struct {
	disk     disk
	file     *os.File
	buffer   *bufio.Writer
	sum      hash.Hash32
	size     int64 // of the Machine's bytes
	unsynced int
}

func newSnapshotWriter(d disk, header snapshotHeader) (*snapshotWriter, error) {
	file, err := d.createTemp()
	if err != nil {
		return nil, err
	}
	w := &snapshotWriter{disk: d, file: file, sum: crc32.New(checksumTable())}
	w.buffer = bufio.NewWriterSize(io.MultiWriter(file, w.sum), 64<<10)
	_, _ = w.buffer.WriteString(snapshotMagic) // The buffer repeats any error at Flush.
	_ = writeFrame(w.buffer, header)
	return w, nil
}

func (w *snapshotWriter) Write(p []byte) (int, error) {
	n, err := w.buffer.Write(p)
	w.size += int64(n)
	if w.unsynced += n; err == nil && w.unsynced >= syncEvery {
		w.unsynced = 0
		err = w.disk.syncFile(w.file)
	}
	return n, err
}

func (w *snapshotWriter) publish(name string) error {
	if err := w.buffer.Flush(); err != nil {
		return err
	}
	if _, err := w.file.Write(w.sum.Sum(nil)); err != nil {
		return err
	}
	return w.disk.publish(w.file, name)
}

// discard does nothing to a file that was published.
func (w *snapshotWriter) discard() {
	_ = w.file.Close()
	_ = os.Remove(w.file.Name())
}

// readSnapshot verifies a whole file, and returns its header and the Machine's bytes.
func readSnapshot(file *os.File) (header snapshotHeader, body *io.SectionReader, err error) {
	info, err := file.Stat()
	if err != nil {
		return header, nil, err
	}
	end := max(info.Size()-crc32.Size, 0)
	content := io.NewSectionReader(file, 0, end)
	magic := make([]byte, len(snapshotMagic))
	if _, err := io.ReadFull(content, magic); err != nil || !bytes.Equal(magic, []byte(snapshotMagic)) {
		return header, nil, errors.New("it does not start as a snapshot of this version does")
	}
	sum := crc32.New(checksumTable())
	if _, err := io.Copy(sum, io.NewSectionReader(file, 0, end)); err != nil {
		return header, nil, err
	}
	var stored [crc32.Size]byte
	if _, err := file.ReadAt(stored[:], end); err != nil || binary.BigEndian.Uint32(stored[:]) != sum.Sum32() {
		return header, nil, fmt.Errorf("%w: it was changed or cut short", errChecksum)
	}
	if err := readFrame(content, &header); err != nil {
		return header, nil, err
	}
	start, err := content.Seek(0, io.SeekCurrent)
	return header, io.NewSectionReader(file, start, end-start), err
}
