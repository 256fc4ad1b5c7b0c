package jobconf

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jobtracker/jobtracker/internal/storage/paths"
	"github.com/jobtracker/jobtracker/test/must"
)

func TestAnInputThatIsNoTextIsPointedOut(t *testing.T) {
	dir := t.TempDir()
	for name, content := range map[string]string{"wide.txt": "\xff\xfea\x00", "marked.txt": "\uFEFFa", "short.txt": "\xff"} {
		must.OK(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644))
	}
	for input, want := range map[string]string{
		"marked.txt,wide.txt": "wide.txt, which is UTF-16",
		"logs/*.XZ":           ".xz is not decoded",
		"marked.txt,short.txt,.,missing,logs/*.gz": "",
	} {
		job, err := Parse([]string{"-input", input, "-output", "out"}, paths.Resolver{WorkDir: dir})
		must.OK(t, err)
		if notes := strings.Join(job.Notes, "\n"); !strings.Contains(notes, want) || (notes == "") != (want == "") {
			t.Errorf("-input %s gave the notes %q, want %q", input, notes, want)
		}
	}
}
