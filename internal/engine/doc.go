// Package engine is the root of the code that moves a job's records. It knows
// them only as bytes; package mr gives them types.
//
// A record meets the subpackages in this order:
//
//	lines    cuts a split into records
//	mapout   partitions, combines, sorts and spills what a map emits
//	shuffle  carries each partition to its reducer
//	sorted   stores and merges sorted runs, and groups them by key
//
// Package task ties them to a process and to the file system.
//
// Keys are ordered as by bytes.Compare. Memory and open files are bounded by
// the job's settings, not by its input, and no path allocates for each record.
package engine
