package namenode

import (
	"context"

	"google.golang.org/grpc"

	"github.com/tusk/tusk/internal/base/metrics"
	"github.com/tusk/tusk/namenode/internal/audit"
)

// An observer records metrics and audit records for every call to the namenode, whether the call
// came by gRPC, Hadoop IPC or WebHDFS.
type observer struct {
	calls metrics.Calls
	audit *audit.Log // nil if the audit log is turned off
}

func newObserver(cfg Config) *observer {
	if cfg.Audit == nil {
		return &observer{}
	}
	return &observer{audit: audit.New(cfg.Audit, cfg.Log)}
}

func (o *observer) intercept(
	ctx context.Context, req any, info *grpc.UnaryServerInfo, handle grpc.UnaryHandler,
) (any, error) {
	if o.audit == nil {
		return o.calls.Intercept(ctx, req, info, handle)
	}
	return o.calls.Intercept(ctx, req, info, func(ctx context.Context, req any) (any, error) {
		return o.audit.Intercept(ctx, req, info, handle)
	})
}
