package hadoop

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"
)

// listed is a line of -ls: eight columns, which end in a date, a time and the path.
func listed(kind, size, path string) string {
	return kind + `[-rwx]{9} +\S+ \S+ \S+ +` + size + ` \d{4}-\d\d-\d\d \d\d:\d\d ` + regexp.QuoteMeta(path) + `\n`
}

func TestVersionAndUnknownCommands(t *testing.T) {
	u := newUser(t)
	u.expect(0, `Hadoop 3\.\d\.\d\D*\njobtracker .*\n`, "", "hadoop version")
	u.expect(1, "", `(?s).*unknown command "distcp".*`, "hadoop distcp a b")
	u.expect(1, "", `.*examples\.jar is a Java program.*\n`, "hadoop jar examples.jar wordcount in out")
	u.expect(255, "", `(?s)-chown: Unknown command.*`, "hadoop fs -chown me a")
	u.expect(255, "", `-ls: illegal option -Z\nUsage: .*\n`, "hadoop fs -ls -Z a")
	u.expect(255, "", `-put: not enough arguments\nUsage: .*\n`, "hadoop fs -put a")
}

func TestFilesGoInAreListedAndComeOut(t *testing.T) {
	for scheme, top := range map[string]func(*user) string{
		"hdfs":     func(*user) string { return "hdfs:///user/me" },
		"file":     func(u *user) string { return "file://" + u.root + "/me" },
		"absolute": func(u *user) string { return u.root + "/me" },
		"relative": func(*user) string { return "me" },
	} {
		t.Run(scheme, func(t *testing.T) {
			u := newUser(t)
			top := top(u)
			u.write("a [1].txt", "one\n")
			u.quietly("hadoop fs -mkdir -p", top+"/files/")
			u.quietly("hadoop fs -mkdir -p", top+"/files/")
			u.quietly("hadoop fs -put", "a [1].txt", top+"/files/a b")
			u.quietly("hadoop fs -touchz", top+"/_SUCCESS")
			u.expect(0, listed("-", "0", top+"/_SUCCESS")+listed("d", "0", top+"/files")+listed("-", "4", top+"/files/a b"), "", "hadoop fs -ls -R", top+"/")
			u.expect(0, "Found 1 items\n"+listed("-", "4", top+"/files/a b"), "", "hadoop fs -ls", top+"/f*")
			u.expect(0, `0  0  \S+/_SUCCESS\n4  4  \S+/files\n`, "", "hadoop fs -du", top)
			u.expect(0, "one\n", "", "hadoop fs -cat", top+"/*/a b")
			u.quietly("hadoop fs -copyToLocal", top, "./copy")
			u.expect(0, "one\n", "", "hadoop fs -cat", "copy/files/a b")
			u.quietly("hadoop fs -test -d", top)
			u.expect(1, "", "", "hadoop fs -test -f", top)

			if scheme == "absolute" || scheme == "relative" {
				u.expect(1, "", "rm: .* could be local or under hdfs_root.*\n", "hadoop fs -rm -R", top)
				u.env = nil
			}
			u.expect(0, "Deleted .*\n", "", "hadoop fs -rm -R -f -skipTrash", top)
			u.quietly("hadoop fs -rm -R -f -skipTrash", top)
			u.expect(1, "", "", "hadoop fs -test -e", top)
			for _, command := range []string{"ls", "cat", "du", "rm"} {
				u.expect(1, "", command+": `"+regexp.QuoteMeta(top)+"': No such file or directory\n", "hadoop fs -"+command, top)
			}
		})
	}
}

func TestNothingIsLostByAccident(t *testing.T) {
	u := newUser(t)
	u.write("d/a", "local\n")
	u.stdin = "kept\n"
	u.quietly("hadoop fs -put - hdfs:///d/a")
	u.expect(1, "", "put: `hdfs:///d/a': File exists\n", "hadoop fs -put d hdfs:///")
	u.expect(1, "", "copyToLocal: `d/a': File exists\n", "hadoop fs -copyToLocal hdfs:///d/a d")
	u.expect(1, "", "put: `hdfs:///d/a': Is not a directory\n", "hadoop fs -put -f d/a d/a hdfs:///d/a")
	u.expect(1, "", "touchz: .*Not a zero-length file\n", "hadoop fs -touchz hdfs:///d/a")
	u.expect(1, "", "mkdir: `hdfs:///d/a': File exists\n", "hadoop fs -mkdir -p hdfs:///d/a")
	u.expect(1, "", "mkdir: .*No such file or directory\n", "hadoop fs -mkdir hdfs:///x/y")
	u.expect(1, "", "rm: `hdfs:///d': Is a directory\n", "hadoop fs -rm hdfs:///d")
	u.expect(1, "", "rm: `hdfs:///' is a root.*\n", "hadoop fs -rm -R hdfs:///d/..")
	u.expect(1, "", "cp: .*into itself\n", "hadoop fs -cp hdfs:///d hdfs:///d/e")
	u.expect(1, "kept\nlocal\n", "cat: `none': No such file or directory\n", "hadoop fs -cat hdfs:///d/a none d/a")
	u.quietly("hadoop fs -put -f d/a hdfs:///d")
	u.expect(0, "local\n", "", "hadoop fs -cat hdfs:///d/*")
}

func TestHDFSPathsStayUnderTheirRoot(t *testing.T) {
	u := newUser(t)
	u.write("outside", "mine")
	escape := "hdfs:///../" + filepath.Base(u.dir) + "/outside"
	u.expect(1, "", "rm: .*leaves hdfs_root\n", "hadoop fs -rm", escape)
	u.expect(1, "", "put: .*leaves hdfs_root\n", "hadoop fs -put -f outside", escape)
	u.expect(1, "", `ls: .*NameNode "namenode:8020".*\n`, "hadoop fs -ls hdfs://namenode:8020/")
	u.expect(1, "", `ls: .*unknown scheme "gs".*\n`, "hadoop fs -ls gs://bucket/a")
	u.env = nil
	u.expect(1, "", "ls: .*set hdfs_root.*\n", "hadoop fs -ls hdfs:///")
	_, err := os.Stat(filepath.Join(u.dir, "outside"))
	u.must(err)
}
