// Package paths is the syntax of URIs and of Hadoop's globs. It does no I/O, so clients can use it cheaply.
//
// A URI here is a clean absolute path, or s3://bucket/key. A Resolver makes one from what a user types.
package paths

import (
	"net/url"
	"strings"
	"unicode/utf8"
)

// S3 starts the URI of anything on an object store.
const S3 = "s3://"

const escapedScheme = "file://"

// Join returns the URI of a name within a folder.
func Join(dir, name string) string {
	if name == "" {
		return dir
	}
	return strings.TrimSuffix(dir, "/") + "/" + name
}

// SplitRoot cuts a URI into its root, which is "/" or a bucket, and the path below that.
func SplitRoot(uri string) (root, rest string) {
	if key, ok := strings.CutPrefix(uri, S3); ok {
		bucket, rest, _ := strings.Cut(key, "/")
		return S3 + bucket, rest
	}
	return "/", strings.TrimPrefix(uri, "/")
}

// Parent returns the folder that holds uri. A root is its own parent.
func Parent(uri string) string {
	root, rest := SplitRoot(uri)
	return Join(root, rest[:max(strings.LastIndexByte(rest, '/'), 0)])
}

// HadoopURI spells a URI, or that of a split, as Hadoop shows it to programs: file:/path for a local one.
func HadoopURI(uri string) string {
	if uri = FromWire(uri); strings.HasPrefix(uri, "/") {
		return "file:" + uri
	}
	return uri
}

// ToWire fits a listed file's URI to a protobuf string, which a Latin-1 file name is not.
func ToWire(uri string) string {
	if utf8.ValidString(uri) {
		return uri
	}
	return escapedScheme + (&url.URL{Path: uri}).EscapedPath()
}

// FromWire undoes ToWire.
func FromWire(uri string) string {
	if escaped, ok := strings.CutPrefix(uri, escapedScheme); ok {
		if name, err := url.PathUnescape(escaped); err == nil {
			return name
		}
	}
	return uri
}
