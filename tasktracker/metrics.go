package tasktracker

import (
	"context"

	"github.com/tusk/tusk/internal/base/metrics"
)

func (m *member) metrics(_ context.Context, p *metrics.Page) {
	running, succeeded, failed := m.attempts.Count()
	p.Gauge("tasktracker_slots", "Attempts that may run at once.").Int(int64(m.cfg.Slots))
	p.Gauge("tasktracker_running_attempts", "Attempts that are running.").Int(running)
	ended := p.Counter("tasktracker_attempts_total", "Attempts that have ended; a killed one counts as failed.")
	ended.Int(succeeded, metrics.By("result", "succeeded"))
	ended.Int(failed, metrics.By("result", "failed"))
}
