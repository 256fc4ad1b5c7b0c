package shuffle

import (
	"encoding/binary"
	"io"
	"math"
	"os"
	"runtime/debug"

	"golang.org/x/sys/unix"
)

// cursorBytes is a cursor's buffer: a whole block, and the header of the next.
const cursorBytes = blockBytes + cacheLine

// cursor reads one segment. It trusts no byte before its block's checksum has passed.
type cursor struct {
	key, value []byte
	repeats    int64
	sortKey    []byte // set by the merge
	records    []byte // the rest of the current block

	segment        // data is what has been read ahead; offset and length are the rest
	buffer  []byte // for a segment in a file
	mapped  []byte // the current block, if it is larger than buffer
}

// parse takes the next record from the current block.
func (c *cursor) parse() bool {
	p := c.records
	if len(p) < 2 {
		return false
	}
	keyBytes, valueBytes, repeats := uint64(p[0]), uint64(p[1]), uint64(1)
	if keyBytes&0x81|valueBytes&0x80 == 0 {
		p = p[2:]
	} else {
		keyBytes, p = uvarint(p)
		valueBytes, p = uvarint(p)
		if keyBytes&1 == 1 {
			repeats, p = uvarint(p)
		}
		if max(keyBytes, valueBytes, repeats-1) >= math.MaxUint32 {
			return false
		}
	}
	keyBytes /= 2
	end := keyBytes + valueBytes
	if end > uint64(len(p)) {
		return false
	}
	c.key, c.value, c.records, c.repeats = p[:keyBytes], p[keyBytes:end], p[end:], int64(repeats)
	return true
}

// uvarint gives the largest number for a malformed one.
func uvarint(p []byte) (uint64, []byte) {
	value, n := binary.Uvarint(p)
	if n <= 0 {
		return math.MaxUint64, nil
	}
	return value, p[n:]
}

// nextBlock returns the size of the block that it has loaded, or io.EOF.
func (c *cursor) nextBlock() (int64, error) {
	c.unmap()
	if len(c.data) == 0 && c.length == 0 {
		return 0, io.EOF
	}
	if err := c.readAhead(blockHeaderBytes); err != nil {
		return 0, err
	}
	length, sum := int(binary.LittleEndian.Uint32(c.data)), binary.LittleEndian.Uint32(c.data[4:])
	c.data = c.data[blockHeaderBytes:]
	if length == 0 || int64(length) > int64(len(c.data))+c.length {
		return 0, errCorrupt
	}
	if length > max(len(c.data), blockBytes) {
		return int64(blockHeaderBytes + length), c.mapBlock(length, sum)
	}
	if err := c.readAhead(length); err != nil {
		return 0, err
	}
	c.records, c.data = c.data[:length], c.data[length:]
	if checksum(0, c.records) != sum {
		return 0, errCorrupt
	}
	return int64(blockHeaderBytes + length), nil
}

// readAhead makes data at least n bytes long.
func (c *cursor) readAhead(n int) error {
	if len(c.data) >= n {
		return nil
	}
	if int64(n-len(c.data)) > c.length {
		return errCorrupt
	}
	kept := copy(c.buffer, c.data)
	more := min(int64(len(c.buffer)-kept), c.length)
	c.data = c.buffer[:kept+int(more)]
	err := readFile(c.path, c.data[kept:], c.offset)
	c.offset, c.length = c.offset+more, c.length-more
	return err
}

// mapBlock leaves a large record in the page cache, so that a merge of many takes no memory for them.
func (c *cursor) mapBlock(length int, sum uint32) error {
	start := c.offset - int64(len(c.data))
	c.offset, c.length, c.data = start+int64(length), c.length+int64(len(c.data)-length), nil
	skip := int(start % int64(os.Getpagesize()))
	return withFile(c.path, func(fd int) (err error) {
		if c.mapped, err = unix.Mmap(fd, start-int64(skip), skip+length, unix.PROT_READ, unix.MAP_SHARED); err != nil {
			return err
		}
		c.records = c.mapped[skip:]
		return verifyMapped(c.mapped, skip, sum)
	})
}

// verifyMapped lets go of pages as it passes them. Touching one that the file has lost is a fault, not an error.
func verifyMapped(mapped []byte, skip int, want uint32) (err error) {
	const step = 256 << 10
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if recover() != nil {
			err = errCorrupt
		}
	}()
	var sum uint32
	for at := 0; at < len(mapped); at += step {
		pages := mapped[at:min(at+step, len(mapped))]
		sum, skip = checksum(sum, pages[skip:]), 0
		if at > 0 {
			_ = unix.Madvise(pages, unix.MADV_DONTNEED)
		}
	}
	if sum != want {
		return errCorrupt
	}
	return nil
}

func (c *cursor) unmap() {
	if c.mapped != nil {
		_ = unix.Munmap(c.mapped)
		c.mapped, c.key, c.value, c.records = nil, nil, nil, nil
	}
}
