package logs

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

const (
	// blockBytes is the least that a file costs, which also bounds how many are remembered.
	blockBytes = 4 << 10
	// MinAge is how long a log outlasts the limit of bytes, so that a waiting client gets a task's stdout.
	MinAge = 10 * time.Minute
)

type keptFile struct {
	name  string
	bytes int64
	ended int64 // Unix nanoseconds.
}

func newKeptFile(name string, bytes int64, ended time.Time) keptFile {
	return keptFile{name, max(bytes, blockBytes), ended.UnixNano()}
}

func (s *Store) keep(name string, bytes int64) {
	file := newKeptFile(name, bytes, time.Now())
	s.mu.Lock()
	defer s.mu.Unlock()
	s.kept, s.keptBytes = append(s.kept, file), s.keptBytes+file.bytes
}

// Adopt brings the logs that earlier processes left under Trim. It reads the whole folder.
func (s *Store) Adopt() {
	var found []keptFile
	// What cannot be read cannot be removed either.
	_ = fs.WalkDir(os.DirFS(s.dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || strings.HasSuffix(name, tailSuffix) {
			return nil
		}
		if info, err := entry.Info(); err == nil && info.ModTime().Before(s.created) {
			bytes := info.Size()
			if bytes == HeadBytes {
				bytes += TailBytes
			}
			found = append(found, newKeptFile(name, bytes, info.ModTime()))
		}
		return nil
	})
	slices.SortFunc(found, func(a, b keptFile) int { return time.Unix(0, a.ended).Compare(time.Unix(0, b.ended)) })
	s.mu.Lock()
	defer s.mu.Unlock()
	s.kept = append(found, s.kept...)
	for _, file := range found {
		s.keptBytes += file.bytes
	}
}

// Bytes is the space that the logs of ended attempts take.
func (s *Store) Bytes() int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.keptBytes
}

// Trim removes the logs that are older than maxAge, and the oldest of the rest until they fit in maxBytes.
func (s *Store) Trim(now time.Time, maxAge time.Duration, maxBytes int64) {
	for s.trimOldest(now, maxAge, maxBytes) {
	}
}

func (s *Store) trimOldest(now time.Time, maxAge time.Duration, maxBytes int64) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.kept) == 0 {
		return false
	}
	oldest := s.kept[0]
	if age := now.Sub(time.Unix(0, oldest.ended)); age <= maxAge && (s.keptBytes <= maxBytes || age < MinAge) {
		return false
	}
	s.kept[0], s.kept, s.keptBytes = keptFile{}, s.kept[1:], s.keptBytes-oldest.bytes
	path := filepath.Join(s.dir, oldest.name)
	for _, leftover := range []string{path + tailSuffix, path, filepath.Dir(path)} {
		_ = os.Remove(leftover) // Few logs have a tail, and only a job's last one empties its folder.
	}
	return true
}
