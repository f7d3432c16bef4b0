package datanode

import (
	"context"

	"golang.org/x/time/rate"

	"github.com/tusk/tusk/datanode/internal/replicastore"
)

// throttle returns a pace that keeps all its users, together, to a number of bytes a second.
// A negative rate is unlimited.
func throttle(bytesPerSecond int64) replicastore.Pace {
	if bytesPerSecond < 0 {
		return replicastore.Unpaced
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
