package paths

import (
	"slices"
	"strings"
	"testing"
)

var resolver = Resolver{WorkDir: "/home/a[1]", HDFSRoot: "/data/hdfs"}

func TestResolve(t *testing.T) {
	for name, want := range map[string]string{
		"x/../y/": "/home/a[1]/y", "/a//b": "/a/b", "12:30/a": "/home/a[1]/12:30/a", "a%20b": "/home/a[1]/a%20b",
		"file:/a": "/a", "file:///a": "/a", "FILE://localhost/a": "/a",
		"s3://b": "s3://b", "s3a://b/k/": "s3://b/k", "s3n://b//k/../../j": "s3://b/j",
		"hdfs:///": "/data/hdfs", "hdfs:/a": "/data/hdfs/a", "hdfs:///a/../b": "/data/hdfs/b", "hdfs:////a": "/data/hdfs/a",
	} {
		if got, err := resolver.Resolve(name); got != want || err != nil {
			t.Errorf("%s gave %q, %v; want %s", name, got, err, want)
		}
	}
}

func TestRefusalsNameTheCause(t *testing.T) {
	for name, want := range map[string]string{
		"": "empty", "gs://b/k": `unknown scheme "gs"`, "file://host/a": `host "host"`, "s3:///k": "one bucket", "s3://b*/k": "one bucket",
		"s3a://id:hunter2@b/k": "holds no keys", "s3a://id:hunter2/x@b/k": "holds no keys", "hdfs://nn:8020/a": `NameNode "nn:8020"`,
		"hdfs:///..": "leaves hdfs_root", "hdfs:///a/../../b": "leaves hdfs_root", "hdfs:///{..,a}/b": "cannot hold ..",
		`hdfs:///\.\./b`: "cannot hold ..", "hdfs:///.{.,}/b": "cannot hold ..", "a{b": "unclosed {", "a[b": "malformed", "\xff": "UTF-8",
		strings.Repeat("{a,b}", 20): "limit",
	} {
		if got, err := resolver.Pattern(name); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s gave %q, %v; want %s", name, got, err, want)
		}
	}
	if _, err := (Resolver{}).Resolve("hdfs:///a"); err == nil || !strings.Contains(err.Error(), "set hdfs_root") {
		t.Errorf("with no root: %v", err)
	}
}

func TestPatternsSplitAtCommasOutsideBraces(t *testing.T) {
	got, err := resolver.Patterns(`a*,/{b,c},/d\,e`)
	if want := []string{`/home/a\[1\]/a*`, "/{b,c}", `/d\,e`}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q, %v", got, err)
	}
}

func FuzzHDFSPatternsStayWithinTheirRoot(f *testing.F) {
	f.Add("a/{b,c/d}/../*")
	f.Add(`{,.}\./x`)
	f.Fuzz(func(t *testing.T, glob string) {
		pattern, err := resolver.Pattern("hdfs:///" + glob)
		if err != nil {
			return
		}
		globs, _ := Alternatives(pattern)
		for _, glob := range globs {
			for part := range strings.SplitSeq(glob, "/") {
				if name, whole := LiteralPrefix(part); whole && name == ".." || !strings.HasPrefix(glob+"/", "/data/hdfs/") {
					t.Fatalf("%q reaches %q", pattern, glob)
				}
			}
		}
	})
}

func FuzzNamesSurviveEscapingAndTheWire(f *testing.F) {
	f.Add("a[*]{b,c}\\?%41\xe9")
	f.Fuzz(func(t *testing.T, name string) {
		name = "/" + name
		if got, whole := Literal(EscapeGlob(name)); got != name || !whole || FromWire(ToWire(name)) != name {
			t.Fatalf("%q came back as %q and %q", name, got, FromWire(ToWire(name)))
		}
	})
}
