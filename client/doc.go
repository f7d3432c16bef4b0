// Package client reads and writes files in a Tusk cluster. It is shaped like
// package os, with a context on each call.
//
// # Paths
//
// A path is slash-separated. A relative path starts at /user/NAME.
//
// # Guarantees
//
// A call that changes the namespace is atomic, is durable when it returns, and
// takes effect once even if the leading namenode dies during it. A successful
// [Writer.Close] or [Writer.Sync] means that the bytes are synced on every
// datanode of the pipeline. Every byte read has been checked against its
// checksum, and a read that meets a failed or corrupt replica tries another.
//
// # Errors
//
// Errors are *[fs.PathError] or *[os.LinkError]. Test them with [errors.Is],
// against [fs.ErrNotExist], [fs.ErrExist], [fs.ErrPermission], [fs.ErrInvalid],
// [fs.ErrClosed] and this package's Err variables.
package client
