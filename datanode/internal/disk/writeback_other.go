//go:build !linux

package disk

func (*osFile) WriteBack(_, _ int64) {}
