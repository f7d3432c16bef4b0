package namenode

import (
	"context"

	"google.golang.org/grpc"

	"github.com/tusk/tusk/internal/base/metrics"
	"github.com/tusk/tusk/namenode/internal/audit"
)

// An observer sees every call on the service, whichever door it came by.
type observer struct {
	calls metrics.Calls
	audit *audit.Log // nil if none is kept
}

func newObserver(cfg Config) *observer {
	if cfg.Audit == nil {
		return &observer{}
	}
	return &observer{audit: audit.New(cfg.Audit, cfg.Log)}
}

func (o *observer) intercept(ctx context.Context, req any, info *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
	if o.audit == nil {
		return o.calls.Intercept(ctx, req, info, handle)
	}
	return o.calls.Intercept(ctx, req, info, func(ctx context.Context, req any) (any, error) {
		return o.audit.Intercept(ctx, req, info, handle)
	})
}
