package workqueue

import (
	"context"
	"errors"
	"log/slog"

	"golang.org/x/time/rate"

	"github.com/tusk/tusk/internal/base/errcode"
)

// A FailureLog logs the failures of background work, at a bounded rate. It is safe for concurrent use.
type FailureLog struct {
	log     *slog.Logger
	limiter *rate.Limiter
}

// NewFailureLog returns a FailureLog that writes bursts of up to 50 warnings to log, and one a second
// on average.
func NewFailureLog(log *slog.Logger) FailureLog { return FailureLog{log, rate.NewLimiter(1, 50)} }

// Warn logs err, unless it is nil or expected. A failure is expected if ctx, the leader's term, has
// ended, or if the error is Fenced, which means that a newer change superseded the work.
func (f FailureLog) Warn(ctx context.Context, msg string, err error, attrs ...slog.Attr) {
	if err != nil && ctx.Err() == nil && !errors.Is(err, errcode.Fenced) && f.limiter.Allow() {
		f.log.LogAttrs(ctx, slog.LevelWarn, msg, append(attrs, slog.Any("error", err))...)
	}
}
