//go:build browser

package browser

import (
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/jobtracker/jobtracker/test/testbed"
)

func TestOpenPageOutlivesServers(t *testing.T) {
	b := open(t, testbed.Options{})
	b.await(`location.search === "" && document.cookie === "" && (window.neverReloaded = true)`)
	job := b.submit("run", "--name", "through it all", "--", "sleep", "600")
	b.sees("#running", "through it all")

	first := b.killLeader()
	b.await(`![undefined, %q].includes(document.getElementById("leader")?.textContent)`, first.Address)
	b.sees("#servers", "unreachable")
	b.await(`document.querySelectorAll("#elections tbody tr").length > 1`)

	b.killLeader()
	b.sees("#leaderless", "No leader")
	b.cluster.Follower(nil).Kill()
	b.sees("#stale", "Not up to date")
	b.sees("#servers", first.Address)

	b.must(b.cluster.Start())
	b.sees("#running", job)
	b.await(`document.getElementById("stale").hidden && window.neverReloaded`)

	b.killUI()
	b.sees("#stale", "The dashboard does not answer")
}

func TestControls(t *testing.T) {
	b := open(t, testbed.Options{Servers: 1})
	b.submit("run", "--name", "needle", "--", "sleep", "600")
	b.visit("/jobs")
	b.do(chromedp.SendKeys(chromedp.CSS("[name=q]"), "nee"))
	b.submit("run", "--name", "hay", "--", "true")
	b.sees("table", "hay")
	b.await(`document.activeElement.value === "nee"`) // An update leaves what is being typed alone.
	b.follow(".joined button")
	b.await(`document.querySelectorAll("tbody tr").length === 1`)
	b.follow("tbody a")

	b.do(chromedp.SetValue(chromedp.CSS("[name=priority]"), "HIGH"))
	b.follow("#set-priority")
	b.sees("#priority", "high priority")

	b.do(chromedp.Click(chromedp.CSS("#kill")))
	b.await(`(window.earlier ??= document.querySelector(".facts").textContent) !== document.querySelector(".facts").textContent`)
	b.sees("#confirm-kill", "Kill this job?") // It stays open through an update.
	b.follow("#confirm-kill .solid")
	b.sees("h1 .badge", "killed")
	b.await(`!document.querySelector("main").hasAttribute("data-live")`)
}

func TestUsersTextStaysText(t *testing.T) {
	const markup = `</title></pre>"'><img id=made src=x><script id=made>1</script>`
	b := open(t, testbed.Options{Servers: 1, Trackers: 1})
	job := b.submit("run", "--name", markup, "--env", "NAME="+markup, "--",
		"sh", "-c", `echo "$1"; printf '%s\n' "reporter:counter:$1,$1,1" "reporter:status:$1" "$1" >&2; exit 1`, "sh", markup)
	b.sees("#recent", markup) // This one came by an update.
	b.await(`!document.getElementById("made")`)
	for path, selectors := range map[string][]string{
		"/jobs":                           {"tbody"},
		"/jobs/" + job:                    {"h1", "#failure pre"},
		"/jobs/" + job + "/attempts":      {".note"},
		"/jobs/" + job + "/configuration": {"dd"},
		firstAttempt(job, "m_000000"):     {"#stderr", "#stdout", "#counters h3", "#counters dt"},
	} {
		b.visit(path)
		for _, selector := range selectors {
			b.sees(selector, markup)
		}
		b.await(`!document.getElementById("made")`)
	}
}

func firstAttempt(job, task string) string {
	return "/attempts/attempt" + strings.TrimPrefix(job, "job") + "_" + task + "_0"
}
