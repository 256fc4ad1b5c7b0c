package config

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/jobtracker/jobtracker/internal/auth"
	"github.com/jobtracker/jobtracker/test/must"
)

// folder holds the files of Init.
type folder string

func newFolder(t testing.TB) folder {
	dir := t.TempDir()
	must.Get(Init(dir, []string{"a.example:1", "b.example:2"}))
	return folder(dir)
}

func (f folder) path(name string) string { return filepath.Join(string(f), name) }
func (f folder) read(name string) string { return string(must.Get(os.ReadFile(f.path(name)))) }

func (f folder) write(name, text string) string {
	must.Get(0, os.WriteFile(f.path(name), []byte(text), 0o600))
	return f.path(name)
}

func TestInitIsPrivateAndNeverOverwrites(t *testing.T) {
	f := newFolder(t)
	for _, entry := range must.Get(os.ReadDir(string(f))) {
		if mode := must.Get(entry.Info()).Mode(); mode != 0o600 {
			t.Errorf("%s has mode %v", entry.Name(), mode)
		}
	}
	if server := must.Get(LoadServer(f.path(ServerFile(2)))); server.Address != "b.example:2" || server.ListenAddress() != ":2" {
		t.Errorf("the second server is at %s, and listens at %s", server.Address, server.ListenAddress())
	}

	must.Get(0, os.Remove(f.path(ServerFile(1))))
	before := f.read(ServerFile(2))
	_, err := Init(string(f), []string{"a.example:1", "b.example:2"})
	if _, left := os.Stat(f.path(ServerFile(1))); !errors.Is(err, fs.ErrExist) || left == nil || f.read(ServerFile(2)) != before {
		t.Errorf("a second Init gave %v, or changed files", err)
	}
}

const trackerSettings = `slots: 3
sort_memory: 1.5 GiB
log_retention_age: 2d
labels:
  zone: 1
resources:
  gpu: [0, 1]
`

func TestFilesAsPeopleSaveThem(t *testing.T) {
	f := newFolder(t)
	clean := f.read(TrackerFile) + trackerSettings
	want := must.Get(LoadTracker(f.write("saved", clean)))
	if want.Slots != 3 || want.SortMemory != 3<<29 || want.LogRetentionAge.Duration != 48*time.Hour ||
		want.Labels["zone"] != "1" || len(want.Resources["gpu"]) != 2 || want.MinFreeDisk != 256<<20 {
		t.Fatalf("read as %+v", want)
	}
	for name, text := range map[string]string{
		"CRLF":             strings.ReplaceAll(clean, "\n", "\r\n"),
		"a BOM":            "\ufeff" + clean,
		"document markers": "---\n" + clean + "---\n",
		"no last newline":  strings.TrimSpace(clean),
		"an empty value":   clean + "min_free_disk:\n",
		"other case":       strings.NewReplacer("1.5 GiB", "1.5gib", ": 2d", ": 2D").Replace(clean),
	} {
		if got, err := LoadTracker(f.write("saved", text)); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
	}
}

func TestBadSettingsNameTheirCause(t *testing.T) {
	f := newFolder(t)
	tracker, server := f.read(TrackerFile), f.read(ServerFile(1))
	for want, text := range map[string]string{
		`unknown key "Slots"`:       tracker + "Slots: 2",
		`"slots" is set twice`:      tracker + "slots: 2\nslots: 3",
		"slots: line":               tracker + "slots: many",
		"resources: line":           tracker + "resources: {gpu: 2}",
		"lists an id twice":         tracker + "resources: {gpu: [0, 0]}",
		`bad size "256"`:            tracker + "sort_memory: 256",
		`bad size "1,5GB"`:          tracker + "sort_memory: 1,5GB",
		`bad duration "7"`:          tracker + "log_retention_age: 7",
		`unknown level "loud"`:      tracker + "log_level: loud",
		"no tabs":                   tracker + "labels:\n\tzone: a",
		"more than one YAML":        tracker + "---\nslots: 2",
		"format version is 2":       strings.Replace(tracker, "version: 1", "version: 2", 1),
		`bad address "a.example"`:   strings.Replace(tracker, "a.example:1", "a.example", 1),
		`its kind is "server"`:      server,
		"holds no settings":         "# nothing\n",
		"not a configuration file":  strings.Repeat("#", maxFileBytes+1),
		"election_timeout: must be": server + "election_timeout: 1ms",
		"tracker_grace: must be":    server + "tracker_grace: 0s",
	} {
		_, err := LoadTracker(f.write("bad", text))
		if strings.HasSuffix(want, "must be") {
			_, err = LoadServer(f.path("bad"))
		}
		if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), f.path("bad")) {
			t.Errorf("got %v, want the file's name and %q", err, want)
		}
	}
}

func TestRenewKeepsSettingsAndEverySerialIsOnRecord(t *testing.T) {
	f := newFolder(t)
	authority := f.path(AuthorityFile)
	path := f.write(TrackerFile, f.read(TrackerFile)+"# Ours.\n"+trackerSettings)
	old, before := must.Get(LoadIdentity(path)), must.Get(LoadTracker(path))
	renewed := must.Get(Renew(authority, path, time.Hour))
	after := must.Get(LoadTracker(path))
	if before.Credentials = after.Credentials; !reflect.DeepEqual(before, after) || !strings.Contains(f.read(TrackerFile), "# Ours.") {
		t.Errorf("renewal changed more than the credentials:\n%s", f.read(TrackerFile))
	}
	if _, err := Renew(newFolder(t).path(AuthorityFile), path, 0); !errors.Is(err, auth.ErrForeign) {
		t.Errorf("renewal by another authority: %v", err)
	}
	user := must.Get(Issue(authority, f.path("ada.yaml"), Request{Role: auth.RoleUser, Name: "ada"}))
	issued := must.Get(Issued(authority))
	if want := []auth.Identity{old, must.Get(LoadIdentity(f.path(ClientFile))), renewed, user}; !reflect.DeepEqual(issued[2:], want) {
		t.Errorf("on record: %+v, want two servers and %+v", issued, want)
	}
}

func TestEveryKeyIsDocumented(t *testing.T) {
	page := string(must.Get(os.ReadFile("../../docs/configuration.md")))
	for _, settings := range []reflect.Type{reflect.TypeFor[Server](), reflect.TypeFor[Tracker](), reflect.TypeFor[Client]()} {
		for _, key := range keysOf(settings) {
			if !strings.Contains(page, "\n| `"+key+"` |") {
				t.Errorf("docs/configuration.md has no row for %s", key)
			}
		}
	}
}

func FuzzSettings(f *testing.F) {
	f.Add([]byte("version: 1\nkind: tracker\nservers: [a:1]\ncredentials: {key: x}\n" + trackerSettings))
	f.Add([]byte("version: &v 1\nslots: *v\n<<: {a: b}\n---\n"))
	f.Fuzz(func(t *testing.T, text []byte) {
		doc, err := parseDocument(bytes.NewReader(text))
		var settings Tracker
		if err == nil && checkKeys(doc.mapping(), reflect.TypeFor[Tracker]()) == nil && decodeByKey(doc.mapping(), &settings) == nil &&
			(settings.SortMemory < 0 || settings.LogRetentionAge.Duration < 0) {
			t.Errorf("a negative value was accepted: %+v", settings)
		}
	})
}
