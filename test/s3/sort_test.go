//go:build s3

package s3

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"math/rand/v2"
	"testing"

	"github.com/jobtracker/jobtracker/internal/storage"
	"github.com/jobtracker/jobtracker/internal/storage/storagetest"
	"github.com/jobtracker/jobtracker/test/testbed"
)

const (
	sortRecords = 5_120_000 // Of 100 bytes.
	sortReduces = 2
)

// BenchmarkSort sorts 512 MB on a local disk and on the store, with no gate between, and compares the outputs.
func BenchmarkSort(b *testing.B) {
	cluster := testbed.ForTest(b, testbed.Options{Slots: 1, Env: []string{"AWS_ENDPOINT_URL=" + storeURL}})
	input, digests := sortInput(), map[string]bool{}
	for _, on := range []struct{ name, root string }{{"local", b.TempDir()}, {"s3", "s3://" + bucket + "/sort"}} {
		if err := storagetest.Store.Put(b.Context(), on.root+"/in", bytes.NewReader(input)); err != nil {
			b.Fatal(err)
		}
		b.Run(on.name, func(b *testing.B) {
			b.SetBytes(int64(len(input)))
			for b.Loop() {
				cluster.Run("streaming", "-input", on.root+"/in", "-output", on.root+"/out", "-numReduceTasks", fmt.Sprint(sortReduces)).OK(b)
				b.StopTimer()
				digests[takeOutput(b, on.root+"/out")] = true
				b.StartTimer()
			}
		})
	}
	if len(digests) != 1 {
		b.Fatal("the outputs differ")
	}
}

func sortInput() []byte {
	random := rand.NewChaCha8([32]byte{})
	text := make([]byte, 0, 100*sortRecords)
	var raw [49]byte
	for range sortRecords {
		_, _ = random.Read(raw[:])
		text = append(hex.AppendEncode(append(hex.AppendEncode(text, raw[:5]), '\t'), raw[5:]), '\n')
	}
	return text
}

// takeOutput removes an output, and returns its digest.
func takeOutput(b *testing.B, dir string) string {
	digest := sha256.New()
	for task := range uint32(sortReduces) {
		part, err := storagetest.Store.Open(b.Context(), dir+"/"+storage.PartName(task))
		if err == nil {
			_, err = io.Copy(digest, part)
			part.Close()
		}
		if err != nil {
			b.Fatal(err)
		}
	}
	if err := storagetest.Store.RemoveAll(b.Context(), dir); err != nil {
		b.Fatal(err)
	}
	return string(digest.Sum(nil))
}
