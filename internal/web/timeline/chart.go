package timeline

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/jobtracker/jobtracker/api"
)

const (
	maxBars    = 1200 // With more attempts in view, a row shows how busy its tracker was.
	maxRows    = 24
	maxLanes   = 16
	rowPixels  = 72
	lanePixels = 14
)

// Chart is a job's attempts within a window of time. Each X and Width is a percentage of the window.
type Chart struct {
	Rows      []*Row
	Ticks     []Tick
	Elections []Election
	Attempts  int  // in the window
	Dense     bool // Rows have outlines, and bars only for what is unusual.
}

// Row is one tracker, or all that did not get a row of their own.
type Row struct {
	Tracker  string // Empty if it stands for several.
	Others   int
	Attempts int
	Height   int // pixels
	Bars     []Bar
	Outlines []Outline

	records []*record
	load    *load
}

// Bar is an attempt. Y and Height are pixels.
type Bar struct {
	Attempt
	X, Width  float64
	Y, Height int
}

// Election is a change of leader.
type Election struct {
	*api.Election
	X        float64
	Labelled bool // False where the label would run into the last one.
}

// Chart lays out the attempts that overlap the window.
func (t *Table) Chart(window Window, elections []*api.Election, nowUs int64) Chart {
	chart := Chart{Ticks: window.ticks(), Elections: window.place(elections)}
	var rowOf []*Row
	chart.Rows, rowOf = t.rows(window, nowUs)
	for _, row := range chart.Rows {
		chart.Attempts += row.Attempts
	}
	chart.Dense = chart.Attempts > maxBars
	for i := range t.records {
		r := &t.records[i]
		if !window.shows(r, nowUs) {
			continue
		}
		if row := rowOf[r.tracker]; !chart.Dense || row.load.add(r, window, nowUs) {
			row.records = append(row.records, r)
		}
	}
	for _, row := range chart.Rows {
		if chart.Dense {
			t.drawDense(row, chart.Rows, window, nowUs)
		} else {
			t.drawLanes(row, window, nowUs)
		}
	}
	return chart
}

func (w Window) place(elections []*api.Election) (placed []Election) {
	const labelWidth = 28 // on a narrow screen
	var free float64
	for _, election := range elections {
		if x := w.percent(election.TimeUs); x > 0 && x < 100 {
			if placed = append(placed, Election{election, x, x >= free}); x >= free {
				free = x + labelWidth
			}
		}
	}
	return placed
}

// rows gives the trackers with the most trouble a row each, and maps every tracker's number to its row.
func (t *Table) rows(window Window, nowUs int64) (rows, rowOf []*Row) {
	attempts, troubles := make([]int, len(t.trackers.list)), make([]int, len(t.trackers.list))
	var used []uint32
	for i := range t.records {
		if r := &t.records[i]; window.shows(r, nowUs) {
			if attempts[r.tracker]++; attempts[r.tracker] == 1 {
				used = append(used, r.tracker)
			}
			if markOf(r) > markControl {
				troubles[r.tracker]++
			}
		}
	}
	byName := func(a, b uint32) int { return CompareNames(t.trackers.list[a], t.trackers.list[b]) }
	slices.SortFunc(used, func(a, b uint32) int { return cmp.Or(cmp.Compare(troubles[b], troubles[a]), byName(a, b)) })
	own := len(used)
	if own > maxRows {
		own = maxRows - 1
	} else {
		slices.SortFunc(used, byName)
	}
	rowOf = make([]*Row, len(attempts))
	for place, tracker := range used {
		if place < own {
			rows = append(rows, &Row{Tracker: t.trackers.list[tracker], load: new(load)})
		} else if place == own {
			rows = append(rows, &Row{Others: len(used) - own, load: new(load)})
		}
		rowOf[tracker] = rows[len(rows)-1]
		rowOf[tracker].Attempts += attempts[tracker]
	}
	return rows, rowOf
}

// CompareNames puts node-9 before node-10.
func CompareNames(a, b string) int {
	const digits = "0123456789"
	return cmp.Or(cmp.Compare(strings.TrimRight(a, digits), strings.TrimRight(b, digits)), cmp.Compare(len(a), len(b)), cmp.Compare(a, b))
}

// drawLanes stacks the attempts that overlap in time. Those that take no slot are brief, and get a lane below so as to be seen.
func (t *Table) drawLanes(row *Row, window Window, nowUs int64) {
	slices.SortStableFunc(row.records, func(a, b *record) int { return cmp.Compare(a.startUs, b.startUs) })
	var laneEnds []int64
	var chores []*record
	for _, r := range row.records {
		if !r.key(0).TakesSlot() {
			chores = append(chores, r)
			continue
		}
		// Ends are stamped as they are logged, so neighbours in one slot can seem to overlap a little.
		slackUs := (r.endOr(nowUs) - r.startUs) / 10
		lane := slices.IndexFunc(laneEnds, func(endUs int64) bool { return endUs <= r.startUs+slackUs })
		switch {
		case lane >= 0:
		case len(laneEnds) < maxLanes:
			lane, laneEnds = len(laneEnds), append(laneEnds, 0)
		default:
			lane = slices.Index(laneEnds, slices.Min(laneEnds))
		}
		laneEnds[lane] = r.endOr(nowUs)
		row.Bars = append(row.Bars, t.bar(r, window, nowUs, lane, 0))
	}
	pixels := min(lanePixels, max(rowPixels/max(len(laneEnds), 1), 6))
	row.Height = pixels * len(laneEnds)
	for i := range row.Bars {
		row.Bars[i].Y, row.Bars[i].Height = row.Bars[i].Y*pixels, pixels-1
	}
	for _, r := range chores {
		row.Bars = append(row.Bars, t.bar(r, window, nowUs, row.Height+1, markPixels))
	}
	if len(chores) > 0 {
		row.Height += markPixels + 1
	}
}

func (t *Table) bar(r *record, window Window, nowUs int64, y, height int) Bar {
	minWidth := 0.2
	if markOf(r) != markNone {
		minWidth = 0.7
	}
	x := min(window.percent(r.startUs), 100-minWidth)
	return Bar{t.attempt(r, nowUs), x, max(window.percent(r.endOr(nowUs))-x, minWidth), y, height}
}

// Class gives the bar's colour in the style sheet: its fate if that was bad, or else its kind.
func (b Bar) Class() string {
	class := b.Kind()
	if b.Outcome != Succeeded {
		class = fmt.Sprint(class, " ", b.Outcome)
	}
	if b.Backup {
		class += " backup"
	}
	return class
}
