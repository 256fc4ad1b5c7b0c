package api

import (
	"cmp"
	"slices"
	"strings"
)

// DefaultPlaceholder stands for the item, unless an array names other text.
const DefaultPlaceholder = "{}"

// CommandFor returns the words that an item's task runs. With no items, they are the command as it stands.
func (x *Array) CommandFor(item string) []string {
	words := slices.Clone(x.GetCommand())
	if len(x.GetRanges()) > 0 || x.GetItems() != nil {
		for i, word := range words {
			words[i] = strings.ReplaceAll(word, cmp.Or(x.Placeholder, DefaultPlaceholder), item)
		}
	}
	return words
}
