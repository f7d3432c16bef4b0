package glob

import (
	"errors"
	"io/fs"
	"iter"
	"path"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/tusk/tusk/internal/fault"
)

func tree(paths ...string) Tree[fs.FileInfo] {
	files := fstest.MapFS{}
	for _, p := range paths {
		files[p] = &fstest.MapFile{}
	}
	return Tree[fs.FileInfo]{
		Stat: func(p string) (fs.FileInfo, error) { return files.Stat(path.Join(".", p)) },
		List: func(dir string) iter.Seq2[fs.FileInfo, error] {
			return func(yield func(fs.FileInfo, error) bool) {
				entries, err := files.ReadDir(path.Join(".", dir))
				if err != nil {
					yield(nil, fault.NotFound)
				}
				for _, e := range entries {
					if !yield(e.Info()) {
						return
					}
				}
			}
		},
	}
}

func TestExpand(t *testing.T) {
	files := tree("a/x", "a/y", "a/sub/x", "b/x", "c", "odd/[1]", "odd/a,b", "odd/{q}", "odd/日本")
	for pattern, want := range map[string]string{
		`/`:               "/",
		`/*`:              "/a /b /c /odd",
		`/*/x`:            "/a/x /b/x",
		`/**/x`:           "/a/x /b/x",
		`/a/[!x]`:         "/a/y",
		`/a/[^y]`:         "/a/x",
		`/{b,a,a}/x`:      "/a/x /b/x",
		`/{a/{sub/,}x,c}`: "/a/sub/x /a/x /c",
		`/odd/??`:         "/odd/日本",
		`/odd/\[1]`:       "/odd/[1]",
		`/odd/\{q}`:       "/odd/{q}",
		`/odd/a,b`:        "/odd/a,b",
		`/odd/{a\,b,z}`:   "/odd/a,b",
		`/c/*`:            "",
		`/nope/*`:         "",
	} {
		matches, err := Expand(files, pattern)
		var got []string
		for _, m := range matches {
			got = append(got, m.Path)
		}
		if err != nil || strings.Join(got, " ") != want {
			t.Errorf("%s matches %v (%v), want %s", pattern, got, err, want)
		}
	}
}

func TestBadPatterns(t *testing.T) {
	for pattern, want := range map[string]fault.Kind{
		`/a[`:                             fault.Invalid,
		`/{a,b`:                           fault.Invalid,
		`/a\`:                             fault.Invalid,
		"/" + strings.Repeat("{a,b}", 50): fault.Limit,
	} {
		if _, err := Expand(tree("a"), pattern); !errors.Is(err, want) {
			t.Errorf("%s: %v, want %v", pattern, err, want)
		}
	}
}
