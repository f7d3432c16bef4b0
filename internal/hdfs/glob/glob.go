// Package glob expands Hadoop's path patterns against any tree of names.
//
// Within a name, * matches any characters, ? matches one character, and [a-c], [^a] or [!a] match one
// character of a set. {a,b} gives alternatives, which may nest and may contain slashes. A backslash makes the
// next character literal.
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

// Limits on the expansion of a pattern's braces.
const (
	maxAlternatives = 10_000
	maxBytes        = 64 << 20 // total size of the alternatives, including partly expanded ones
)

// A Tree is the file system that Expand searches. For a path that does not exist, its functions must return
// an error that matches fs.ErrNotExist or is of kind NotDirectory.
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

// HasWildcard reports whether s can match more than one path. Unlike IsPattern, it is false for a pattern
// whose only special characters are escaped.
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

// Escape returns the pattern that matches only the path literal, even in a comma list.
func Escape(literal string) string { return special.ReplaceAllString(literal, `\$0`) }

var special = regexp.MustCompile(`[,*?[\]{}\\]`)

// Compile returns a function that reports whether a name, or a whole path, matches pattern.
func Compile(pattern string) (func(name string) bool, error) {
	alternatives, err := parse(pattern)
	return func(name string) bool {
		return slices.ContainsFunc(alternatives, func(alt string) bool {
			ok, _ := path.Match(alt, name)
			return ok
		})
	}, err
}

// parse expands a pattern's braces, and returns the alternatives in the syntax of path.Match.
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

// search appends to matches the paths below dir that match names, which holds one pattern for each level.
func (t Tree[I]) search(matches []Match[I], dir string, names []string) ([]Match[I], error) {
	// A component without wildcards needs no listing, and therefore no permission to list its parent.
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

// unescape removes a pattern's backslashes. If the pattern has a wildcard, plain is false and there is no
// name.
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

// goSyntax rewrites Hadoop's negated set [!a] as [^a], for path.Match.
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
				return nil, errcode.Limit.Errorf("the pattern's braces give more than %d alternatives, or %d MiB of "+
					"them", maxAlternatives, maxBytes>>20)
			}
		}
	}
	return done, nil
}

// firstGroup returns the positions of the braces and top-level commas of the first {a,b} group in s, and
// whether the group is closed.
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
	return errcode.Invalid.Errorf(
		"Illegal file pattern %s: %s; put a '\\' before a character that is part of the name", pattern, why)
}
