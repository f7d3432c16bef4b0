//go:build !linux

package streaming

import "io"

func widen(...io.Closer) {}
