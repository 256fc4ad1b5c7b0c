//go:build browser

package browser

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/jobtracker/jobtracker/test/testbed"
)

var shots = flag.String("shots", "", "save a screenshot of each page, in each look, in this folder")

const (
	wide   = 1240
	narrow = 360
)

// TestEventfulJob watches a job with a failure, a backup, a hot key and a leader kill, and then looks at every page.
func TestEventfulJob(t *testing.T) {
	b := open(t, testbed.Options{Trackers: 3, Slots: 3})
	job := b.submitWebLogJob()
	b.visit("/jobs/" + job)
	b.sees(".chart rect.failed", "")
	b.killLeader()
	b.sees(".chart .elections", "new leader")
	b.sees("h1 .badge", "succeeded")
	for _, class := range []string{"setup", "map.killed", "map.backup", "cleanup", "reduce", "commit"} {
		b.sees(".chart rect."+class, "")
	}
	b.sees("#skew", "Data skew: r_")
	b.sees("#counters", "Days read")

	b.follow(".chart .axis a:nth-child(2)")
	b.sees("#timeline", "Show the whole job")
	b.await(`!document.querySelector(".chart .commit")`)
	b.visit("/jobs/" + job)
	b.follow(".chart rect.failed")
	b.sees("#stderr", "connection reset by peer")

	failed := b.submit("run", "--array", "1-2000", "--keep-going", "--name", strings.Repeat("a-long-name-", 30), "--",
		"sh", "-c", `[ $(($1 % 450)) != 0 ] || { echo "no solution for $1" >&2; exit 3; }`, "sh", "{}")
	b.cluster.Run("job", "wait", failed)
	live := b.submit("run", "--array", "1-100", "--name", "nightly export", "--", "sleep", "600")
	b.lookAt(map[string]string{
		"cluster": "/", "jobs": "/jobs", "trackers": "/trackers", "missing": "/nothing",
		"job": "/jobs/" + job, "job-failed": "/jobs/" + failed, "job-live": "/jobs/" + live,
		"attempts": "/jobs/" + job + "/attempts", "configuration": "/jobs/" + job + "/configuration",
		"attempt": firstAttempt(job, "m_000007"), "attempt-live": firstAttempt(live, "m_000000"),
	})
}

func (b *tab) submitWebLogJob() string {
	dir := b.TempDir()
	var log strings.Builder
	for page := 1; page <= 200; page++ {
		log.WriteString(strings.Repeat(fmt.Sprintf("/page/%d\n", page), 1+1000/(page*page*page)))
	}
	for day := range 24 {
		b.must(os.WriteFile(filepath.Join(dir, fmt.Sprintf("day-%02d.log", day)), []byte(log.String()), 0o644))
	}
	return b.submit("streaming", "-D", "mapreduce.job.name=top pages by day", "-input", filepath.Join(dir, "*.log"), "-output", filepath.Join(dir, "top"),
		"-file", "testdata/map.sh", "-file", "testdata/reduce.sh", "-mapper", "map.sh", "-reducer", "reduce.sh", "-numReduceTasks", "6")
}

// lookAt checks that each page takes on each look, fits its screen, and loads nothing from elsewhere.
func (b *tab) lookAt(pages map[string]string) {
	for scheme, background := range map[string]string{"light": "rgb(245, 246, 249)", "dark": "rgb(14, 17, 23)"} {
		_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
			Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
		})
		b.must(err)
		for name, path := range pages {
			b.visit(path)
			b.await(`getComputedStyle(document.documentElement).backgroundColor === %q`, background)
			b.await(`performance.getEntriesByType("resource").every(r => r.name.startsWith(location.origin))`)
			for _, width := range []int64{wide, narrow} {
				b.do(chromedp.EmulateViewport(width, 760))
				b.await(`[document.documentElement, ...document.querySelectorAll(".card")].every(e => e.scrollWidth <= e.clientWidth) // %s at %d`+"\n", name, width)
				b.saveShot(fmt.Sprintf("%s-%s-%d.png", name, scheme, width))
			}
		}
	}
}

func (b *tab) saveShot(name string) {
	if *shots != "" {
		png, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
		b.must(err)
		b.must(os.WriteFile(filepath.Join(*shots, name), png, 0o644))
	}
}
