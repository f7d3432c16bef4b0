//go:build !linux

package vfs

func (*osFile) WriteBack(_, _ int64) {}
