package report

import (
	"io"
	"strings"
	"unicode/utf8"
)

const columnGap = 2

// Table aligns columns. It keeps a string a row, since text/tabwriter is slow on a list of 100,000 jobs.
type Table struct {
	w      io.Writer
	rows   []string // With tabs between the cells.
	widths []int
}

// NewTable starts a table, under a row of headings if there are any.
func NewTable(w io.Writer, headings ...string) *Table {
	table := &Table{w: w}
	if len(headings) > 0 {
		table.Row(headings...)
	}
	return table
}

// Row adds a row.
func (t *Table) Row(cells ...string) {
	shown := make([]string, 0, 16)
	for i, cell := range cells {
		if shown = append(shown, Line(cell)); i == len(t.widths) {
			t.widths = append(t.widths, 0)
		}
		t.widths[i] = max(t.widths[i], utf8.RuneCountInString(shown[i]))
	}
	t.rows = append(t.rows, strings.Join(shown, "\t"))
}

// Field adds a name and its value, unless that is empty.
func (t *Table) Field(name, value string) {
	if value != "" {
		t.Row(name, value)
	}
}

// Flush writes the table, with no spaces at the ends of its lines.
func (t *Table) Flush() error {
	var line []byte
	for _, row := range t.rows {
		line = line[:0]
		column, padding := 0, 0
		for cell := range strings.SplitSeq(strings.TrimRight(row, " \t"), "\t") {
			for range padding {
				line = append(line, ' ')
			}
			line = append(line, cell...)
			column, padding = column+1, t.widths[column]+columnGap-utf8.RuneCountInString(cell)
		}
		line = append(line, '\n')
		if _, err := t.w.Write(line); err != nil {
			return err
		}
	}
	return nil
}
