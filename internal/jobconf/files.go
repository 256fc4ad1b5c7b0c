package jobconf

import (
	"cmp"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/internal/storage/paths"
)

// File is a file that each attempt finds in its working folder.
type File struct {
	Path    string
	Name    string
	Archive bool // It is unpacked into a folder of that name.
}

// shipment is a File whose Path may be a URI.
type shipment struct {
	File
	inPlace bool // Trackers read it from shared storage.
	bytes   int64
}

// ship finds the job's files and archives.
func (b *builder) ship() error {
	for _, name := range b.line.words["file"] {
		if err := b.addContents(name); err != nil {
			return fmt.Errorf("-file: %w", err)
		}
	}
	return cmp.Or(b.shipLists(cacheFiles, "files", "cacheFile"), b.shipLists(cacheArchives, "archives", "cacheArchive"))
}

// shipLists ships the comma lists of a property and its options, and then sets the property to all that was shipped.
func (b *builder) shipLists(p *property, option, oldOption string) error {
	archive := p == cacheArchives
	for _, item := range splitList(strings.Join(slices.Concat([]string{b.text(p)}, b.line.words[option], b.line.words[oldOption]), ",")) {
		name, alias, _ := strings.Cut(item, "#")
		if err := b.addFile(name, alias, archive); err != nil {
			return fmt.Errorf("-%s: %w", option, err)
		}
	}
	var items []string
	for _, file := range b.shipped {
		if file.Archive == archive {
			items = append(items, paths.HadoopURI(file.Path)+"#"+file.Name)
		}
	}
	if len(items) > 0 {
		b.put(p, strings.Join(items, ","))
	}
	return nil
}

func splitList(list string) (items []string) {
	for item := range strings.SplitSeq(list, ",") {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}

// addContents ships a file or, as Hadoop's -file does, what a folder holds.
func (b *builder) addContents(name string) error {
	if b.remote {
		return b.addFile(name, "", false)
	}
	uri, _ := b.resolver.Resolve(name)
	entries, err := os.ReadDir(uri)
	if err != nil {
		return b.addFile(name, "", false) // It is no folder, or else this says what is wrong.
	}
	for _, entry := range entries {
		if err := b.addFile(path.Join(name, entry.Name()), "", false); err != nil {
			return err
		}
	}
	return nil
}

func (b *builder) addFile(name, alias string, archive bool) error {
	uri, err := b.resolver.Resolve(name)
	if err != nil {
		return err
	}
	scheme := paths.Scheme(name)
	file := shipment{File: File{Path: uri, Name: cmp.Or(alias, path.Base(uri)), Archive: archive}, inPlace: scheme != "" && scheme != "file"}
	if file.Name == "." || file.Name == ".." || strings.Contains(file.Name, "/") {
		return fmt.Errorf("%q cannot name a file in the working folder; give a plain name, as in %s#NAME", file.Name, name)
	}
	room := int64(api.MaxShippedBytes)
	for _, other := range b.shipped {
		if room -= other.bytes; other.File == file.File {
			return nil
		} else if other.Name == file.Name {
			return fmt.Errorf("%s and %s would both be named %s; rename one, as in -files FILE#NAME", other.Path, uri, file.Name)
		}
	}
	if b.remote && !file.inPlace {
		return fmt.Errorf("%s: %w", name, errRemote)
	}
	if !b.remote && !strings.HasPrefix(uri, paths.S3) {
		info, err := os.Stat(uri)
		if err != nil {
			return err
		}
		// A file: URI may be this machine's alone, so it travels unless it is too large to.
		if file.inPlace = file.inPlace || scheme == "file" && info.Size() > room; !file.inPlace {
			file.bytes = info.Size()
		}
	}
	b.shipped = append(b.shipped, file)
	return nil
}

// shippedName returns the name in the working folder of the file that a command's first word means.
func (b *builder) shippedName(word string) (string, bool) {
	if slices.ContainsFunc(b.shipped, func(file shipment) bool { return file.Name == path.Clean(word) }) {
		return word, true
	}
	uri, _ := b.resolver.Resolve(word) // What is no path matches none.
	for _, file := range b.shipped {
		if !file.Archive && file.Path == uri {
			return file.Name, true
		}
	}
	return word, false
}

// noteUnshipped points out a command's words that name files in the user's folder, where no task runs.
func (b *builder) noteUnshipped(words []string, spelling string) {
	for _, word := range words {
		top, _, _ := strings.Cut(path.Clean(word), "/")
		if b.remote || !filepath.IsLocal(word) || slices.ContainsFunc(b.shipped, func(file shipment) bool { return file.Name == top }) {
			continue
		}
		if info, err := os.Stat(filepath.Join(b.resolver.WorkDir, word)); err == nil && info.Mode().IsRegular() {
			b.note("%s names the file %s, which tasks will not find under that name; ship it with -files %s", spelling, word, top)
		}
	}
}

// attachFiles hands each shipment to the client or, if it stays in place, to the spec.
func (b *builder) attachFiles(spec *api.JobSpec) {
	for _, file := range b.shipped {
		if !file.inPlace {
			b.job.Files = append(b.job.Files, file.File)
			continue
		}
		spec.Files = append(spec.Files, &api.ShippedFile{
			Name: file.Name, SourceName: path.Base(file.Path), Archive: file.Archive, Source: &api.ShippedFile_Uri{Uri: file.Path},
		})
	}
}
