package jobtracker

import (
	"context"

	"github.com/tusk/tusk/internal/base/metrics"
)

func (l *lease) metrics(_ context.Context, p *metrics.Page) {
	manager, err := l.current()
	p.Gauge("jobtracker_active", "Whether this jobtracker is the active one.").Bool(err == nil)
	if err == nil {
		manager.Metrics(p)
	}
}
