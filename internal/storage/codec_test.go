package storage_test

import (
	"io"
	"os"
	"strings"
	"testing"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/internal/storage/storagetest"
)

var suffixes = map[api.Codec]string{api.Codec_DEFLATE: ".deflate", api.Codec_GZIP: ".gz", api.Codec_BZIP2: ".bz2", api.Codec_ZSTD: ".zst"}

// compress returns the part file that a task with that output codec writes.
func compress(t *testing.T, codec api.Codec, text string) string {
	p := newPlace(t)
	stage, err := p.StartJob().Output().Stage(t.Context(), api.AttemptKey{}, "")
	p.Must(err)
	part, err := stage.Create("a", codec)
	p.Must(err)
	_, err = io.WriteString(part, text)
	p.Must(err)
	_, err = stage.Finish()
	p.Must(err)
	stored, err := os.ReadFile(stage.Dir() + "/a" + suffixes[codec])
	p.Must(err)
	return string(stored)
}

func readStored(p storagetest.Place, name, stored string) (string, error) {
	p.Must(os.WriteFile(p.URI(name), []byte(stored), 0o600))
	splits, err := p.Splits(3, name)
	if err != nil {
		return "", err
	}
	return storagetest.ReadSplits(p.Context(), splits)
}

func TestCompressedInputGivesTheSameLines(t *testing.T) {
	p := newPlace(t)
	for codec, suffix := range suffixes {
		first, empty, second := compress(t, codec, byteOrderMark+"one\r\ntwo\r"), compress(t, codec, ""), compress(t, codec, "\nthree")
		for stored, want := range map[string]string{"": "", empty: "", first: "one\ntwo\n", first + empty + second: "one\ntwo\nthree\n"} {
			for _, name := range []string{"a" + suffix, "A" + strings.ToUpper(suffix)} {
				if got, err := readStored(p, name, stored); err != nil || got != want {
					t.Errorf("%s gave %q, %v; want %q", name, got, err, want)
				}
			}
		}
	}
}

func TestADamagedCompressedInputNeverPassesForAShortOne(t *testing.T) {
	p := newPlace(t)
	text := strings.Repeat("some line\n", 20)
	for codec, suffix := range suffixes {
		stored := compress(t, codec, text)
		for cut := 1; cut < len(stored); cut++ {
			for _, short := range []string{stored[:cut], stored + stored[:cut]} {
				if got, err := readStored(p, "a"+suffix, short); err == nil {
					t.Errorf("%s, cut to %d bytes where a stream has %d, gave %d bytes and no error", suffix, len(short), len(stored), len(got))
				}
			}
			flipped := []byte(stored)
			flipped[cut] ^= 0x10
			if got, err := readStored(p, "a"+suffix, string(flipped)); err == nil && got != text {
				t.Errorf("%s with byte %d changed gave %q", suffix, cut, got)
			}
		}
		_, err := readStored(p, "a"+suffix, text)
		p.Fails(err, fatal, other, "a"+suffix, "not in the format")
	}
}

func TestACodecThatWeLackIsNamed(t *testing.T) {
	p := newPlace(t)
	_, err := readStored(p, "a.snappy", "noise")
	p.Fails(err, fatal, other, "no snappy codec")
}
