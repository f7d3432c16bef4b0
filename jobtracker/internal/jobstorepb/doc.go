// Package jobstorepb defines the records that a jobtracker stores. Fields may be added, but never renumbered or
// given another meaning. The same rule covers the jobpb messages that the records contain.
package jobstorepb
