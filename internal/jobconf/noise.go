package jobconf

import (
	"os"
	"path"
	"slices"
	"strings"
)

// maxSniffed keeps a long list of inputs from slowing its submission.
const maxSniffed = 16

// packedSuffixes are of formats that, as in Hadoop, reach the mapper as they are.
var packedSuffixes = []string{".xz", ".lzma", ".zip", ".7z", ".rar", ".tar", ".tgz", ".xlsx", ".parquet", ".orc", ".avro"}

// noteNoise points out the first input that is plainly no text. It is not refused, since a mapper may open the file itself.
func (b *builder) noteNoise(patterns []string) {
	for i, pattern := range patterns {
		if suffix := strings.ToLower(path.Ext(pattern)); slices.Contains(packedSuffixes, suffix) {
			b.note("the mapper gets the raw bytes of %s, since %s is not decoded; make it text, which may be in a .gz, .bz2 or .zst file", pattern, suffix)
			return
		}
		if !b.remote && i < maxSniffed && isUTF16(pattern) {
			b.note("the mapper gets the raw bytes of %s, which is UTF-16; convert it with iconv -f UTF-16 -t UTF-8", pattern)
			return
		}
	}
}

// isUTF16 goes by the byte order mark of a local file.
func isUTF16(name string) bool {
	if info, err := os.Stat(name); err != nil || !info.Mode().IsRegular() {
		return false
	}
	file, err := os.Open(name)
	if err != nil {
		return false
	}
	defer file.Close()
	mark := make([]byte, 2)
	_, err = file.ReadAt(mark, 0)
	return err == nil && (string(mark) == "\xff\xfe" || string(mark) == "\xfe\xff")
}
