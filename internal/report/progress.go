package report

import (
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/jobtracker/jobtracker/api"
)

const (
	barInterval  = 100 * time.Millisecond
	lineInterval = time.Second
	barCells     = 24
	// maxFailureLines keeps a job that fails everywhere from flooding the screen.
	maxFailureLines = 20
	eraseLine       = "\r\x1b[K"
)

// Progress shows a running job: as a bar on a terminal, and otherwise as a line at most once a second.
// It is safe for concurrent use.
type Progress struct {
	w     io.Writer
	width int // 0 asks for lines.

	mu       sync.Mutex
	timer    *time.Timer // Nil once stopped.
	status   *api.JobStatus
	shown    string
	midLine  bool // Other output has left the cursor inside a line, which a bar would erase.
	failures int
	missed   map[missedFetch]bool
	// The first progress seen, from which the time left is estimated.
	baseTime time.Time
	baseDone float64
}

type missedFetch struct {
	tracker string
	output  api.AttemptKey
}

// NewProgress shows nothing until a job has run for a moment. Call Stop before writing anything else.
func NewProgress(w io.Writer) *Progress {
	p := &Progress{w: w, missed: map[missedFetch]bool{}}
	if os.Getenv("TERM") != "dumb" {
		p.width = terminalWidth(w)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.timer = time.AfterFunc(p.interval(), p.tick)
	return p
}

func (p *Progress) interval() time.Duration {
	if p.width > 0 {
		return barInterval
	}
	return lineInterval
}

// Update takes a job's news, and tells of each failed attempt in a line.
func (p *Progress) Update(job *api.JobID, update *api.JobUpdate) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, event := range update.Events {
		line := p.failureLine(job, event)
		if line == "" {
			continue
		}
		if p.failures++; p.failures <= maxFailureLines {
			p.say(line)
		} else if p.failures == maxFailureLines+1 {
			p.say("More attempts failed, and are not shown")
		}
	}
	if status := update.Status; status != nil {
		if p.status = status; p.baseTime.IsZero() && status.State == api.JobState_RUNNING {
			p.baseTime, p.baseDone = time.Now(), Done(status)
		}
	}
}

// failureLine is empty for an event that is no news.
func (p *Progress) failureLine(job *api.JobID, event *api.Event) string {
	result, tracker := event.Result, Line(event.Tracker)
	switch {
	case result.GetFailure() == nil || result.Outcome == api.Outcome_OUTCOME_FATAL:
		return ""
	case len(result.Unfetchable) == 0:
		return fmt.Sprintf("%s %s on %s: %s", job.AttemptName(event.Attempt.Key()), word(result.Outcome), tracker, Brief(result.Failure))
	}
	// Every reduce of a tracker meets the same fault.
	missed := missedFetch{tracker, result.Unfetchable[0].Key()}
	if p.missed[missed] {
		return ""
	}
	p.missed[missed] = true
	return fmt.Sprintf("Maps run again, since a reduce on tracker %q failed: %s", tracker, Line(result.Failure.Message))
}

// Say writes a line above the bar.
func (p *Progress) Say(line string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.say(line)
}

func (p *Progress) say(line string) {
	p.erase()
	fmt.Fprintln(p.w, line)
}

// Beside returns a writer to w that keeps clear of the bar, for output that may share its terminal.
func (p *Progress) Beside(w io.Writer) io.Writer { return beside{p, w} }

type beside struct {
	progress *Progress
	w        io.Writer
}

func (b beside) Write(data []byte) (int, error) {
	b.progress.mu.Lock()
	defer b.progress.mu.Unlock()
	if len(data) > 0 {
		b.progress.erase()
		b.progress.midLine = data[len(data)-1] != '\n'
	}
	return b.w.Write(data)
}

// Stop removes the bar.
func (p *Progress) Stop() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.timer != nil {
		p.timer.Stop()
		p.timer = nil
	}
	p.erase()
}

func (p *Progress) erase() {
	if p.width > 0 && p.shown != "" {
		p.shown = ""
		fmt.Fprint(p.w, eraseLine)
	}
}

func (p *Progress) tick() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.timer == nil {
		return
	}
	p.timer.Reset(p.interval())
	if p.status == nil || p.status.State.Ended() {
		return
	}
	if p.width == 0 {
		if line := ProgressLine(p.status); line != p.shown {
			p.shown = line
			fmt.Fprintln(p.w, line)
		}
	} else if bar := p.bar(time.Now()); bar != p.shown && !p.midLine {
		p.shown = bar
		fmt.Fprint(p.w, eraseLine+bar)
	}
}

// ProgressLine is " map 50% reduce 0%", or an array's counts, and why the job waits if it does.
func ProgressLine(status *api.JobStatus) string {
	text := fmt.Sprintf(" map %d%% reduce %d%%", percent(status.Maps), percent(status.Reduces))
	if status.Array {
		text = " " + TaskCounts(status)
	}
	return text + hindrance(status)
}

func percent(counts *api.TaskCounts) int { return int(100 * counts.GetProgress()) }

// hindrance says why a job stands still.
func hindrance(status *api.JobStatus) string {
	if status.Waiting == "" || status.Maps.GetRunning()+status.Reduces.GetRunning() > 0 {
		return ""
	}
	return ", waiting: " + Line(status.Waiting)
}

func (p *Progress) bar(now time.Time) string {
	fraction := min(max(Done(p.status), 0), 1)
	filled := int(fraction * barCells)
	text := fmt.Sprintf("[%s%s] %3d%%  %s", strings.Repeat("=", filled), strings.Repeat(" ", barCells-filled), int(100*fraction), TaskCounts(p.status))
	if why := hindrance(p.status); why != "" {
		text = strings.TrimPrefix(ProgressLine(p.status), " ")
	} else if spent := now.Sub(p.baseTime); fraction > p.baseDone && !p.baseTime.IsZero() && spent > time.Second {
		left := time.Duration(float64(spent) * (1 - fraction) / (fraction - p.baseDone))
		text += fmt.Sprintf(", %s left", left.Round(time.Second))
	}
	return api.Text(text, p.width-1)
}

// Done counts maps and reduces as half of the job each.
func Done(status *api.JobStatus) float64 {
	if status.Reduces.GetTotal() == 0 {
		return float64(status.Maps.GetProgress())
	}
	return float64(status.Maps.GetProgress()+status.Reduces.GetProgress()) / 2
}
