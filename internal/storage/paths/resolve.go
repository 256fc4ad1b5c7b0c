package paths

import (
	"errors"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"
	"unicode/utf8"
)

// Resolver turns the names that users type into URIs. Percent signs in them are ordinary characters.
type Resolver struct {
	WorkDir  string // Relative names start here. Empty means the process's working folder.
	HDFSRoot string // The folder or URI that hdfs:/// stands for. Empty refuses such names.
}

// Resolve returns the one URI of a file or a folder.
func (r Resolver) Resolve(name string) (string, error) {
	return r.resolve(name, func(base string) string { return base })
}

// Pattern resolves a glob. What the resolver adds to it matches only itself.
func (r Resolver) Pattern(glob string) (string, error) {
	pattern, err := r.resolve(glob, EscapeGlob)
	if err != nil {
		return "", err
	}
	if _, err := Alternatives(pattern); err != nil {
		return "", fmt.Errorf("%q: %w", glob, err)
	}
	return pattern, nil
}

// Patterns resolves a comma-separated list of globs.
func (r Resolver) Patterns(list string) ([]string, error) {
	var patterns []string
	for _, glob := range splitAlternatives(list) {
		pattern, err := r.Pattern(glob)
		if err != nil {
			return nil, err
		}
		patterns = append(patterns, pattern)
	}
	return patterns, nil
}

func (r Resolver) resolve(name string, quote func(string) string) (string, error) {
	uri, err := r.locate(name, quote)
	switch {
	case errors.Is(err, errSecretInURI):
		return "", err
	case err != nil:
		return "", fmt.Errorf("%q: %w", name, err)
	case !utf8.ValidString(uri) || strings.ContainsRune(uri, 0):
		return "", fmt.Errorf("%q: the path is not valid UTF-8; rename it, or match it with a glob", uri)
	}
	return uri, nil
}

func (r Resolver) locate(name string, quote func(string) string) (string, error) {
	scheme, host, rest := splitURI(name)
	switch scheme {
	case "":
		return r.locatePath(name, quote)
	case "file":
		if host != "" && host != "localhost" {
			return "", fmt.Errorf("a file URI cannot name the host %q; write file:///PATH", host)
		}
		return path.Clean("/" + rest), nil
	case "s3", "s3a", "s3n":
		if strings.ContainsAny(host, "@:") {
			return "", errSecretInURI
		}
		if host == "" || strings.ContainsAny(host, globCharacters) {
			return "", errors.New("an S3 URI names one bucket; write s3://BUCKET/KEY")
		}
		return Join(S3+host, path.Clean("/" + rest)[1:]), nil
	case "hdfs":
		return r.locateHDFS(host, rest, quote)
	}
	return "", fmt.Errorf("unknown scheme %q; use a path, file://, s3://, s3a:// or hdfs:///", scheme)
}

func (r Resolver) locatePath(name string, quote func(string) string) (string, error) {
	if name == "" {
		return "", errors.New("the path is empty")
	}
	if path.IsAbs(name) {
		return path.Clean(name), nil
	}
	dir := r.WorkDir
	if dir == "" {
		var err error
		if dir, err = os.Getwd(); err != nil {
			return "", err
		}
	}
	return path.Join(quote(dir), name), nil
}

func (r Resolver) locateHDFS(host, rest string, quote func(string) string) (string, error) {
	if host != "" {
		return "", fmt.Errorf("there is no HDFS client to reach the NameNode %q; write hdfs:///PATH, which stands for a path under hdfs_root", host)
	}
	if r.HDFSRoot == "" {
		return "", errors.New("hdfs:/// stands for nothing here; set hdfs_root in the client configuration or $JOBTRACKER_HDFS_ROOT to a folder, or use a path or an s3:// URI")
	}
	root, err := Resolver{WorkDir: r.WorkDir}.Resolve(r.HDFSRoot)
	if err != nil {
		return "", fmt.Errorf("hdfs_root: %w", err)
	}
	relative := path.Clean("./" + rest)
	if slices.Contains(strings.Split(relative, "/"), "..") {
		return "", errors.New("the path leaves hdfs_root")
	}
	if relative == "." {
		return quote(root), nil
	}
	return Join(quote(root), relative), nil
}

var errSecretInURI = errors.New("an S3 URI holds no keys or port; give them by AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and AWS_ENDPOINT_URL_S3")

// splitURI cuts SCHEME://HOST/REST, file:/REST and hdfs:/REST. Any other name has no scheme, colons or not.
func splitURI(name string) (scheme, host, rest string) {
	scheme, rest, found := strings.Cut(name, ":/")
	scheme = strings.ToLower(scheme)
	if !found || scheme == "" || strings.Trim(scheme, "abcdefghijklmnopqrstuvwxyz0123456789+-") != "" || strings.Contains(scheme, "/") {
		return "", "", name
	}
	if rest, hasHost := strings.CutPrefix(rest, "/"); hasHost {
		host, rest, _ = strings.Cut(rest, "/")
		return scheme, host, rest
	}
	if scheme == "file" || scheme == "hdfs" || strings.HasPrefix(scheme, "s3") {
		return scheme, "", rest
	}
	return "", "", name
}

// Scheme returns the scheme that a user's name starts with, in lower case, or "".
func Scheme(name string) string {
	scheme, _, _ := splitURI(name)
	return scheme
}
