//go:build !amd64 && !arm64

package mapout

func prefetch(*slot) {}
