// Package fsmpb holds what a namenode stores: the rows of its state, and the
// commands of its log. Fields and commands may be added, but never renumbered
// or given another meaning; that holds for the fspb messages inside them too.
package fsmpb
