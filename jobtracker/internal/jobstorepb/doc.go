// Package jobstorepb holds what a jobtracker stores. Fields may be added, but never
// renumbered or given another meaning; that holds for the jobpb messages inside
// them too.
package jobstorepb
