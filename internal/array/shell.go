package array

import (
	"bytes"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
)

var shells = []string{"sh", "ash", "bash", "dash", "ksh", "zsh"}

// shellSyntax is what a shell may take for more than a plain word.
const shellSyntax = " \t\r\n|&;<>()$`\\\"'*?[]{}#~!"

// checkShellText refuses to paste an item into the script of `sh -c`, if the shell would read it as syntax.
// A script of the placeholder alone passes, since the items are then meant as commands.
func checkShellText(command []string, placeholder string, items []byte) error {
	script := shellScript(command)
	if script == placeholder || !strings.Contains(script, placeholder) {
		return nil
	}
	at := bytes.IndexAny(items, shellSyntax)
	if at < 0 {
		return nil
	}
	item, _, _ := bytes.Cut(items[bytes.LastIndexByte(items[:at], 0)+1:], []byte{0})
	return fmt.Errorf(`%s would put the item %.80q into a shell script, where it is code: write "$JOBTRACKER_ITEM" there instead`, placeholder, item)
}

// shellScript finds the script in `sh -c SCRIPT`, also after other options or a wrapper such as env.
func shellScript(command []string) string {
	shell := slices.IndexFunc(command, func(word string) bool { return slices.Contains(shells, filepath.Base(word)) })
	if shell < 0 {
		return ""
	}
	inline, words := false, command[shell+1:]
	for i := 0; i < len(words); i++ {
		switch word := words[i]; {
		case strings.HasPrefix(word, "--"):
		case strings.HasPrefix(word, "-"), strings.HasPrefix(word, "+"):
			if inline = inline || strings.Contains(word, "c"); strings.ContainsAny(word, "oO") {
				i++ // An option's name follows.
			}
		case inline:
			return word
		default:
			return ""
		}
	}
	return ""
}
