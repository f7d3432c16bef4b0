// Package throttle keeps background work to a number of bytes a second.
package throttle

import (
	"context"

	"golang.org/x/time/rate"

	"github.com/tusk/tusk/datanode/internal/store"
)

// New returns a pace that all its users share. A negative rate is unlimited.
func New(bytesPerSecond int64) store.Pace {
	if bytesPerSecond < 0 {
		return store.Unpaced
	}
	burst := int(max(1, bytesPerSecond/10))
	limiter := rate.NewLimiter(rate.Limit(bytesPerSecond), burst)
	return func(ctx context.Context, n int) error {
		for ; n > 0; n -= burst {
			if err := limiter.WaitN(ctx, min(n, burst)); err != nil {
				return err
			}
		}
		return nil
	}
}
