// Package glob expands Hadoop's path patterns against any tree of names.
//
// Within a name, * matches any characters, ? one, and [a-c], [^a] or [!a] one of
// a set. {a,b} gives alternatives, which may nest and may hold slashes. A
// backslash makes the next character stand for itself.
package glob

import (
	"errors"
	"io/fs"
	"iter"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/tusk/tusk/internal/base/errcode"
)

// These bound what a pattern's braces may multiply out to.
const (
	maxAlternatives = 10_000
	maxBytes        = 64 << 20 // of the alternatives, and the steps toward them
)

// A Tree is searched by Expand. Its errors match fs.ErrNotExist, or are of kind
// NotDirectory, where a path leads nowhere.
type Tree[I fs.FileInfo] struct {
	Stat func(path string) (I, error)
	List func(dir string) iter.Seq2[I, error]
}

// A Match is a path that exists.
type Match[I fs.FileInfo] struct {
	Path string
	Info I
}

// IsPattern reports whether s has any character with a special meaning.
func IsPattern(s string) bool { return strings.ContainsAny(s, `*?[{\`) }

// HasWildcard reports whether s can stand for more than one path. One with only
// escapes cannot.
func HasWildcard(s string) bool {
	_, plain := unescape(s)
	return !plain
}

// LiteralPrefix returns the deepest path that holds every match of an absolute pattern, without its escapes. For a
// pattern with no wildcard, that is its one match.
func LiteralPrefix(pattern string) string {
	prefix := "/"
	for component := range strings.SplitSeq(pattern, "/") {
		name, plain := unescape(component)
		if !plain {
			break
		}
		prefix = path.Join(prefix, name)
	}
	return prefix
}

// Escape returns the pattern that matches only path, even in a comma list.
func Escape(path string) string { return special.ReplaceAllString(path, `\$0`) }

var special = regexp.MustCompile(`[,*?[\]{}\\]`)

// Compile returns a test of whether a name, or a whole path, matches a pattern.
func Compile(pattern string) (func(name string) bool, error) {
	alternatives, err := parse(pattern)
	return func(name string) bool {
		return slices.ContainsFunc(alternatives, func(alt string) bool {
			ok, _ := path.Match(alt, name)
			return ok
		})
	}, err
}

// parse returns the patterns for path.Match that together match the same.
func parse(pattern string) ([]string, error) {
	alternatives, err := expandBraces(pattern)
	for i, alt := range alternatives {
		alternatives[i] = goSyntax(alt)
		if _, err := path.Match(alternatives[i], ""); err != nil {
			return nil, badPattern(pattern, "a '[' is not closed, or a '\\' escapes nothing")
		}
	}
	return alternatives, err
}

// Expand returns the matches of an absolute pattern, each once, in order of path.
func Expand[I fs.FileInfo](t Tree[I], pattern string) ([]Match[I], error) {
	alternatives, err := parse(pattern)
	if err != nil {
		return nil, err
	}
	var matches []Match[I]
	for _, alt := range alternatives {
		if matches, err = t.search(matches, "/", strings.Split(path.Clean(alt)[1:], "/")); err != nil {
			return nil, err
		}
	}
	slices.SortFunc(matches, func(a, b Match[I]) int { return strings.Compare(a.Path, b.Path) })
	return slices.CompactFunc(matches, func(a, b Match[I]) bool { return a.Path == b.Path }), nil
}

// search appends what the patterns for successive names match below dir.
func (t Tree[I]) search(matches []Match[I], dir string, names []string) ([]Match[I], error) {
	// A plain name needs no listing, nor the right to make one.
	for ; len(names) > 0; names = names[1:] {
		name, plain := unescape(names[0])
		if !plain {
			break
		}
		dir = path.Join(dir, name)
	}
	if len(names) == 0 {
		info, err := t.Stat(dir)
		if err != nil {
			return matches, unlessAbsent(err)
		}
		return append(matches, Match[I]{dir, info}), nil
	}
	for info, err := range t.List(dir) {
		if err != nil {
			return matches, unlessAbsent(err)
		}
		child := path.Join(dir, info.Name())
		switch ok, _ := path.Match(names[0], info.Name()); {
		case ok && len(names) == 1:
			matches = append(matches, Match[I]{child, info})
		case ok && info.IsDir():
			if matches, err = t.search(matches, child, names[1:]); err != nil {
				return nil, err
			}
		}
	}
	return matches, nil
}

func unlessAbsent(err error) error {
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, errcode.NotDirectory) {
		return nil
	}
	return err
}

// unescape returns the one name that a pattern matches, if it has no wildcard.
func unescape(pattern string) (name string, plain bool) {
	var b strings.Builder
	for i := 0; i < len(pattern); i++ {
		if strings.IndexByte("*?[{", pattern[i]) >= 0 {
			return "", false
		}
		if pattern[i] == '\\' && i+1 < len(pattern) {
			i++
		}
		b.WriteByte(pattern[i])
	}
	return b.String(), true
}

// goSyntax respells a negated set for path.Match.
var goSyntax = strings.NewReplacer(`\\`, `\\`, `\[`, `\[`, `[!`, `[^`).Replace

func expandBraces(pattern string) ([]string, error) {
	var done []string
	size := 0
	for todo := []string{pattern}; len(todo) > 0; {
		next := todo[len(todo)-1]
		todo = todo[:len(todo)-1]
		cuts, closed := firstGroup(next)
		if !closed {
			return nil, badPattern(pattern, "a '{' is not closed")
		}
		if cuts == nil {
			done = append(done, next)
		}
		for i := 1; i < len(cuts); i++ {
			todo = append(todo, next[:cuts[0]]+next[cuts[i-1]+1:cuts[i]]+next[cuts[len(cuts)-1]+1:])
			if size += len(todo[len(todo)-1]); size > maxBytes || len(done)+len(todo) > maxAlternatives {
				return nil, errcode.Limit.Errorf("the pattern's braces give more than %d alternatives, or %d MiB of them", maxAlternatives, maxBytes>>20)
			}
		}
	}
	return done, nil
}

// firstGroup returns the positions of the first group's braces and commas.
func firstGroup(s string) (cuts []int, closed bool) {
	depth := 0
	for i := 0; i < len(s); i++ {
		switch c := s[i]; {
		case c == '\\':
			i++
		case c == '{':
			if depth++; depth == 1 {
				cuts = append(cuts, i)
			}
		case c == ',' && depth == 1:
			cuts = append(cuts, i)
		case c == '}' && depth > 0:
			if depth--; depth == 0 {
				return append(cuts, i), true
			}
		}
	}
	return nil, depth == 0
}

func badPattern(pattern, why string) error {
	return errcode.Invalid.Errorf("Illegal file pattern %s: %s; put a '\\' before a character that is part of the name", pattern, why)
}
