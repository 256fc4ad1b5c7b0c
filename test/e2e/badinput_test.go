package e2e

import (
	"strings"
	"testing"
)

func TestBadArguments(t *testing.T) {
	u := onShared(t)
	u.write("text", "a\n")
	u.write("blank", "\n \r\n")
	for _, c := range []struct {
		command string
		code    int
		says    string
	}{
		{"streaming -input missing -output out", 5, "input .*/missing does not exist"},
		{"streaming -input text -output text", 4, "output .*/text already exists"},
		{"streaming -input text -output out -bogus", 1, `unknown option "-bogus"`},
		{"run --bogus true", 1, "unknown flag: --bogus"},
		{"run --array 5-1 true", 1, "ends before it begins"},
		{"run --array 1-99999999 true", 1, "at most 10000000 items"},
		{"run --array= true", 1, "--array is empty"},
		{"run --array 1 --items text true", 1, "--array or --items, not both"},
		{"run touch out/{}", 1, "no items; give --array or --items"},
		{"run touch {} --array 1-3", 1, "before the command"},
		{"run --items blank true", 1, "holds no items"},
		{"run --items missing true", 1, "missing: no such file"},
		{"run --file missing true", 1, "missing: no such file"},
		{"run --timeout soon true", 1, `"soon" for "--timeout"`},
		{"run --env UNSET_HERE true", 1, "UNSET_HERE"},
		{"run --queue missing true", 1, `no queue "missing"`},
		{"run --retries 0 --backups true", 1, "at most once"},
		{"run", 1, "needs more arguments"},
		{"job lst", 1, "did you mean list"},
		{"job cancel", 1, "did you mean kill"},
		{"status", 1, `Did you mean this\?\s+job`},
		{"job status 17", 1, "not a job id"},
		{"job list --state done", 1, `unknown state "done": use one of PREP`},
		{"job list --server nowhere", 1, "write HOST:PORT"},
		{"init --dir out --servers 127.0.0.1:1,127.0.0.1:1", 1, "listed twice"},
	} {
		u.equal(u.exits(c.code, words(c.command), c.says).Stdout, "")
	}
	u.equal(u.list(".")+" "+u.read("text"), "blank text a\n")
}

func TestMistakenProgramsAreExplained(t *testing.T) {
	u := onShared(t)
	u.write("plain.py", "print(1)\n")
	u.exits(1, words("run plain.py"), `write \./plain\.py`)
	u.exits(1, words("run ./plain.py"), "no #! line, so /bin/sh ran it")
	u.exits(1, words("run", "echo a | wc"), "leave out the quotes or use sh -c")
}

func TestBadConfiguration(t *testing.T) {
	u := onShared(t)
	var servers []string
	for _, server := range shared.Servers {
		servers = append(servers, server.Address)
	}
	create := words("init --dir other --servers", strings.Join(servers, ","))
	u.ok(create...)
	foreign := u.read("other/client.yaml")
	u.exits(1, create, "never overwritten")
	u.equal(u.read("other/client.yaml"), foreign)

	u.write("typo.yaml", foreign+"sevrers: []\n")
	const touch = " run --workdir . touch ran"
	u.exits(1, words("--config typo.yaml"+touch), `unknown key "sevrers"`)
	u.exits(1, words("--config missing.yaml"+touch), "missing.yaml: no such file")
	u.exits(1, words("--config other/tracker.yaml"+touch), `its kind is "tracker"`)
	u.exits(1, words("--config other/client.yaml"+touch), "credentials belong to another cluster")
	u.absent("ran")
	u.exits(1, words("tracker --config other/tracker.yaml --data-dir foreign --listen 127.0.0.1:0"), "credentials belong to another cluster")
}

func TestAPortOrFolderInUse(t *testing.T) {
	u := onShared(t)
	server, tracker := shared.Servers[0], shared.Trackers[0]
	u.exits(1, words("server --data-dir new --config", server.Config), server.Address+".*already in use")
	u.exits(1, words("tracker --data-dir new --config", tracker.Config, "--listen", tracker.Address), tracker.Address+".*already in use")
	u.absent("new")
	u.exits(1, words("server --listen 127.0.0.1:0 --config", server.Config, "--data-dir", server.DataDir), "in use by another process")
	u.exits(1, words("tracker --listen 127.0.0.1:0 --config", tracker.Config, "--data-dir", tracker.DataDir), "in use by another process")
	u.ok("run", "true")
}
