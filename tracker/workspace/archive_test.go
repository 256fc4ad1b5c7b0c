package workspace

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"cmp"
	"compress/gzip"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/jobtracker/jobtracker/test/must"
)

type member struct {
	name, content, link string
	kind                byte // As in tar. 0 is a file.
}

func tarOf(members ...member) []byte {
	var packed bytes.Buffer
	archive := tar.NewWriter(&packed)
	for _, m := range members {
		header := &tar.Header{Name: m.name, Linkname: m.link, Typeflag: cmp.Or(m.kind, tar.TypeReg), Size: int64(len(m.content)), Mode: 0o4600}
		if err := archive.WriteHeader(header); err != nil {
			panic(err)
		}
		must.Get(archive.Write([]byte(m.content)))
	}
	archive.Close()
	return packed.Bytes()
}

func tgzOf(members ...member) []byte {
	var packed bytes.Buffer
	zipper := gzip.NewWriter(&packed)
	must.Get(zipper.Write(tarOf(members...)))
	zipper.Close()
	return packed.Bytes()
}

func zipOf(members ...member) []byte {
	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	for _, m := range members {
		header := &zip.FileHeader{Name: m.name, Method: zip.Deflate}
		if m.link != "" { // The format has no hard links.
			header.SetMode(fs.ModeSymlink)
		}
		must.Get(must.Get(archive.CreateHeader(header)).Write([]byte(m.content + m.link)))
	}
	archive.Close()
	return packed.Bytes()
}

var formats = map[string]func(...member) []byte{"x.tar": tarOf, "x.tar.gz": tgzOf, "x.zip": zipOf}

var testLimits = limits{bytes: 1 << 20, entries: 10, freeBytes: 1 << 30}

// unpackBeside unpacks into DIR/inside, and fails the test if anything else in DIR changes.
func unpackBeside(t *testing.T, dir, name string, packed []byte, bounds limits) error {
	path, victim := filepath.Join(dir, "packed"), filepath.Join(dir, "victim")
	if err := errors.Join(os.WriteFile(path, packed, 0o600), os.WriteFile(victim, []byte("safe"), 0o600), os.Chmod(dir, 0o700)); err != nil {
		t.Fatal(err)
	}
	err := unpack(t.Context(), path, name, filepath.Join(dir, "inside"), bounds)
	info := must.Get(os.Lstat(victim))
	if entries := must.Get(os.ReadDir(dir)); len(entries) != 3 || string(must.Get(os.ReadFile(victim))) != "safe" ||
		info.Mode() != 0o600 || info.Sys().(*syscall.Stat_t).Nlink != 1 || must.Get(os.Stat(dir)).Mode().Perm() != 0o700 {
		t.Errorf("%s reached out of its folder: %v", name, entries)
	}
	return err
}

func TestArchiveIsUnpacked(t *testing.T) {
	for name, pack := range formats {
		dir := t.TempDir()
		packed := pack(member{name: "./", kind: tar.TypeDir}, member{name: "./a/caf\xe9/f", content: "old"}, member{name: "a/caf\xe9/f", content: "new"},
			member{name: "soft", link: "a/caf\xe9/f", kind: tar.TypeSymlink}, member{name: "hard", link: "a/caf\xe9/f", kind: tar.TypeLink},
			member{name: "python", link: "/usr/bin/python3", kind: tar.TypeSymlink})
		if err := unpackBeside(t, dir, name, packed, testLimits); err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		for _, link := range []string{"soft", "hard"} {
			path := filepath.Join(dir, "inside", link)
			if got := string(must.Get(os.ReadFile(path))); got != "new" || must.Get(os.Stat(path)).Mode() != sharedMode {
				t.Errorf("%s: %s holds %q with mode %v", name, link, got, must.Get(os.Stat(path)).Mode())
			}
		}
	}
}

func TestArchiveCannotWriteOutside(t *testing.T) {
	for name, pack := range formats {
		for _, members := range []func(dir string) []member{
			func(string) []member { return []member{{name: "../victim", content: "x"}} },
			func(string) []member { return []member{{name: "a/../../new", content: "x"}} },
			func(dir string) []member { return []member{{name: dir + "/victim", content: "x"}} },
			func(string) []member {
				return []member{{name: "up", link: "..", kind: tar.TypeSymlink}, {name: "up/victim", content: "x"}}
			},
			func(dir string) []member {
				return []member{{name: "up", link: dir, kind: tar.TypeSymlink}, {name: "up/new/", kind: tar.TypeDir}}
			},
		} {
			dir := t.TempDir()
			if err := unpackBeside(t, dir, name, pack(members(dir)...), testLimits); !errors.Is(err, ErrBadArchive) {
				t.Errorf("%s of %v: got %v, want a refusal", name, members(dir), err)
			}
		}
		// These may be unpacked or refused, as long as nothing outside changes.
		for _, kind := range []byte{tar.TypeSymlink, tar.TypeLink} {
			_ = unpackBeside(t, t.TempDir(), name, pack(member{name: "v", link: "../victim", kind: kind}, member{name: "v", content: "x"}), testLimits)
		}
	}
}

func TestArchiveIsBounded(t *testing.T) {
	half := strings.Repeat("0", 600<<10)
	for name, pack := range formats {
		for _, members := range [][]member{
			{{name: "a", content: half}, {name: "b", content: half}},
			{{name: strings.Repeat("d/", maxEntryDepth+1) + "f"}},
			{{name: "0"}, {name: "1"}, {name: "2"}, {name: "3"}},
		} {
			if err := unpackBeside(t, t.TempDir(), name, pack(members...), limits{bytes: 1 << 20, entries: 3, freeBytes: 1 << 30}); !errors.Is(err, ErrTooLarge) {
				t.Errorf("%s: got %v, want ErrTooLarge", name, err)
			}
		}
		err := unpackBeside(t, t.TempDir(), name, pack(member{name: "a", content: half}), limits{bytes: 1 << 20, entries: 3, freeBytes: 1000})
		if !errors.Is(err, syscall.ENOSPC) || errors.Is(err, ErrBadArchive) {
			t.Errorf("%s on a full disk: got %v, want ENOSPC and no blame on the archive", name, err)
		}
	}
}

func TestDamagedArchiveIsRefused(t *testing.T) {
	good := member{name: "f", content: strings.Repeat("text", 1000)}
	flipped := tgzOf(good)
	flipped[len(flipped)-6] ^= 1
	for name, packed := range map[string][]byte{
		"cut.tar": tarOf(good)[:1000], "cut.zip": zipOf(good)[:50], "checksum.tgz": flipped, "x.rar": tarOf(good),
		"device.tar": tarOf(member{name: "null", kind: tar.TypeChar}),
	} {
		if err := unpackBeside(t, t.TempDir(), name, packed, testLimits); !errors.Is(err, ErrBadArchive) {
			t.Errorf("%s: got %v, want a refusal", name, err)
		}
	}
}

func FuzzUnpack(f *testing.F) {
	f.Add("a", "..", "a/victim", byte(tar.TypeSymlink))
	f.Add("a", "../victim", "a", byte(tar.TypeLink))
	f.Fuzz(func(t *testing.T, first, link, second string, kind byte) {
		var packed bytes.Buffer
		archive := tar.NewWriter(&packed)
		// Even a broken guard would write only within the test's folder.
		if strings.Count(first+link+second, "..") <= 1 && !filepath.IsAbs(first) && !filepath.IsAbs(link) && !filepath.IsAbs(second) {
			_ = archive.WriteHeader(&tar.Header{Name: first, Linkname: link, Typeflag: kind})
			_ = archive.WriteHeader(&tar.Header{Name: second})
		}
		archive.Close()
		_ = unpackBeside(t, t.TempDir(), "x.tar", packed.Bytes(), testLimits)
	})
}
