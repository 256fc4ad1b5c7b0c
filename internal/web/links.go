package web

import (
	"cmp"
	"net/url"
	"strconv"
)

// location is the page being shown, from which links to its variants are made.
type location struct{ *url.URL }

// Get returns a parameter of the query.
func (l location) Get(name string) string { return l.Query().Get(name) }

// With takes names and values in turn. An empty value removes the parameter.
func (l location) With(pairs ...string) string {
	query := l.Query()
	for i := 0; i+1 < len(pairs); i += 2 {
		if query.Set(pairs[i], pairs[i+1]); pairs[i+1] == "" {
			query.Del(pairs[i])
		}
	}
	return (&url.URL{Path: l.Path, RawQuery: query.Encode()}).String()
}

const rowsPerPage = 100

// skipped is the number of rows before the page that the query asks for.
func (l location) skipped() int {
	number, _ := strconv.ParseUint(l.Get("page"), 10, 24)
	return (int(cmp.Or(number, 1)) - 1) * rowsPerPage
}

// pager leads through a list of known length. Rows count from 1, and a link that leads nowhere is empty.
type pager struct {
	From, To, Total             int
	First, Previous, Next, Last string
}

func (l location) pager(total int) pager {
	skipped := l.skipped()
	p := pager{From: min(skipped+1, total), To: min(skipped+rowsPerPage, total), Total: total}
	pageOf := func(row int) string { return l.With("page", strconv.Itoa(row/rowsPerPage+1)) }
	if skipped > 0 {
		p.First, p.Previous = pageOf(0), pageOf(min(skipped, total)-1)
	}
	if p.To < total {
		p.Next, p.Last = pageOf(p.To), pageOf(total-1)
	}
	return p
}
