//go:build !linux

package mapout

func adviseHugePages([]slot) {}
