package e2e

import (
	"net/http"
	"net/http/cookiejar"
	"syscall"
	"testing"

	"github.com/jobtracker/jobtracker/internal/local"
	"github.com/jobtracker/jobtracker/internal/report"
)

func (u *user) startDev() (*background, local.DevCluster) {
	u.Helper()
	dev := u.start(words("dev --json --dir cluster --ui-listen 127.0.0.1:0")...)
	dev.awaitSaying(`\}\n|jobtracker: `)
	cluster := decode[local.DevCluster](u, dev.stdout.String()+dev.stderr.String())
	u.config = cluster.Config
	return dev, cluster
}

func TestDev(t *testing.T) {
	t.Parallel()
	u := newUser(t, nil)
	dev, cluster := u.startDev()
	view := decode[report.Cluster](u, u.ok("cluster", "status", "--json"))
	if len(view.Servers) != 3 || len(view.Trackers) != 2 {
		t.Fatalf("the cluster is %+v", view)
	}
	jar, err := cookiejar.New(nil)
	u.must(err)
	page, err := (&http.Client{Jar: jar}).Get(cluster.Dashboard)
	u.must(err)
	defer page.Body.Close()
	u.equal(page.Status, "200 OK")
	u.exits(1, words("dev --dir cluster --ui-listen 127.0.0.1:0"), "in use by another `jobtracker dev`")

	for _, node := range cluster.Nodes {
		if node.Address == view.Leader {
			u.must(syscall.Kill(node.PID, syscall.SIGKILL))
		}
	}
	id := jobIn(u.exits(0, words("run true")).Stderr)
	dev.awaitSaying(`server-\d is back`)
	dev.signal(syscall.SIGINT)
	dev.exits(0)
	for _, node := range cluster.Nodes {
		if syscall.Kill(node.PID, 0) == nil {
			t.Errorf("%s lives on", node.Name)
		}
	}

	dev, _ = u.startDev()
	u.equal(u.status(id).State, "SUCCEEDED")
	dev.signal(syscall.SIGTERM)
	dev.exits(0)
}

func TestDevForOneCommand(t *testing.T) {
	t.Parallel()
	u := newUser(t, nil)
	u.env = []string{"TMPDIR=" + u.dir, "JOBTRACKER_SERVER=127.0.0.1:1"}
	const dev = "dev --trackers 1 --ui-listen 127.0.0.1:0 --"
	u.exits(1, words("dev stop"), "a command to run follows --")
	u.exits(1, words(dev+" no-such-program"), "no-such-program.*not found")
	u.equal(u.exits(7, words(dev+" sh -c", `"$0" job wait --stdout $("$0" run --detach echo done); exit 7`, shared.Binary)).Stdout, "done\n")

	term := u.openTerminal(words(dev, shared.Binary, "run", "sleep", "100")...)
	term.awaitSaying("Running job")
	_, err := term.keyboard.WriteString(controlC)
	u.must(err)
	u.matches(term.screen(130), "KILLED")
	u.equal(u.list("."), "")
}
