package consensus

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/fnv"
	"io"
	"os"
)

// The layout of a bolt file, version 2.
const (
	pageHeaderBytes   = 16
	elementBytes      = 16
	bucketHeaderBytes = 16
	branchPage        = 1
	leafPage          = 2
	metaPage          = 4
	bucketElement     = 1
)

type boltMeta struct {
	Magic, Version, PageSize, Flags       uint32
	Root, Sequence, Freelist, Pages, TxID uint64
	Checksum                              uint64
}

var native = binary.NativeEndian

// checkBolt verifies the structure of a bolt file before bolt sees it. Bolt meets
// a bad page with a panic in a goroutine of its own, its Check included. It meets a
// bad meta page by using the older one, and so forgets an acknowledged entry.
func checkBolt(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	meta, err := readBoltMeta(file, 0)
	if err != nil {
		return err
	}
	if other, err := readBoltMeta(file, int64(meta.PageSize)); err != nil {
		return err
	} else if other.TxID > meta.TxID {
		meta = other
	}
	walk := treeWalk{file: file, meta: meta, seen: map[uint64]bool{0: true, 1: true}}
	return walk.page(meta.Root, nil, nil)
}

func readBoltMeta(file io.ReaderAt, offset int64) (meta boltMeta, err error) {
	page := make([]byte, pageHeaderBytes+binary.Size(meta))
	if _, err := file.ReadAt(page, offset); err != nil {
		return meta, fmt.Errorf("meta page: %w", err)
	}
	raw := page[pageHeaderBytes:]
	sum := fnv.New64a()
	sum.Write(raw[:len(raw)-8])
	if _, err := binary.Decode(raw, native, &meta); err != nil || sum.Sum64() != meta.Checksum {
		return meta, fmt.Errorf("meta page: %w", errChecksum)
	}
	if native.Uint64(page) != uint64(offset)/uint64(meta.PageSize) || native.Uint16(page[8:]) != metaPage {
		return meta, errors.New("meta page: bad header")
	}
	return meta, nil
}

type treeWalk struct {
	file io.ReaderAt
	meta boltMeta
	seen map[uint64]bool
}

// page checks a subtree, whose keys must lie in [low, high). A nil high has no bound.
func (w treeWalk) page(id uint64, low, high []byte) error {
	size := uint64(w.meta.PageSize)
	var header [pageHeaderBytes]byte
	if _, err := w.file.ReadAt(header[:], int64(id*size)); err != nil || native.Uint64(header[:]) != id {
		return fmt.Errorf("page %d is not where it should be", id)
	}
	pages := 1 + uint64(native.Uint32(header[12:]))
	for p := id; p < id+pages; p++ {
		if w.seen[p] || p >= w.meta.Pages {
			return fmt.Errorf("page %d overlaps another", id)
		}
		w.seen[p] = true
	}
	content := make([]byte, pages*size)
	if _, err := w.file.ReadAt(content, int64(id*size)); err != nil {
		return fmt.Errorf("page %d: %w", id, err)
	}
	return w.elements(content, low, high)
}

func (w treeWalk) elements(page, low, high []byte) error {
	if len(page) < pageHeaderBytes {
		return errBadElement
	}
	kind, count := native.Uint16(page[8:]), int(native.Uint16(page[10:]))
	if kind != leafPage && (kind != branchPage || count == 0) {
		return errBadElement
	}
	// From the last, so that each key bounds the one before.
	for i := count - 1; i >= 0; i-- {
		e, ok := parseElement(page[min(pageHeaderBytes+i*elementBytes, len(page)):], kind)
		if !ok || bytes.Compare(e.key, low) < 0 || high != nil && bytes.Compare(e.key, high) >= 0 {
			return errBadElement
		}
		var err error
		switch {
		case kind == branchPage:
			err = w.page(e.child, e.key, high)
		case e.child != 0:
			err = w.page(e.child, nil, nil)
		case e.inline != nil:
			err = w.elements(e.inline, nil, nil)
		}
		if err != nil {
			return err
		}
		high = e.key
	}
	return nil
}

var errBadElement = errors.New("a page's contents are out of bounds or out of order")

type element struct {
	key    []byte
	child  uint64 // of a branch, or the root of a bucket
	inline []byte // the page of a small bucket
}

// parseElement takes the bytes from an element to the end of its page.
func parseElement(rest []byte, kind uint16) (e element, ok bool) {
	if len(rest) < elementBytes {
		return e, false
	}
	field := func(i int) int { return int(native.Uint32(rest[4*i:])) }
	flags, start, keyBytes, valueBytes := field(0), field(1), field(2), field(3)
	if kind == branchPage {
		flags, start, keyBytes, valueBytes, e.child = 0, field(0), field(1), 0, native.Uint64(rest[8:])
	}
	if start+keyBytes+valueBytes > len(rest) || flags > bucketElement || flags == bucketElement && valueBytes < bucketHeaderBytes {
		return e, false
	}
	e.key = rest[start:][:keyBytes]
	if value := rest[start+keyBytes:][:valueBytes]; flags == bucketElement {
		e.child, e.inline = native.Uint64(value), value[bucketHeaderBytes:]
	}
	return e, true
}
