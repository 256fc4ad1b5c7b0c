package mapred

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"os"
)

// binaryVariable names a build of the program for the trackers, if they are another kind of machine.
const binaryVariable = "JOBTRACKER_GO_BINARY"

// readBinary returns the program as the trackers need it.
func readBinary() ([]byte, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, fmt.Errorf("find the program's own binary: %w", err)
	}
	content, err := os.ReadFile(cmp.Or(os.Getenv(binaryVariable), self))
	if err != nil {
		return nil, fmt.Errorf("read the binary to ship: %w", err)
	}
	return strip(content), nil
}

// strip drops what follows the segments of a 64-bit little-endian ELF file: its debugging data, a third of the whole.
// Stack traces do not use it. Any other file is returned as it is. (Package debug/elf would add to every program's size.)
func strip(file []byte) []byte {
	const (
		headerBytes, segmentBytes                    = 64, 56
		segmentsAt, segmentCountAt                   = 0x20, 0x38
		sectionsAt, sectionCountAt                   = 0x28, 0x3C
		offsetInSegment, fileSizeInSegment, wordSize = 0x08, 0x20, 8
	)
	le, size := binary.LittleEndian, uint64(len(file))
	if size < headerBytes || !bytes.HasPrefix(file, []byte("\x7fELF\x02\x01")) {
		return file
	}
	table := min(le.Uint64(file[segmentsAt:]), size)
	end := table + segmentBytes*uint64(le.Uint16(file[segmentCountAt:]))
	if end > size || end < headerBytes {
		return file
	}
	for segments := file[table:end]; len(segments) > 0; segments = segments[segmentBytes:] {
		end = max(end, le.Uint64(segments[offsetInSegment:])+le.Uint64(segments[fileSizeInSegment:]))
	}
	clear(file[sectionsAt : sectionsAt+wordSize])
	clear(file[sectionCountAt:headerBytes])
	return file[:min(end, size)]
}
