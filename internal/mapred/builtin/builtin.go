// Package builtin records which version of the built-in jobs this binary holds.
//
// A job normally travels with its binary. Tusk's own commands may leave theirs out, and have each worker run its own
// binary, but only if the cluster's daemons hold the same version. Where a job's code was defined proves nothing: an
// example may have been edited since the workers started.
package builtin

var version string

// Declare states that this binary is one of Tusk's commands, whose built-in jobs have the given version. It must be
// called at the start of main, before any goroutine that uses this package.
func Declare(v string) { version = v }

// Version returns what Declare was given, or "" in a user's program.
func Version() string { return version }
