// Package report puts jobs and clusters into words for people, and into JSON for programs.
//
// Job names, counters, items and logs are users' text. Whatever this package writes for people
// has passed through Line or Text, so it cannot drive a terminal.
package report

import (
	"fmt"
	"io"
	"os"
	"strings"
	"time"
	"unicode"

	"golang.org/x/term"
	"golang.org/x/text/runes"
	"golang.org/x/text/transform"
)

// Line makes s fit on one line, with each control character shown as a symbol.
func Line(s string) string { return strings.Map(visible, s) }

// Text is Line, but keeps line ends and tabs.
func Text(s string) string { return strings.Map(visibleInText, s) }

func visible(r rune) rune {
	const controlPictures = '␀'
	switch {
	case r < ' ':
		return controlPictures + r
	case unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r):
		return unicode.ReplacementChar
	}
	return r
}

func visibleInText(r rune) rune {
	if r == '\n' || r == '\t' {
		return r
	}
	return visible(r)
}

// TextWriter passes what is written through Text. Close writes what it holds of a last, broken character.
func TextWriter(w io.Writer) io.WriteCloser { return transform.NewWriter(w, runes.Map(visibleInText)) }

// IsTerminal reports whether a person is reading w.
func IsTerminal(w io.Writer) bool { return terminalWidth(w) > 0 }

// terminalWidth is 0 for anything but a terminal.
func terminalWidth(w io.Writer) int {
	file, ok := w.(*os.File)
	if !ok || !term.IsTerminal(int(file.Fd())) {
		return 0
	}
	if width, _, err := term.GetSize(int(file.Fd())); err == nil && width > 0 {
		return width
	}
	return 80
}

// Duration rounds to what people care about.
func Duration(d time.Duration) string {
	switch {
	case d < time.Second:
		return d.Round(time.Millisecond).String()
	case d < time.Minute:
		return d.Round(100 * time.Millisecond).String()
	}
	return d.Round(time.Second).String()
}

func localTime(us int64) string {
	if us == 0 {
		return ""
	}
	return time.UnixMicro(us).Format(time.DateTime)
}

func indent(text, prefix string) string {
	return prefix + strings.ReplaceAll(Text(strings.TrimRight(text, "\r\n")), "\n", "\n"+prefix) + "\n"
}

// Count gives "1 task" or "2 tasks".
func Count[N int | uint32 | uint64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}

// word gives an enum's name without its prefix: "RUNNING" for ATTEMPT_RUNNING.
func word(value fmt.Stringer) string {
	_, rest, _ := strings.Cut(value.String(), "_")
	return rest
}
