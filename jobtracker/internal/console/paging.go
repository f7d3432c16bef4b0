package console

import (
	"net/url"
	"strconv"

	"github.com/tusk/tusk/internal/base/errcode"
)

const rowsPerPage = 50

// A pager says which rows of a list a page shows, and links to the previous and next pages.
type pager struct {
	Total    int    `json:"total"`
	First    int    `json:"first"` // the number of the first row shown, counting from 1
	Last     int    `json:"last"`
	Previous string `json:"previous,omitempty"`
	Next     string `json:"next,omitempty"`
}

// paged returns the page of rows that r's "page" parameter asks for, or the last page if that number is too large.
func paged[T any](r request, rows []T) ([]T, pager, error) {
	asked, err := r.number("page")
	last := max(len(rows)-1, 0)/rowsPerPage + 1
	n := int(min(max(asked, 1), int64(last)))
	from, to := (n-1)*rowsPerPage, min(n*rowsPerPage, len(rows))
	p := pager{Total: len(rows), First: min(from+1, to), Last: to}
	if n > 1 {
		p.Previous = r.with("page", strconv.Itoa(n-1))
	}
	if n < last {
		p.Next = r.with("page", strconv.Itoa(n+1))
	}
	return rows[from:to], p, err
}

// number returns the value of a non-negative integer query parameter, or 0 if the parameter is absent.
func (r request) number(key string) (int64, error) {
	text := r.URL.Query().Get(key)
	n, err := strconv.ParseUint(text, 10, 63)
	if err != nil && text != "" {
		return 0, errcode.Invalid.Errorf("%s must be a whole number, not %.40q", key, text)
	}
	return int64(n), nil
}

// with returns r's address with one parameter changed, or removed if value is empty.
func (r request) with(key, value string) string {
	query := r.URL.Query()
	if query.Set(key, value); value == "" {
		query.Del(key)
	}
	return (&url.URL{Path: r.URL.Path, RawQuery: query.Encode()}).RequestURI()
}
