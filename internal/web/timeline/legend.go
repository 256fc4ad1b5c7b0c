package timeline

import (
	"slices"
	"strings"
)

// Swatch explains one colour.
type Swatch struct{ Name, Class string }

var swatches = []Swatch{
	{"map", "map"}, {"reduce", "reduce"}, {"running", "map running"}, {"backup", "backup"},
	{"failed", "failed"}, {"lost", "lost"}, {"killed", "killed"}, {"cleanup", "cleanup"},
	{"setup", "setup"}, {"commit", "commit"}, {"abort", "abort"},
}

// Legend explains the colours that the chart uses.
func (c Chart) Legend() []Swatch {
	used := map[string]bool{}
	for _, row := range c.Rows {
		for _, outline := range row.Outlines {
			used[outline.Class] = true
		}
		for _, bar := range row.Bars {
			for class := range strings.FieldsSeq(bar.Class()) {
				used[class] = true
			}
		}
	}
	return slices.DeleteFunc(slices.Clone(swatches), func(s Swatch) bool { return !used[s.Name] })
}
