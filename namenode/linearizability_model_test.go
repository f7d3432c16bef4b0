package namenode

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/anishathalye/porcupine"

	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/internal/hdfs/fspath"
)

type verb string

const (
	mkdir   verb = "mkdir"
	create  verb = "create" // and open
	reopen  verb = "append"
	finish  verb = "write and close"
	rename  verb = "rename"
	remove  verb = "delete" // with all below
	stat    verb = "stat"
	list    verb = "list"
	readAll verb = "read" // only while nothing changes
)

// A call is what a client asks for. A writer has a number, and writes it.
type call struct {
	verb     verb
	path, to string
	writer   int
}

// An answer is the error that a call returned, or else what the call found.
type answer struct {
	errKind errcode.Kind
	found   string
}

// An entry is a directory or a file of the model.
type entry struct {
	directory bool
	data      string
	writer    int // 0 if it is closed
}

// describe formats an entry. It leaves out the length of an open file, which is not final.
func describe(directory, open bool, length int64) string {
	switch {
	case directory:
		return "folder"
	case open:
		return "open"
	}
	return fmt.Sprint(length)
}

func (e entry) String() string { return describe(e.directory, e.writer != 0, int64(len(e.data))) }

func dataOf(writer int) string { return fmt.Sprint(writer, ";") }

// A tree is the namespace as it would be if calls came one at a time.
type tree map[string]entry

var namespaceModel = porcupine.Model{
	Init:  func() any { return tree{"/": {directory: true}} },
	Equal: func(a, b any) bool { return maps.Equal(a.(tree), b.(tree)) },
	Step: func(state, input, output any) (bool, any) {
		next := maps.Clone(state.(tree))
		return next.apply(input.(call)) == output.(answer), next
	},
	DescribeOperation: func(input, output any) string { return fmt.Sprintf("%v: %q", input, output) },
}

func (t tree) below(dir string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(t)), func(p string) bool { return !fspath.Within(p, dir) })
}

func (t tree) apply(c call) answer {
	if c.verb == finish {
		return t.finish(c.writer)
	}
	e, exists := t[c.path]
	switch adds := c.verb == mkdir || c.verb == create; {
	case c.writer != 0 && e.writer != 0:
		return answer{errKind: errcode.Leased}
	case adds && exists:
		return answer{errKind: errcode.Exists}
	case adds && t[path.Dir(c.path)].directory:
		t[c.path] = entry{directory: c.verb == mkdir, writer: c.writer}
	case !exists:
		return answer{errKind: errcode.NotFound}
	case c.verb == reopen:
		t[c.path] = entry{data: e.data, writer: c.writer}
	case c.verb == rename:
		return t.rename(c.path, c.to)
	case c.verb == remove:
		maps.DeleteFunc(t, func(p string, _ entry) bool { return fspath.Within(p, c.path) })
	case c.verb == stat:
		return answer{found: e.String()}
	case c.verb == readAll:
		return answer{found: e.data}
	case c.verb == list:
		var found string
		for _, p := range t.below(c.path)[1:] {
			found += fmt.Sprint(path.Base(p), "=", t[p], " ")
		}
		return answer{found: found}
	}
	return answer{}
}

func (t tree) finish(writer int) answer {
	for p, e := range t {
		if e.writer == writer {
			t[p] = entry{data: e.data + dataOf(writer)}
			return answer{}
		}
	}
	return answer{errKind: errcode.NotFound}
}

// rename requires two different paths of the same depth.
func (t tree) rename(from, to string) answer {
	switch {
	case !t[path.Dir(to)].directory:
		return answer{errKind: errcode.NotFound}
	case len(t.below(to)) > 1:
		return answer{errKind: errcode.NotEmpty}
	}
	for _, p := range t.below(from) {
		t[to+strings.TrimPrefix(p, from)] = t[p]
		delete(t, p)
	}
	return answer{}
}
