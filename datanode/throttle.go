package datanode

import (
	"context"

	"golang.org/x/time/rate"

	"github.com/tusk/tusk/datanode/internal/replicastore"
)

// throttle returns a rate limiter that keeps the combined rate of all its callers within
// bytesPerSecond. A negative rate is unlimited.
func throttle(bytesPerSecond int64) replicastore.Throttle {
	if bytesPerSecond < 0 {
		return replicastore.Unthrottled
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
