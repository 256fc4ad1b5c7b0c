package shuffle

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
)

// A segment is sorted records, in blocks that each stand alone:
//
//	block   u32 length | u32 CRC-32C of the records | records
//	record  uvarint 2*len(key)+r | uvarint len(value) | uvarint repeats, if r is 1 | key | value
//
// A block holds at most blockBytes of records, or else just one.
const (
	blockBytes       = 64 << 10
	blockHeaderBytes = 8
	maxRecordHeader  = 3 * binary.MaxVarintLen64

	// MaxRecordBytes bounds a key and its value together.
	MaxRecordBytes = 1 << 30

	writeBufferBytes = 256 << 10
)

var errCorrupt = errors.New("its data is damaged")

func checksum(sum uint32, p []byte) uint32 {
	return crc32.Update(sum, crc32.MakeTable(crc32.Castagnoli), p)
}

// segment says where a segment lies: in data, or else in a file.
type segment struct {
	data           []byte
	path           string
	offset, length int64
	origin         int // its map's place among a reduce's inputs, or ownData
}

// bufferBytes is how much a cursor needs to read it.
func (s segment) bufferBytes() int64 {
	if s.data != nil {
		return 0
	}
	return min(s.length, cursorBytes)
}

// ownData is the origin of a segment that the attempt wrote itself.
const ownData = -1

// segmentWriter writes segments end to end. Its first error sticks.
type segmentWriter struct {
	file    io.WriterAt
	flushed int64 // the offset of buffer
	buffer  []byte
	block   int // where the open block starts in buffer
	limit   int // where it must end; 0 if none is open
	err     error
}

func newSegmentWriter(file io.WriterAt, offset int64, memory *region) *segmentWriter {
	return &segmentWriter{file: file, flushed: offset, buffer: memory.take(writeBufferBytes)[:0]}
}

func (w *segmentWriter) add(key, value []byte, repeats uint64) {
	size := maxRecordHeader + len(key) + len(value)
	if len(w.buffer)+size > w.limit {
		w.closeBlock()
		if size > blockBytes {
			w.addLarge(key, value, repeats)
			return
		}
		w.openBlock()
	}
	w.buffer = append(append(appendRecordHeader(w.buffer, key, value, repeats), key...), value...)
}

func appendRecordHeader(dst, key, value []byte, repeats uint64) []byte {
	if repeats == 1 {
		return binary.AppendUvarint(binary.AppendUvarint(dst, uint64(2*len(key))), uint64(len(value)))
	}
	dst = binary.AppendUvarint(binary.AppendUvarint(dst, uint64(2*len(key)+1)), uint64(len(value)))
	return binary.AppendUvarint(dst, repeats)
}

// addLarge writes a block of one record from where it lies.
func (w *segmentWriter) addLarge(key, value []byte, repeats uint64) {
	head := appendRecordHeader(make([]byte, blockHeaderBytes, blockHeaderBytes+maxRecordHeader), key, value, repeats)
	record := head[blockHeaderBytes:]
	putBlockHeader(head, len(record)+len(key)+len(value), checksum(checksum(checksum(0, record), key), value))
	w.write(head)
	w.write(key)
	w.write(value)
}

func putBlockHeader(dst []byte, length int, sum uint32) {
	binary.LittleEndian.PutUint32(dst, uint32(length))
	binary.LittleEndian.PutUint32(dst[4:], sum)
}

func (w *segmentWriter) openBlock() {
	if len(w.buffer)+blockHeaderBytes+blockBytes > cap(w.buffer) {
		w.drain()
	}
	w.block = len(w.buffer)
	w.buffer = w.buffer[:w.block+blockHeaderBytes]
	w.limit = len(w.buffer) + blockBytes
}

func (w *segmentWriter) closeBlock() {
	if w.limit > 0 {
		records := w.buffer[w.block+blockHeaderBytes:]
		putBlockHeader(w.buffer[w.block:], len(records), checksum(0, records))
		w.limit = 0
	}
}

// end ends the current segment, and returns the offset at which the next begins.
func (w *segmentWriter) end() int64 {
	w.closeBlock()
	return w.flushed + int64(len(w.buffer))
}

// write adds bytes between blocks.
func (w *segmentWriter) write(p []byte) {
	if len(w.buffer)+len(p) <= cap(w.buffer) {
		w.buffer = append(w.buffer, p...)
		return
	}
	w.drain()
	w.writeThrough(p)
}

func (w *segmentWriter) flush() error {
	w.closeBlock()
	w.drain()
	return w.err
}

func (w *segmentWriter) drain() {
	w.writeThrough(w.buffer)
	w.buffer = w.buffer[:0]
}

func (w *segmentWriter) writeThrough(p []byte) {
	if w.err == nil && len(p) > 0 {
		_, w.err = w.file.WriteAt(p, w.flushed)
	}
	w.flushed += int64(len(p))
}
