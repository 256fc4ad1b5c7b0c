//go:build browser

package browser

import (
	"bufio"
	"context"
	"fmt"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/jobtracker/jobtracker/test/testbed"
)

const patience = time.Minute

// tab is a browser that has logged in to `jobtracker ui`, on a cluster of its own.
type tab struct {
	*testing.T
	ctx     context.Context
	cluster *testbed.Cluster
	ui      *exec.Cmd
	base    string
}

func open(t *testing.T, options testbed.Options) *tab {
	b := &tab{T: t, cluster: testbed.ForTest(t, options)}
	login := b.startUI()
	b.base, _, _ = strings.Cut(login, "/?")

	limited, expire := context.WithTimeout(context.Background(), 5*patience)
	flags := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.DisableGPU, chromedp.WindowSize(wide, 900),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true))
	allocator, quit := chromedp.NewExecAllocator(limited, flags...)
	var closeTab context.CancelFunc
	b.ctx, closeTab = chromedp.NewContext(allocator)
	messages, heard := chromedp.Console(b.ctx), make(chan struct{})
	go func() {
		defer close(heard)
		for message, err := range messages {
			// A breach of the content policy or a fault in the script. Failed requests are part of these tests.
			if err == nil && message.Source != "network" {
				t.Errorf("the browser's console says: %s", message)
			}
		}
	}()
	t.Cleanup(func() {
		closeTab()
		quit()
		expire()
		<-heard
	})
	b.do(chromedp.Navigate(login))
	return b
}

func (b *tab) startUI() (login string) {
	b.ui = b.cluster.Command("ui", "--listen", "127.0.0.1:0")
	stdout, err := b.ui.StdoutPipe()
	b.must(err)
	b.must(b.ui.Start())
	b.Cleanup(b.killUI)
	login, err = bufio.NewReader(stdout).ReadString('\n')
	b.must(err)
	return strings.TrimSpace(login)
}

func (b *tab) killUI() {
	_ = b.ui.Process.Kill() // It may be gone already.
	_ = b.ui.Wait()
}

func (b *tab) must(err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

func (b *tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.Helper()
	b.must(chromedp.Do(b.ctx, steps...))
}

func (b *tab) visit(path string) {
	b.Helper()
	b.do(chromedp.Navigate(b.base + path))
}

// follow clicks on something that leads to another page, and waits for that.
func (b *tab) follow(selector string) {
	b.Helper()
	_, err := chromedp.RunResponse(b.ctx, chromedp.Click(chromedp.CSS(selector)))
	b.must(err)
}

// await waits, without loading the page again, until an expression is true.
func (b *tab) await(format string, args ...any) {
	b.Helper()
	expression := fmt.Sprintf(format, args...)
	for deadline := time.Now().Add(patience); ; time.Sleep(50 * time.Millisecond) {
		holds, err := chromedp.Run(b.ctx, chromedp.Evaluate[bool]("Boolean("+expression+")"))
		if holds {
			return
		}
		if time.Now().After(deadline) {
			text, _ := chromedp.Run(b.ctx, chromedp.Evaluate[string]("document.body.innerText"))
			b.Fatalf("never true: %s (%v). The page says:\n%s", expression, err, text)
		}
	}
}

func (b *tab) sees(selector, text string) {
	b.Helper()
	b.await(`[...document.querySelectorAll(%q)].some(e => e.checkVisibility() && e.textContent.includes(%q))`, selector, text)
}

// submit runs a command that prints a job's id.
func (b *tab) submit(command string, args ...string) string {
	b.Helper()
	result := b.cluster.Run(append([]string{command, "--detach"}, args...)...).OK(b)
	return strings.TrimSpace(result.Stdout)
}

func (b *tab) killLeader() *testbed.Node {
	b.Helper()
	leader, err := b.cluster.Leader(b.ctx)
	b.must(err)
	leader.Kill()
	return leader
}
