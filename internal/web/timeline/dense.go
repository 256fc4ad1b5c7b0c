package timeline

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/jobtracker/jobtracker/api"
)

const (
	columns       = 200
	markColumns   = 50
	outlinePixels = 30
	markPixels    = 7
)

// mark is what makes an attempt unusual. A dense row keeps the first of each mark in each stretch of time.
type mark uint8

const (
	markNone mark = iota
	markControl
	markKilled
	markCleanup
	markBackup
	markLost
	markFailed
	marks
)

func markOf(r *record) mark {
	switch state := r.state(); {
	case state == Failed:
		return markFailed
	case state == Lost:
		return markLost
	case r.backup:
		return markBackup
	case r.cleanupTry > 0:
		return markCleanup
	case state == Killed:
		return markKilled
	case !api.TaskKind(r.kind).IsWork():
		return markControl
	}
	return markNone
}

// Outline is how many maps, or reduces, ran at once: an SVG path in a box of 200 by 100.
type Outline struct {
	Class, Path string
	Height      int // pixels
}

// load is a row's busy time in each column, by task kind. Whole columns are kept as differences, so a long attempt costs no more than a short one.
type load struct {
	part, whole [2][columns + 1]float64
	marked      [marks][markColumns + 1]bool
}

// add counts an attempt, and reports whether it needs a bar.
func (l *load) add(r *record, window Window, nowUs int64) bool {
	from, to := window.percent(r.startUs)*columns/100, window.percent(r.endOr(nowUs))*columns/100
	if first, last := int(from), int(to); r.key(0).TakesSlot() && !r.mayBeQueued(nowUs) {
		l.whole[r.kind][first]++
		l.whole[r.kind][last]--
		l.part[r.kind][first] -= from - float64(first)
		l.part[r.kind][last] += to - float64(last)
	}
	mark := markOf(r)
	marked := &l.marked[mark][int(from)*markColumns/columns]
	if mark == markNone || *marked {
		return false
	}
	*marked = true
	return true
}

// busy is the mean number of attempts running in each column, on one of the row's trackers.
func (r *Row) busy(kind api.TaskKind) (busy [columns]float64) {
	var running float64
	for i := range busy {
		running += r.load.whole[kind][i]
		busy[i] = (running + r.load.part[kind][i]) / float64(max(r.Others, 1))
	}
	return busy
}

var workKinds = [...]api.TaskKind{api.TaskKind_MAP, api.TaskKind_REDUCE}

// drawDense puts a lane for each mark under the outlines. All rows share one scale.
func (t *Table) drawDense(row *Row, rows []*Row, window Window, nowUs int64) {
	var peak float64
	for _, other := range rows {
		for _, kind := range workKinds {
			busy := other.busy(kind)
			peak = max(peak, slices.Max(busy[:]))
		}
	}
	for _, kind := range workKinds {
		if busy := row.busy(kind); slices.Max(busy[:]) > 0 {
			row.Outlines = append(row.Outlines, Outline{kindOf(api.AttemptKey{Kind: kind}), outline(busy[:], peak), outlinePixels})
		}
	}
	row.Height = outlinePixels + 1
	slices.SortStableFunc(row.records, func(a, b *record) int { return cmp.Compare(markOf(b), markOf(a)) })
	for i, r := range row.records {
		if i == 0 || markOf(r) != markOf(row.records[i-1]) {
			row.Height += markPixels
		}
		row.Bars = append(row.Bars, t.bar(r, window, nowUs, row.Height-markPixels, markPixels-1))
	}
}

func outline(busy []float64, peak float64) string {
	var path strings.Builder
	path.WriteString("M0 100")
	for _, running := range busy {
		height := 100 * running / peak
		if running > 1e-9 { // Any work shows, beside a much busier tracker too.
			height = max(height, 4)
		}
		fmt.Fprintf(&path, "V%.0fh1", 100-height)
	}
	return path.String() + "V100z"
}
