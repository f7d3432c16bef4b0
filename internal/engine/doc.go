// Package engine is the root of the code that moves a job's records. It knows
// them only as bytes; package mr gives them types.
//
// A record meets the subpackages in this order:
//
//	splits   finds the input files, and cuts them into splits
//	input    opens a split, and undoes compression and UTF-16
//	lines    cuts it into records
//	mapout   partitions, combines, sorts and spills what a map emits
//	shuffle  carries each partition to its reducer
//	sorted   stores and merges sorted runs, and groups them by key
//
// Package task ties them to a process, and package store to a file system.
//
// Keys are ordered as by bytes.Compare, unless a job brings its own comparison;
// package ordered builds keys of several fields. Memory and open files are
// bounded by the job's settings, not by its input, and no path allocates for
// each record.
package engine
