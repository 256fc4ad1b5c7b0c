package timeline

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/jobtracker/jobtracker/api"
)

const (
	originUs = 1_000_000_000
	second   = 1_000_000
)

// run is an attempt, with times since the submission. With no outcome, it is still running.
type run struct {
	key          api.AttemptKey
	tracker      string
	fromUs, toUs int64
	outcome      api.Outcome
	backup       bool
	bytes        uint64
	records      int64
}

func tableOf(runs []run) *Table {
	table := NewTable(&api.JobID{Stamp: 1, Seq: 1})
	for _, r := range runs {
		table.Add(&api.Event{Type: api.Event_ATTEMPT_LAUNCHED, Attempt: r.key.ID(), Tracker: r.tracker, TimeUs: originUs + r.fromUs, Backup: r.backup})
		if r.outcome != api.Outcome_OUTCOME_UNKNOWN {
			result := &api.Result{Outcome: r.outcome, InputBytes: r.bytes, Counters: &api.Counters{}}
			result.Counters.Add(api.Counter_REDUCE_INPUT_RECORDS, r.records)
			table.Add(&api.Event{Type: api.Event_ATTEMPT_ENDED, Attempt: r.key.ID(), TimeUs: originUs + r.toUs, Result: result})
		}
	}
	return table
}

// evenRuns take a second each, one after another on each of the trackers.
func evenRuns(kind api.TaskKind, count, trackers int) []run {
	runs := make([]run, count)
	for i := range runs {
		fromUs := int64(i/trackers) * second
		runs[i] = run{
			key: api.AttemptKey{Kind: kind, Task: uint32(i)}, tracker: fmt.Sprint("node-", i%trackers),
			fromUs: fromUs, toUs: fromUs + second, outcome: api.Outcome_OUTCOME_SUCCEEDED, bytes: 1000, records: 10,
		}
	}
	return runs
}

func chartOf(runs []run, seconds int64, from, to time.Duration, elections ...*api.Election) Chart {
	endUs := originUs + seconds*second
	return tableOf(runs).Chart(NewWindow(originUs, endUs, from, to), elections, endUs)
}

func bars(chart Chart) (all []Bar) {
	for _, row := range chart.Rows {
		all = append(all, row.Bars...)
	}
	return all
}

func TestBarsAndElectionsStandAtTheirTimes(t *testing.T) {
	const succeeded = api.Outcome_OUTCOME_SUCCEEDED
	chart := chartOf([]run{
		{key: api.AttemptKey{Task: 0}, tracker: "node-10", fromUs: 0, toUs: 5 * second, outcome: api.Outcome_OUTCOME_FAILED},
		{key: api.AttemptKey{Task: 1}, tracker: "node-10", fromUs: 1 * second, toUs: 2 * second, outcome: succeeded},
		{key: api.AttemptKey{Task: 0, CleanupTry: 1}, tracker: "node-10", fromUs: 5 * second, toUs: 5*second + 1, outcome: succeeded},
		{key: api.AttemptKey{Task: 2}, tracker: "node-10", fromUs: 6 * second, toUs: 7 * second, outcome: api.Outcome_OUTCOME_RECALLED},
		{key: api.AttemptKey{Task: 3, Number: 1}, tracker: "node-9", fromUs: 8 * second, backup: true},
	}, 10, 0, 0, &api.Election{TimeUs: originUs - 1}, &api.Election{Term: 3, TimeUs: originUs + 4*second})

	var got []string
	for _, bar := range bars(chart) {
		got = append(got, fmt.Sprintf("%s %s: x %.1f+%.1f, y %d", bar.Tracker, bar.Class(), bar.X, bar.Width, bar.Y))
	}
	want := []string{
		"node-9 map running backup: x 80.0+20.0, y 0",
		"node-10 map failed: x 0.0+50.0, y 0",
		"node-10 map: x 10.0+10.0, y 14",
		"node-10 cleanup: x 50.0+0.7, y 29",
	}
	if !slices.Equal(got, want) {
		t.Errorf("the bars are\n%s", strings.Join(got, "\n"))
	}
	if len(chart.Elections) != 1 || chart.Elections[0].X != 40 {
		t.Errorf("the elections are %v", chart.Elections)
	}
	if legend := fmt.Sprint(chart.Legend()); legend != "[{map map} {running map running} {backup backup} {failed failed} {cleanup cleanup}]" {
		t.Errorf("the legend is %s", legend)
	}
}

func TestLargeJobKeepsItsOneFailureInView(t *testing.T) {
	runs := evenRuns(api.TaskKind_MAP, 50_000, 100)
	runs[31_499].outcome = api.Outcome_OUTCOME_FAILED
	chart := chartOf(runs, 500, 0, 0)
	if shown := bars(chart); len(shown) != 1 || shown[0].Key.Task != 31_499 || chart.Attempts != len(runs) {
		t.Fatalf("%d attempts have the bars %v", chart.Attempts, shown)
	}
	own, rest := chart.Rows[0], chart.Rows[maxRows-1]
	if own.Tracker != "node-99" || rest.Others != 100-(maxRows-1) {
		t.Errorf("the first and last rows are for %q and for %d others", own.Tracker, rest.Others)
	}
	if full := "M0 100" + strings.Repeat("V0h1", columns) + "V100z"; own.Outlines[0].Path != full || rest.Outlines[0].Path != full {
		t.Errorf("trackers that were always busy have the outlines\n%s\n%s", own.Outlines[0].Path, rest.Outlines[0].Path)
	}
	if zoomed := chartOf(runs, 500, 10100*time.Millisecond, 11900*time.Millisecond); zoomed.Dense || len(bars(zoomed)) != 200 {
		t.Errorf("two seconds have %d bars", len(bars(zoomed)))
	}
}

func TestChartStaysInItsBox(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		moment := rapid.Int64Range(-second, 12*second)
		kinds := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) run {
			return run{
				key:     api.AttemptKey{Kind: api.TaskKind(rapid.IntRange(0, 4).Draw(t, "kind")), CleanupTry: rapid.Uint32Range(0, 1).Draw(t, "try")},
				tracker: fmt.Sprint(rapid.IntRange(0, 40).Draw(t, "tracker")), fromUs: moment.Draw(t, "from"), toUs: moment.Draw(t, "to"),
				outcome: api.Outcome(rapid.IntRange(0, 8).Draw(t, "outcome")), backup: rapid.Bool().Draw(t, "backup"),
			}
		}), 0, 40).Draw(t, "runs")
		runs := slices.Repeat(kinds, rapid.SampledFrom([]int{1, 100}).Draw(t, "copies"))
		for i := range runs {
			runs[i].key.Task = uint32(i)
		}
		offset := rapid.OneOf(rapid.Int64(), rapid.Int64Range(0, int64(10*time.Second)))
		chart := chartOf(runs, 10, time.Duration(offset.Draw(t, "zoom from")), time.Duration(offset.Draw(t, "zoom to")))
		if len(chart.Rows) > maxRows || len(chart.Ticks) == 0 || len(chart.Ticks) > maxTicks+1 {
			t.Fatalf("%d rows and %d ticks", len(chart.Rows), len(chart.Ticks))
		}
		for _, row := range chart.Rows {
			for _, bar := range row.Bars {
				if !(bar.X >= 0 && bar.Width > 0 && bar.X+bar.Width <= 100.001 && bar.Y >= 0 && bar.Height > 0 && bar.Y+bar.Height <= row.Height) {
					t.Fatalf("a row %d high has %+v", row.Height, bar)
				}
			}
			for _, outline := range row.Outlines {
				if strings.Contains(outline.Path, "NaN") {
					t.Fatal(outline.Path)
				}
			}
		}
	})
}

func TestSkewNamesItsCause(t *testing.T) {
	slow := func(r *run) { r.toUs += 3 * second }
	for want, c := range map[string]struct {
		kind   api.TaskKind
		change func(runs []run)
	}{
		"None stands out.": {api.TaskKind_MAP, func(runs []run) { runs[5].toUs += second / 2 }},
		"Data skew: m_000005_0 had 4.0× the median input.":       {api.TaskKind_MAP, func(runs []run) { slow(&runs[5]); runs[5].bytes *= 4 }},
		"Data skew: r_000005_0 had 9.0× the median input.":       {api.TaskKind_REDUCE, func(runs []run) { slow(&runs[5]); runs[5].records *= 9 }},
		"Slow tracker: node-1 takes 4.0× as long as the others.": {api.TaskKind_MAP, func(runs []run) { slow(&runs[1]); slow(&runs[5]); slow(&runs[9]) }},
		"Straggler: m_000005_0 ran for 4.0× the median time.":    {api.TaskKind_MAP, func(runs []run) { slow(&runs[5]); runs[5].outcome = api.Outcome_OUTCOME_KILLED }},
		"Straggler: m_000005_0 ran for 9.0× the median time.":    {api.TaskKind_MAP, func(runs []run) { runs[5].outcome = api.Outcome_OUTCOME_UNKNOWN }},
	} {
		runs := evenRuns(c.kind, 12, 4)
		c.change(runs)
		if skews := tableOf(runs).Skews(originUs + 10*second); len(skews) != 1 || skews[0].Verdict != want || skews[0].Median != time.Second {
			t.Errorf("want %q, got %+v", want, skews)
		}
	}
}

func TestFreshAttemptIsNoStraggler(t *testing.T) {
	table := tableOf([]run{{toUs: 1000, outcome: api.Outcome_OUTCOME_SUCCEEDED}, {key: api.AttemptKey{Task: 1}}})
	if fresh, later := table.Skews(originUs + second)[0], table.Skews(originUs + 3*second)[0]; fresh.Skewed || !later.Skewed {
		t.Errorf("after 1 s: %s After 3 s: %s", fresh.Verdict, later.Verdict)
	}
}

func TestTickLabels(t *testing.T) {
	for at, want := range map[time.Duration]string{0: "0s", 30 * time.Second: "30s", 90 * time.Second: "1m30s", 10 * time.Minute: "10m", 2 * time.Hour: "2h"} {
		if got := (Tick{From: at}).Label(); got != want {
			t.Errorf("%s has the label %s", at, got)
		}
	}
}
