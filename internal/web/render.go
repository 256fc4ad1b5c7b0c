package web

import (
	"bytes"
	"embed"
	"fmt"
	"html/template"
	"net/http"
	"reflect"
	"strings"
	"sync"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/jobtracker/jobtracker/internal/report"
	"github.com/jobtracker/jobtracker/internal/web/timeline"
)

//go:embed templates static
var files embed.FS

// page is what templates/layout.html is given.
type page struct {
	template string // The file that defines the page's body.
	Title    string
	Section  string // The link to mark in the top bar.
	User     string // Empty before login.
	Live     bool   // It may yet change.
	Body     any
}

// templates are parsed at first use, since every command of the binary would pay for an init.
var templates = sync.OnceValue(func() map[string]*template.Template {
	shared := template.Must(template.New("layout.html").Funcs(functions()).ParseFS(files, "templates/layout.html", "templates/parts.html"))
	pages := map[string]*template.Template{}
	for _, name := range []string{"overview", "trackers", "jobs", "job", "attempts", "attempt", "configuration", "problem"} {
		pages[name] = template.Must(template.Must(shared.Clone()).ParseFS(files, "templates/"+name+".html"))
	}
	return pages
})

func render(w http.ResponseWriter, status int, p page) {
	var html bytes.Buffer
	if err := templates()[p.template].Execute(&html, p); err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	_, _ = html.WriteTo(w) // The browser may have left.
}

func functions() template.FuncMap {
	return template.FuncMap{
		// Users' words lose their control characters, and outside logs their secrets too.
		"line":       func(s string) string { return report.Line(hideSecrets(s)) },
		"message":    func(s string) string { return report.Text(hideSecrets(s)) },
		"log":        logText,
		"words":      words,
		"sentence":   sentence,
		"text":       report.Text,
		"quotations": quotations,
		"tooltip":    tooltip,

		"number":  func(n any) string { return humanize.Comma(int64(asFloat(n))) },
		"integer": humanize.Comma,
		"bytes":   humanize.IBytes,
		"percent": func(fraction any) int { return int(100 * asFloat(fraction)) },
		"x":       func(percentage float64) string { return fmt.Sprintf("%.2f%%", percentage) },
		"speed":   func(slowness float32) string { return fmt.Sprintf("%.2f×", 1/slowness) },

		"duration": duration,
		"clock":    func(us int64) string { return time.UnixMicro(us).Format("2 Jan 2006, 15:04:05 MST") },
		"ago":      ago,

		"elapsed":    report.Elapsed,
		"taskCounts": report.TaskCounts,
		"done":       report.Done,
		"busySlots":  busySlots,
	}
}

// asFloat takes any kind of number, since templates cannot convert.
func asFloat(number any) float64 {
	return reflect.ValueOf(number).Convert(reflect.TypeFor[float64]()).Float()
}

// words gives "set aside" for SET_ASIDE.
func words(value any) string { return strings.ReplaceAll(strings.ToLower(fmt.Sprint(value)), "_", " ") }

// sentence gives a message a capital, unless it starts with an id or a path.
func sentence(text string) string {
	if first, _, _ := strings.Cut(text, " "); first == "" || strings.Trim(first, "abcdefghijklmnopqrstuvwxyz") != "" {
		return text
	}
	return strings.ToUpper(text[:1]) + text[1:]
}

type span struct {
	Text   string
	Quoted bool
}

// quotations finds what a message puts in backquotes. If they do not pair up, it is all plain.
func quotations(text string) (spans []span) {
	if strings.Count(text, "`")%2 == 1 {
		return []span{{Text: text}}
	}
	for i, part := range strings.Split(text, "`") {
		spans = append(spans, span{part, i%2 == 1})
	}
	return spans
}

func logText(log []byte) string {
	return report.Text(strings.TrimRight(strings.ReplaceAll(string(log), "\r\n", "\n"), "\n"))
}

// duration keeps the fractions of a millisecond in which short tasks differ.
func duration(d time.Duration) string {
	if d > 0 && d < 10*time.Millisecond {
		return fmt.Sprintf("%.1fms", max(d.Seconds()*1000, 0.1))
	}
	return report.Duration(d)
}

func tooltip(a timeline.Attempt) string {
	text := fmt.Sprintf("%s: %s, %s, %s", a.Key, a.Kind(), a.Outcome, duration(a.Time))
	if a.Backup {
		text += ", a backup"
	}
	if a.Note != "" {
		text += "\n" + report.Line(hideSecrets(a.Note))
	}
	return text
}

func ago(us int64) string {
	then := time.UnixMicro(us)
	if time.Since(then) < 2*time.Second {
		return "just now"
	}
	return humanize.Time(then)
}
