// Package integration tests whole clusters of real processes, through the
// commands and the Go client.
//
// Tests with the build tag "peers" also run real Hadoop, which the script in the
// peers directory installs. Benchmarks are the command in the bench directory.
package integration
