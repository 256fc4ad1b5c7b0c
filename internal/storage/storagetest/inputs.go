package storagetest

import (
	"errors"
	"io/fs"
	"strings"

	"github.com/jobtracker/jobtracker/api"
)

var inputTests = map[string]func(Place){
	"globs": func(p Place) {
		files := Files{}
		for name := range strings.SplitSeq("a1,a2,ab,b1,*,x y+z%20é,_skip,.skip,d/1,d/e/2,d/_logs/3,d/.4,d2/1", ",") {
			files[name] = name + "\n"
		}
		p.Write(files)
		for glob, want := range map[string]string{
			"a?": "a1,a2,ab", "a[0-9]": "a1,a2", "a[^1]": "a2,ab", "*1": "a1,b1", `\*`: "*", "x*": "x y+z%20é", "x y+z%20é": "x y+z%20é",
			"{b1,a1,none}": "a1,b1", "{a{1,2},d/e}": "a1,a2,d/e/2", "d": "d/1,d/e/2", "d*/1": "d/1,d2/1", "*/*/2": "d/e/2", "d/_logs/3": "d/_logs/3",
			"*": "*,a1,a2,ab,b1,d/1,d/e/2,d2/1,x y+z%20é", "b1;a1;b1": "b1,a1,b1",
		} {
			if got := p.readAll(0, strings.Split(glob, ";")...); got != strings.ReplaceAll(want, ",", "\n")+"\n" {
				p.Errorf("%s read %q, want %s", glob, got, want)
			}
		}
		for glob, want := range map[string]string{"none": "does not exist", "a1/x": "does not exist", "z*": "matches no files", "_skip": "is skipped"} {
			_, err := p.Splits(0, "a1", glob)
			p.Fails(err, fatal, api.Cause_CAUSE_INPUT_MISSING, p.URI(glob), want)
		}
	},
	"each line is read once, at any split size": func(p Place) {
		p.Write(Files{"a": "\xef\xbb\xbfone\r\ntwo\r\r\n\nfour", "empty": ""})
		for size := range uint64(9) {
			if got := p.readAll(size, "*"); got != "one\ntwo\n\n\nfour\n" {
				p.Errorf("splits of %d gave %q", size, got)
			}
		}
	},
	"a line may reach far past its split": func(p Place) {
		text := "a\n" + strings.Repeat("x", 1<<20) + "\nb\n"
		p.Write(Files{"a": text})
		if got := p.readAll(300<<10, "a"); got != text {
			p.Errorf("read %d bytes of %d", len(got), len(text))
		}
	},
	"an input that changes after setup is named": func(p Place) {
		for _, changed := range []string{"ab\ncd\nef\n", "ab\n", "AB\nCD\n"} {
			p.Write(Files{"a": "ab\ncd\n"})
			splits, err := p.Splits(3, "a")
			p.Must(err)
			for p.version("a") == splits[0].Version { // A file's time moves in ticks.
				p.Write(Files{"a": changed})
			}
			for i := range splits {
				_, err = ReadSplits(p.Context(), splits[i:i+1])
				p.Fails(err, fatal, other, p.URI("a"), "changed")
			}
		}
	},
	"an input that is removed after setup is named": func(p Place) {
		p.Write(Files{"a": "a\n"})
		splits, err := p.Splits(0, "a")
		p.Must(err)
		p.Must(Store.RemoveAll(p.Context(), p.URI("a")))
		_, err = ReadSplits(p.Context(), splits)
		p.Fails(err, api.Outcome_OUTCOME_FAILED, api.Cause_CAUSE_INPUT_MISSING, p.URI("a"), "removed")
	},
	"folders are made and removed": func(p Place) {
		p.Must(Store.MkdirAll(p.Context(), p.URI("d/empty")))
		if entry, err := Store.Stat(p.Context(), p.URI("d/empty")); err != nil || !entry.Dir {
			p.Fatalf("got %+v, %v", entry, err)
		}
		p.Write(Files{"d/e/a": "a", "d2": "kept"})
		p.Must(Store.RemoveAll(p.Context(), p.URI("d")))
		if entry, err := Store.Stat(p.Context(), p.URI("d")); !errors.Is(err, fs.ErrNotExist) {
			p.Fatalf("got %+v, %v", entry, err)
		}
		p.Holds("", Files{"d2": "kept"})
	},
}

func (p Place) readAll(maxBytes uint64, globs ...string) string {
	p.Helper()
	splits, err := p.Splits(maxBytes, globs...)
	p.Must(err)
	text, err := ReadSplits(p.Context(), splits)
	p.Must(err)
	return text
}

func (p Place) version(name string) string {
	p.Helper()
	entry, err := Store.Stat(p.Context(), p.URI(name))
	p.Must(err)
	return entry.Version
}
