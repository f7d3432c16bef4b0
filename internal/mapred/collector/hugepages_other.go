//go:build !linux

package collector

func adviseHugePages[T any]([]T) {}
