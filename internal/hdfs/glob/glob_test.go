package glob

import (
	"errors"
	"io/fs"
	"iter"
	"path"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"unicode/utf8"

	"github.com/tusk/tusk/internal/base/errcode"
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
					yield(nil, errcode.NotFound)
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
	for pattern, want := range map[string]errcode.Kind{
		`/a[`:                             errcode.Invalid,
		`/{a,b`:                           errcode.Invalid,
		`/a\`:                             errcode.Invalid,
		"/" + strings.Repeat("{a,b}", 50): errcode.Limit,
	} {
		if _, err := Expand(tree("a"), pattern); !errors.Is(err, want) {
			t.Errorf("%s: %v, want %v", pattern, err, want)
		}
	}
}

func TestLongAlternativesAreRefused(t *testing.T) {
	for _, pattern := range []string{strings.Repeat("{a}", 100_000), strings.Repeat("{a,b}", 13) + strings.Repeat("x", 100_000)} {
		if _, err := Compile(pattern); !errors.Is(err, errcode.Limit) {
			t.Errorf("%.20s…: got %v", pattern, err)
		}
	}
}

// FuzzExpand checks that the search finds just the names that the pattern matches.
func FuzzExpand(f *testing.F) {
	names := []string{"a", "ab", "b", "b,c", "[x]", "{", "é*", `\`}
	for _, seed := range []string{"*", "{a,b{,\\,c}}", "[!a]*", `\[x\]`, "?\\*", "{", "[a-", "{/a,..}/*"} {
		f.Add(seed)
	}
	files := tree(names...)
	f.Fuzz(func(t *testing.T, pattern string) {
		if itself, err := Compile(Escape(pattern)); utf8.ValidString(pattern) && (err != nil || !itself(pattern) || HasWildcard(Escape(pattern))) {
			t.Errorf("escaped as %q, it does not stand for itself: %v", Escape(pattern), err)
		}
		matches, compileErr := Compile(pattern)
		found, err := Expand(files, "/"+pattern)
		if err != nil && compileErr == nil && !strings.Contains(pattern, "/") && !errors.Is(err, fs.ErrInvalid) && !errors.Is(err, errcode.Limit) {
			t.Fatalf("Expand fails with %v", err)
		}
		for _, name := range names {
			got := slices.ContainsFunc(found, func(m Match[fs.FileInfo]) bool { return m.Path == "/"+name })
			if err == nil && !strings.Contains(pattern, "/") && got != matches(name) {
				t.Errorf("%q: found is %v", name, got)
			}
		}
	})
}
