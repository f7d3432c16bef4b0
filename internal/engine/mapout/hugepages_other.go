//go:build !linux

package mapout

func adviseHugePages[T any]([]T) {}
