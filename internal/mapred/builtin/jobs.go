// Package builtin records which version of the built-in jobs this binary holds.
//
// A job is normally submitted with the binary that runs its tasks. Tusk's own commands may omit the binary, so that
// each tasktracker runs its own, but only if the cluster's daemons have the same version of the built-in jobs. The
// job's name alone is not enough, because an example may have been edited since the tasktrackers started.
package builtin

var version string

// Declare states that this binary is one of Tusk's commands, whose built-in jobs have the given version. It must be
// called at the start of main, before any goroutine that uses this package.
func Declare(v string) { version = v }

// Version returns the version of this binary's built-in jobs, as given to Declare, or "" in a user's program.
func Version() string { return version }
