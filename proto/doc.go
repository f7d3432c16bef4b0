// Package proto holds Tusk's wire protocols, one subpackage each: fspb for the
// file system, jobpb for jobs, and hadooppb for what Hadoop's clients speak.
// The contracts are the comments in the .proto files.
//
// Generated code is committed. To regenerate all of it, with pinned tools:
//
//	go generate ./proto
package proto

//go:generate go -C .. run github.com/bufbuild/buf/cmd/buf@v1.75.0 generate
