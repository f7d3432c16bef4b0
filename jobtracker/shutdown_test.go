package jobtracker_test

import (
	"context"
	"log/slog"
	"net"
	"testing"

	"github.com/tusk/tusk/jobtracker"
	"github.com/tusk/tusk/proto/fspb"
)

func TestAJobtrackerThatLeavesFreesItsLease(t *testing.T) {
	c := newCluster(t, 0)
	c.stop["jobtracker"]()
	leave, left := make(chan struct{}), make(chan struct{})
	c.start("leaver", func(ctx context.Context, dir string, http net.Listener, log *slog.Logger) error {
		defer close(left)
		return jobtracker.Run(ctx, jobtracker.Config{
			Name: "jobtracker", Dir: dir, Listener: c.listen(), HTTP: http, Namenodes: c.cfg.Namenodes, Credential: credential, Log: log, Leave: leave,
		})
	})
	close(leave)
	<-left
	_, err := c.store().AcquireJobLease(t.Context(), &fspb.AcquireJobLeaseRequest{Jobtracker: &fspb.Jobtracker{Name: "standby"}})
	c.check(err)
}
