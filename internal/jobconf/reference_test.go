package jobconf

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"
)

var rewrite = flag.Bool("rewrite", false, "rewrite the tables of docs/properties.md")

const referencePath = "../../docs/properties.md"

// sections are the page's headings, by treatment.
var sections = []struct{ heading, introduction, columns string }{
	obeyed:   {"Obeyed", "", "| Names | Default | Meaning |\n|---|---|---|"},
	provided: {"Set for each task", "A task also finds the real number of maps in `mapred.map.tasks`.\n\n", "| Names | Value |\n|---|---|"},
	noted:    {"Accepted with a note", "", "| Names | Why it has no effect |\n|---|---|"},
	needless: {"Accepted in silence", "These tune parts of Hadoop that have no counterpart here, and do not change the output.\n\n", "| Names | Why it has no effect |\n|---|---|"},
	refused:  {"Refused", "These would change the output. Any value but those allowed stops the submission, with exit code 3.\n\n", "| Names | Allowed | Why |\n|---|---|---|"},
}

func code(values []string, between string) string {
	var cells []string
	for _, value := range values {
		if value == "\t" {
			cells = append(cells, "tab")
		} else if value != "" {
			cells = append(cells, "`"+value+"`")
		}
	}
	return strings.Join(cells, between)
}

func row(p *property) string {
	cells := []string{code(p.names, "<br>")}
	switch p.treatment {
	case obeyed:
		cells = append(cells, code([]string{className(p.fallback)}, ""))
	case refused:
		cells = append(cells, code(p.harmless, ", "))
	}
	return "| " + strings.Join(append(cells, p.about), " | ") + " |\n"
}

func TestTheReferenceFollowsTheTable(t *testing.T) {
	page, err := os.ReadFile(referencePath)
	if err != nil {
		t.Fatal(err)
	}
	want, _, _ := strings.Cut(string(page), "\n## "+sections[0].heading)
	for kind, section := range sections {
		want += fmt.Sprintf("\n## %s\n\n%s%s\n", section.heading, section.introduction, section.columns)
		for _, p := range table {
			if p.treatment == treatment(kind) {
				want += row(p)
			}
		}
	}
	if *rewrite {
		err = os.WriteFile(referencePath, []byte(want), 0o644)
	} else if want != string(page) {
		t.Error("docs/properties.md is stale; run `go test ./internal/jobconf -rewrite`")
	}
	if err != nil {
		t.Fatal(err)
	}
}
