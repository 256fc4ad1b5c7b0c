package attempt

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

const shell = "/bin/sh"

// executable is where a command's first word leads.
type executable struct {
	path     string // Absolute, unless it is shipped.
	shipped  bool
	viaShell bool // It is a script with no #! line.
}

// resolve finds a program among the shipped files, or else as a shell would.
func (r *run) resolve(p *program) (path string, args []string, err error) {
	if len(p.words) == 0 {
		return "", nil, Fatal(fmt.Errorf("the %s has no command", p.role))
	}
	word := p.words[0]
	var found executable
	if known, ok := r.programs.Load(word); ok {
		found = known.(executable)
	} else if err := r.env.User().Do(func() (err error) { found, err = p.site.find(word); return err }); err != nil {
		return "", nil, fmt.Errorf("%v could not be started: %w", p, err)
	} else if command := r.spec.GetArray().GetCommand(); len(command) == 0 || command[0] == word { // One for each item would grow without bound.
		r.programs.Store(word, found)
	}
	if path = found.path; found.shipped {
		path = filepath.Join(p.site.files, path)
	}
	if found.viaShell {
		return shell, slices.Concat([]string{shell, path}, p.words[1:]), nil
	}
	return path, p.words, nil
}

func (s *site) find(word string) (executable, error) {
	found, path := executable{path: word, shipped: true}, filepath.Join(s.files, word)
	if s.files == "" || !filepath.IsLocal(word) || !isFile(path, 0o444) {
		var err error
		if path, err = s.search(word); err != nil {
			return found, err
		}
		found = executable{path: path}
	}
	head, err := readHead(path)
	if err != nil {
		return found, nil // It may be run without being read. If not, starting it says why.
	}
	found.viaShell, err = checkScript(filepath.Base(path), head)
	return found, err
}

func (s *site) search(word string) (string, error) {
	absolute := func(path string) string {
		if filepath.IsAbs(path) {
			return path
		}
		return filepath.Join(s.dir, path)
	}
	if strings.Contains(word, "/") {
		if !isFile(absolute(word), 0o777) {
			return "", fmt.Errorf("there is no file %s on this tracker; ship it with the job", word)
		}
		return absolute(word), nil
	}
	for _, folder := range slices.Concat(searchPath(s.environ), s.lastResort) {
		if path := absolute(filepath.Join(folder, word)); isFile(path, 0o111) {
			return path, nil
		}
	}
	if strings.Contains(word, " ") {
		return "", fmt.Errorf("there is no program named %q; no shell reads the command, so leave out the quotes or use sh -c '...'", word)
	}
	return "", fmt.Errorf("%s is neither a shipped file nor on the tracker's PATH; ship it with the job, or install it on every tracker", word)
}

func searchPath(environ []string) []string {
	for _, variable := range slices.Backward(environ) {
		if path, ok := strings.CutPrefix(variable, "PATH="); ok {
			return filepath.SplitList(path)
		}
	}
	return []string{"/usr/local/bin", "/usr/bin", "/bin"}
}

func isFile(path string, anyOf fs.FileMode) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular() && info.Mode()&anyOf != 0
}

func readHead(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, 256))
}

// checkScript names the faults for which the kernel would say only "no such file" or "exec format error".
func checkScript(name string, head []byte) (viaShell bool, err error) {
	first, _, _ := bytes.Cut(head, newline)
	interpreter, hasInterpreter := bytes.CutPrefix(first, []byte("#!"))
	if err := checkText(name, head); err != nil || isBinary(head) {
		return false, err
	}
	if words := strings.Fields(string(interpreter)); hasInterpreter && len(words) > 0 && filepath.IsAbs(words[0]) && !isFile(words[0], 0o111) {
		return false, fmt.Errorf("the #! line of %s names %s, which this tracker lacks; install it, or change the line", name, words[0])
	}
	return !hasInterpreter, nil
}

func isBinary(head []byte) bool {
	return !bytes.HasPrefix(head, []byte("#!")) && bytes.IndexByte(head, 0) >= 0
}

// checkText names the ways in which editors spoil a script.
func checkText(name string, head []byte) error {
	first, _, _ := bytes.Cut(head, newline)
	switch {
	case bytes.HasPrefix(head, []byte("\xff\xfe")) || bytes.HasPrefix(head, []byte("\xfe\xff")):
		return fmt.Errorf("%s is saved as UTF-16; save it as UTF-8", name)
	case bytes.HasPrefix(head, []byte("\xef\xbb\xbf")):
		return fmt.Errorf("%s begins with a byte order mark (BOM); save it as UTF-8 without one", name)
	case !isBinary(head) && bytes.IndexByte(first, '\r') >= 0:
		return fmt.Errorf("%s has Windows line ends (CRLF); save it with LF, or run dos2unix on it", name)
	}
	return nil
}

// checkShellScript looks at the script of a command such as `sh map.sh`.
func (r *run) checkShellScript(p *program) error {
	at := slices.IndexFunc(p.words[1:], func(word string) bool { return !strings.HasPrefix(word, "-") }) + 1
	if at == 0 || !slices.Contains([]string{"sh", "bash", "dash", "ksh", "zsh"}, filepath.Base(p.words[0])) || !filepath.IsLocal(p.words[at]) {
		return nil
	}
	var head []byte
	_ = r.env.User().Do(func() (err error) { // What cannot be read has no fault to name.
		if path := filepath.Join(p.site.dir, p.words[at]); isFile(path, 0o444) {
			head, err = readHead(path)
		}
		return err
	})
	return checkText(p.words[at], head)
}

func startHint(err error) string {
	switch {
	case errors.Is(err, syscall.ENOEXEC):
		return "; it may be built for another kind of machine"
	case errors.Is(err, syscall.E2BIG):
		return "; shorten its arguments and environment, or ship the data as a file"
	case errors.Is(err, fs.ErrNotExist):
		return "; the program, its loader or its working folder is missing on this tracker"
	case errors.Is(err, fs.ErrPermission):
		return "; check that the task user may run it, and enter its working folder"
	}
	return ""
}
