package fsm

import (
	"cmp"
	"iter"
	"math"
	"slices"

	"github.com/tidwall/btree"

	"github.com/jobtracker/jobtracker/api"
)

// A chunk that no job refers to stays a while: for the submission that is on its way,
// for the next run of the same script, and longer for a retry of an array's failed items.
const (
	chunkKeepUs = 10 * minuteUs
	retryKeepUs = 24 * 60 * minuteUs
)

type chunk struct {
	data        []byte
	references  uint32
	keepUntilUs int64
}

// chunkStore holds shipped content by its hash.
type chunkStore struct {
	byHash    btree.Map[string, chunk]
	bytes     int
	heldBytes int // of the chunks that jobs refer to
}

func (c *chunkStore) set(hash string, next chunk) {
	previous, _ := c.byHash.Set(hash, next)
	c.count(previous, -1)
	c.count(next, 1)
}

func (c *chunkStore) drop(hash string) {
	previous, _ := c.byHash.Delete(hash)
	c.count(previous, -1)
}

func (c *chunkStore) count(counted chunk, sign int) {
	c.bytes += sign * len(counted.data)
	if counted.references > 0 {
		c.heldBytes += sign * len(counted.data)
	}
}

func (c *chunkStore) put(command *api.PutChunk, nowUs int64) error {
	hash := string(command.GetHash())
	stored, known := c.byHash.Get(hash)
	if !known {
		if c.heldBytes+len(command.GetData()) > api.MaxStoredChunkBytes {
			return overLimit("live jobs ship %d MiB of files, which is the limit; wait for some to end, or name large files by URI",
				api.MaxStoredChunkBytes>>20)
		}
		stored.data = command.GetData()
		c.makeRoom(len(stored.data))
	}
	stored.keepUntilUs = max(stored.keepUntilUs, nowUs+chunkKeepUs)
	c.set(hash, stored)
	return nil
}

// makeRoom frees enough for a whole job's files at once, so that the scan is rare.
func (c *chunkStore) makeRoom(size int) {
	if c.bytes+size <= api.MaxStoredChunkBytes {
		return
	}
	for _, hash := range c.idle(math.MaxInt64) {
		if c.bytes+api.MaxShippedBytes <= api.MaxStoredChunkBytes {
			return
		}
		c.drop(hash)
	}
}

// idle returns the unreferenced chunks whose time is up by nowUs, the first to expire first.
func (c *chunkStore) idle(nowUs int64) (hashes []string) {
	until := map[string]int64{}
	c.byHash.Scan(func(hash string, stored chunk) bool {
		if stored.references == 0 && stored.keepUntilUs < nowUs {
			hashes, until[hash] = append(hashes, hash), stored.keepUntilUs
		}
		return true
	})
	slices.SortStableFunc(hashes, func(a, b string) int { return cmp.Compare(until[a], until[b]) })
	return hashes
}

func (c *chunkStore) checkPresent(spec *api.JobSpec) error {
	for blob := range blobs(spec) {
		var size uint64
		for _, hash := range blob.Chunks {
			stored, ok := c.byHash.Get(string(hash))
			if !ok {
				return api.Refuse(api.Refusal_CHUNK_MISSING, "the servers do not hold the job's files or items; submit it again with them")
			}
			size += uint64(len(stored.data))
		}
		if size != blob.Size {
			return invalid("a shipped file is said to have %d bytes, but its chunks hold %d", blob.Size, size)
		}
	}
	return nil
}

func (c *chunkStore) hold(spec *api.JobSpec) {
	c.each(spec, func(stored *chunk) { stored.references++ })
}

func (c *chunkStore) release(spec *api.JobSpec, keepUntilUs int64) {
	c.each(spec, func(stored *chunk) {
		stored.references--
		stored.keepUntilUs = max(stored.keepUntilUs, keepUntilUs)
	})
}

func (c *chunkStore) each(spec *api.JobSpec, change func(*chunk)) {
	for blob := range blobs(spec) {
		for _, hash := range blob.Chunks {
			stored, _ := c.byHash.Get(string(hash))
			change(&stored)
			c.set(string(hash), stored)
		}
	}
}

func blobs(spec *api.JobSpec) iter.Seq[*api.Blob] {
	return func(yield func(*api.Blob) bool) {
		for _, file := range spec.Files {
			if blob := file.GetBlob(); blob != nil && !yield(blob) {
				return
			}
		}
		if items := spec.GetArray().GetItems(); items != nil {
			yield(items)
		}
	}
}
