package history

import (
	"encoding/binary"

	"go.etcd.io/bbolt"
)

// table names a bucket. Snapshots carry these records, so they are a stored format.
// Numbers are 8 bytes, big-endian. In the file, each value follows its batch's number.
//
//	chunks  job seq | index of first event  ->  see chunk
//	jobs    job seq                         ->  ordinal | api.JobStatus, as it is listed
//	ends    ordinal                         ->  job seq | ended_us | bytes | bytes of all jobs so far
//
// A job's ordinal is its place, from 1, in the order of ends since the cluster began.
// Its bytes are those of its events before compression, which are the same on every server.
type table byte

const (
	chunks table = 'c'
	jobs   table = 'j'
	ends   table = 'e'
)

var tables = []table{chunks, jobs, ends}

const numberBytes = 8

func (t table) in(tx *bbolt.Tx) *bbolt.Bucket {
	bucket := tx.Bucket([]byte{byte(t)})
	bucket.FillPercent = 0.95 // Keys mostly rise.
	return bucket
}

// fits reports whether a record has the sizes that readers count on.
func (t table) fits(keyBytes, valueBytes int) bool {
	switch t {
	case chunks:
		return keyBytes == 2*numberBytes && valueBytes > chunkHeaderBytes
	case jobs:
		return keyBytes == numberBytes && valueBytes >= numberBytes
	case ends:
		return keyBytes == numberBytes && valueBytes == 4*numberBytes
	}
	return false
}

func pack(numbers ...uint64) []byte {
	packed := make([]byte, 0, len(numbers)*numberBytes)
	for _, n := range numbers {
		packed = binary.BigEndian.AppendUint64(packed, n)
	}
	return packed
}

// number returns the ith of the numbers at the start of packed.
func number(packed []byte, i int) uint64 { return binary.BigEndian.Uint64(packed[i*numberBytes:]) }

// jobRecord is a value of jobs, with its batch's number.
type jobRecord []byte

func (r jobRecord) ordinal() uint64 { return number(r, 1) }
func (r jobRecord) status() []byte  { return r[2*numberBytes:] }

// endRecord is a value of ends, with its batch's number.
type endRecord []byte

func (r endRecord) job() uint64        { return number(r, 1) }
func (r endRecord) endedUs() int64     { return int64(number(r, 2)) }
func (r endRecord) bytes() uint64      { return number(r, 3) }
func (r endRecord) bytesSoFar() uint64 { return number(r, 4) }

// seekAtOrBefore moves the cursor to the last key that is not after key.
func seekAtOrBefore(cursor *bbolt.Cursor, key []byte) (found, value []byte) {
	found, value = cursor.Seek(key)
	switch {
	case found == nil:
		return cursor.Last()
	case string(found) != string(key):
		return cursor.Prev()
	}
	return found, value
}
