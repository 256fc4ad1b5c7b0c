package streaming

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/jobtracker/jobtracker/test/must"
	"github.com/jobtracker/jobtracker/test/testbed"
)

func in(dir string, cmd *exec.Cmd) *exec.Cmd {
	cmd.Dir = dir
	return cmd
}

func succeed(t must.T, cmd *exec.Cmd) testbed.Result {
	t.Helper()
	return testbed.Run(cmd).OK(t)
}

func says(t must.T, result testbed.Result, patterns ...string) {
	t.Helper()
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(result.Stdout + result.Stderr) {
			t.Fatalf("nothing matches %q in %v", pattern, result)
		}
	}
}

func write(t must.T, dir, name, content string) {
	t.Helper()
	path := filepath.Join(dir, name)
	must.OK(t, os.MkdirAll(filepath.Dir(path), 0o755))
	must.OK(t, os.WriteFile(path, []byte(content), 0o644))
}

// readParts returns nil if there is no such folder.
func readParts(t must.T, folder string) map[string]string {
	t.Helper()
	entries, err := os.ReadDir(folder)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	must.OK(t, err)
	parts := map[string]string{}
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), "part-") {
			content, err := os.ReadFile(filepath.Join(folder, entry.Name()))
			must.OK(t, err)
			parts[entry.Name()] = string(content)
		}
	}
	return parts
}
