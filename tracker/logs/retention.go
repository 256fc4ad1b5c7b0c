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
	// MinAge is how long a log outlasts the limit of bytes, so that a waiting client gets it.
	MinAge = 10 * time.Minute
	// unreadAge is the same for a stdout that nobody has fetched: it is a result, and its reader may be slow.
	unreadAge = 24 * time.Hour
)

type keptFile struct {
	name  string
	bytes int64
	ended int64 // Unix nanoseconds.
}

func newKeptFile(name string, bytes int64, ended time.Time) keptFile {
	return keptFile{name, max(bytes, blockBytes), ended.UnixNano()}
}

func (f keptFile) age(now time.Time) time.Duration { return now.Sub(time.Unix(0, f.ended)) }

// shelf is files, oldest first.
type shelf struct {
	files []keptFile
	bytes int64
}

func (s *shelf) add(file keptFile) { s.files, s.bytes = append(s.files, file), s.bytes+file.bytes }

func (s *shelf) takeOldest() keptFile {
	oldest := s.files[0]
	s.files[0], s.files, s.bytes = keptFile{}, s.files[1:], s.bytes-oldest.bytes
	return oldest
}

func (s *Store) markRead(name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.unread, name)
}

func (s *Store) keep(name string, bytes int64, unread bool) {
	file := newKeptFile(name, bytes, time.Now())
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.kept.add(file); unread {
		s.unread[name] = true
	}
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
	s.kept.files = append(found, s.kept.files...)
	for _, file := range found {
		s.kept.bytes += file.bytes
	}
}

// Bytes is the space that the logs of ended attempts take.
func (s *Store) Bytes() int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.kept.bytes + s.aside.bytes
}

// Trim removes the logs that are older than maxAge, and the oldest of the rest until they fit in maxBytes.
// A stdout that nobody has fetched is set aside instead, until it is unreadAge old.
func (s *Store) Trim(now time.Time, maxAge time.Duration, maxBytes int64) {
	s.drain(&s.kept, func(oldest keptFile) bool {
		age := oldest.age(now)
		return age > maxAge || s.kept.bytes > maxBytes && age >= MinAge
	}, s.setAsideIfUnread)
	s.drain(&s.aside, func(oldest keptFile) bool { return oldest.age(now) > min(maxAge, unreadAge) }, s.remove)
}

// Free removes logs past MinAge until that many bytes are freed, those set aside last.
func (s *Store) Free(now time.Time, bytes int64) {
	for _, from := range []*shelf{&s.kept, &s.aside} {
		s.drain(from, func(oldest keptFile) bool { return bytes > 0 && oldest.age(now) >= MinAge }, func(file keptFile) {
			bytes -= file.bytes
			s.remove(file)
		})
	}
}

// drain passes on a shelf's oldest files while they are due. It lets others have the lock between files.
func (s *Store) drain(from *shelf, due func(keptFile) bool, pass func(keptFile)) {
	for more := true; more; {
		s.mu.Lock()
		if more = len(from.files) > 0 && due(from.files[0]); more {
			pass(from.takeOldest())
		}
		s.mu.Unlock()
	}
}

func (s *Store) setAsideIfUnread(file keptFile) {
	if s.unread[file.name] {
		s.aside.add(file)
	} else {
		s.remove(file)
	}
}

func (s *Store) remove(file keptFile) {
	delete(s.unread, file.name)
	path := filepath.Join(s.dir, file.name)
	for _, leftover := range []string{path + tailSuffix, path, filepath.Dir(path)} {
		_ = os.Remove(leftover) // Few logs have a tail, and only a job's last one empties its folder.
	}
}
