package consensus

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
)

// A frame is JSON after its length in four bytes, so that a reader takes nothing of what follows.
const maxFrameBytes = 1 << 20

type framed interface {
	greeting | status | snapshotHeader | struct{}
}

func writeFrame[T framed](w io.Writer, value T) error {
	text, err := json.Marshal(value)
	if err != nil {
		return err
	}
	_, err = w.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(text))), text...))
	return err
}

func readFrame[T framed](r io.Reader, value *T) error {
	var head [4]byte
	if _, err := io.ReadFull(r, head[:]); err != nil {
		return err
	}
	size := binary.BigEndian.Uint32(head[:])
	if size > maxFrameBytes {
		return fmt.Errorf("a frame of %d bytes is too long", size)
	}
	text := make([]byte, size)
	if _, err := io.ReadFull(r, text); err != nil {
		return err
	}
	return json.Unmarshal(text, value)
}
