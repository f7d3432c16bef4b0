// Package examples lists the programs that are built into Tusk's commands. Each program is a subpackage that uses
// only package mr, as a user's program would.
package examples

import (
	"github.com/tusk/tusk/client/mr"
	"github.com/tusk/tusk/examples/grep"
	"github.com/tusk/tusk/examples/join"
	"github.com/tusk/tusk/examples/kmeans"
	"github.com/tusk/tusk/examples/sort"
	"github.com/tusk/tusk/examples/wordcount"
)

// Programs returns the built-in programs, in order of name.
func Programs() []*mr.Program {
	return []*mr.Program{grep.Program, join.Program, kmeans.Program, sort.Program, wordcount.Job.Program()}
}
