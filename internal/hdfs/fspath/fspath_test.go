package fspath

import (
	"path"
	"strings"
	"testing"
	"unicode/utf8"
)

// FuzzSplit checks that each file has one spelling.
func FuzzSplit(f *testing.F) {
	for _, seed := range []string{"/", "/a/b", "", "a", "//", "/a/", "/a/../b", "/./a", "/\xff", strings.Repeat("/a", MaxDepth+1), "/" + strings.Repeat("a", MaxLength)} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, p string) {
		names, err := Split(p)
		want := path.IsAbs(p) && path.Clean(p) == p && utf8.ValidString(p) && len(p) <= MaxLength && strings.Count(p, "/") <= MaxDepth
		if (err == nil) != want || want && ("/"+strings.Join(names, "/") != p || !Within(p, path.Dir(p))) {
			t.Errorf("got %q, %v", names, err)
		}
	})
}
