package gotask

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"
)

var errTooLarge = fmt.Errorf("a record is larger than the limit of %d MiB", MaxRecordBytes>>20)

// Writer writes a stream of records.
type Writer struct{ to *bufio.Writer }

// NewWriter begins a stream.
func NewWriter(to io.Writer) *Writer {
	w := &Writer{bufio.NewWriterSize(to, bufferBytes)}
	_, _ = w.to.WriteString(magic) // Here and below, a bufio.Writer keeps its first error for the last call.
	return w
}

// Add writes one record.
func (w *Writer) Add(key, value []byte) error {
	if len(key)+len(value) > MaxRecordBytes {
		return errTooLarge
	}
	head := binary.AppendUvarint(binary.AppendUvarint(w.to.AvailableBuffer(), uint64(len(key))+1), uint64(len(value)))
	if len(head)+len(key)+len(value) <= w.to.Available() {
		_, err := w.to.Write(append(append(head, key...), value...))
		return err
	}
	_, _ = w.to.Write(head)
	_, _ = w.to.Write(key)
	_, err := w.to.Write(value)
	return err
}

// Close ends the stream, and so declares it whole. Combined is the number of records that went into combining.
func (w *Writer) Close(combined uint64) error {
	_, _ = w.to.Write(binary.AppendUvarint([]byte{0}, combined))
	return w.to.Flush()
}
