// Package examples lists the jobs that are built into Tusk's commands. Each is
// a subpackage, written against package mr alone, as a user's job would be.
package examples

import (
	"github.com/tusk/tusk/client/mr"
	"github.com/tusk/tusk/examples/wordcount" //nolint:depguard // this is the list that the commands link
)

// Jobs returns the built-in jobs, in order of name.
func Jobs() []*mr.Job {
	return []*mr.Job{wordcount.Job}
}
