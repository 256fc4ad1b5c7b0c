package jobconf

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestWords(t *testing.T) {
	for command, want := range map[string][]string{
		"  a   b ":            {"a", "b"},
		"a\tb\nc":             {"a\tb\nc"},
		`a x\ y $HOME * |`:    {"a", `x\`, "y", "$HOME", "*", "|"},
		`a -F',' x"b c"d ''`:  {"a", "-F,", "xb cd", ""},
		`a 'it'\''s' 'x'\'`:   {"a", "it's", "x'"},
		`a 'it'"'"'s' '\' ""`: {"a", "it's", `\`, ""},
	} {
		if got, err := splitWords(command); !slices.Equal(got, want) {
			t.Errorf("%s: got %q, %v", command, got, err)
		}
	}
}

func quote(word string) string { return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'" }

func TestPiecesJoinAsInAShell(t *testing.T) {
	piece := rapid.OneOf(
		rapid.StringMatching(`[a-z,=-]{1,3}`), rapid.StringMatching(`"[a ']{0,3}"`), rapid.Map(rapid.StringMatching(`[a '"\\$]{0,4}`), quote), rapid.Just(" "))
	rapid.Check(t, func(t *rapid.T) {
		command := "first " + strings.Join(rapid.SliceOfN(piece, 0, 8).Draw(t, "pieces"), "")
		want, shellErr := exec.Command("sh", "-c", `printf '%s\n' `+command).Output()
		if words, err := splitWords(command); err != nil || shellErr != nil || strings.Join(words, "\n")+"\n" != string(want) {
			t.Fatalf("got %q, %v; the shell gave %q, %v", words, err, want, shellErr)
		}
	})
}

func FuzzWordsSurviveQuoting(f *testing.F) {
	f.Add(`sed -e "s/ & /'s /" 'it'\''s' \`)
	f.Fuzz(func(t *testing.T, command string) {
		words, err := splitWords(command)
		if err != nil {
			return
		}
		quoted := ""
		for _, word := range words {
			quoted += quote(word) + " "
		}
		if again, err := splitWords(quoted); !slices.Equal(again, words) {
			t.Errorf("%q became %q, %v", words, again, err)
		}
	})
}
