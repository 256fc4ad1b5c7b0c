package api

import (
	"bytes"
	"crypto/sha256"
)

// ChunkMatches reports whether a chunk of shipped content has the hash by which a Blob names it.
func ChunkMatches(chunk, hash []byte) bool {
	sum := sha256.Sum256(chunk)
	return bytes.Equal(sum[:], hash)
}
