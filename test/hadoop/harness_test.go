package hadoop

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/jobtracker/jobtracker/test/testbed"
)

// user has a working folder, a folder that hdfs:/// stands for, and links to the binary.
type user struct {
	*testing.T
	dir, root, bin string
	env            []string
	stdin          string
}

func newUser(t *testing.T) *user {
	t.Parallel()
	u := &user{T: t, dir: t.TempDir(), root: t.TempDir(), bin: t.TempDir()}
	binary, err := testbed.Binary()
	u.must(err)
	u.must(os.Symlink(binary, filepath.Join(u.bin, "hadoop")))
	u.must(os.Symlink(binary, filepath.Join(u.bin, "mapred")))
	u.env = []string{"JOBTRACKER_HDFS_ROOT=" + u.root}
	return u
}

func (u *user) must(err error) {
	u.Helper()
	if err != nil {
		u.Fatal(err)
	}
}

func (u *user) write(name, content string) {
	u.Helper()
	name = filepath.Join(u.dir, name)
	u.must(os.MkdirAll(filepath.Dir(name), 0o777))
	u.must(os.WriteFile(name, []byte(content), 0o644))
}

// run takes the words of line, and then each of more as one argument.
func (u *user) run(line string, more ...string) testbed.Result {
	words := append(strings.Fields(line), more...)
	cmd := testbed.Command(filepath.Join(u.bin, words[0]), words[1:]...)
	cmd.Dir, cmd.Env, cmd.Stdin = u.dir, append(cmd.Env, u.env...), strings.NewReader(u.stdin)
	return testbed.Run(cmd)
}

// expect checks a command's exit code, and that each stream matches its regular expression whole.
func (u *user) expect(code int, stdout, stderr, line string, more ...string) {
	u.Helper()
	result := u.run(line, more...)
	whole := func(pattern, text string) bool { return regexp.MustCompile(`^(?:` + pattern + `)$`).MatchString(text) }
	if result.Code != code || !whole(stdout, result.Stdout) || !whole(stderr, result.Stderr) {
		u.Fatalf("%s\nwant status %d, stdout %q, stderr %q", result, code, stdout, stderr)
	}
}

// quietly expects success and no word.
func (u *user) quietly(line string, more ...string) {
	u.Helper()
	u.expect(0, "", "", line, more...)
}
