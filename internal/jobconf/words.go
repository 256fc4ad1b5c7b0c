package jobconf

import (
	"errors"
	"fmt"
	"strings"
)

// splitWords cuts a command at spaces. Quotes group, and the pieces of a word join as in a shell.
// A backslash is an ordinary character, but for a shell's way to put a single quote after a quoted piece.
func splitWords(command string) (words []string, err error) {
	for rest := strings.TrimLeft(command, " "); rest != ""; rest = strings.TrimLeft(rest, " ") {
		var word string
		if word, rest, err = cutWord(rest); err != nil {
			return nil, err
		}
		words = append(words, word)
	}
	if len(words) == 0 || words[0] == "" {
		return nil, errors.New("the command is empty")
	}
	return words, nil
}

func cutWord(text string) (word, rest string, err error) {
	var joined strings.Builder
	for text != "" && text[0] != ' ' {
		quote := text[:1]
		if quote != `'` && quote != `"` {
			joined.WriteString(quote)
			text = text[1:]
			continue
		}
		piece, after, closed := strings.Cut(text[1:], quote)
		if !closed {
			return "", "", fmt.Errorf("the quote %s is not closed; close it, or put it within the other kind of quote", quote)
		}
		joined.WriteString(piece)
		for text = after; quote == `'` && strings.HasPrefix(text, `\'`); text = text[2:] {
			joined.WriteString(quote)
		}
	}
	return joined.String(), text, nil
}
