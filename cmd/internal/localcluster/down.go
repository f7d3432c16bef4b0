package localcluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"syscall"
	"time"

	"github.com/tusk/tusk/internal/base/backoff"
	"github.com/tusk/tusk/internal/hdfs/clusterdir"
)

// A stopMode is the signal that asks a daemon to stop, and how long to wait for it to exit.
type stopMode struct {
	signal  syscall.Signal
	timeout time.Duration
}

var (
	graceful  = stopMode{syscall.SIGTERM, 30 * time.Second} // the daemon hands off its work first
	immediate = stopMode{syscall.SIGINT, 10 * time.Second}
	forced    = stopMode{syscall.SIGKILL, 10 * time.Second}
)

// Down stops the cluster's daemons, and returns how many were running. Their data stays.
func (c *Cluster) Down(ctx context.Context) (int, error) {
	if record, err := c.Home.Load(); err != nil || len(record.Nodes) == 0 {
		return 0, err
	}
	record, unlock, err := c.control(ctx)
	if err != nil {
		return 0, err
	}
	defer unlock()
	running := c.Home.Running(record.Nodes)
	// Each role stops before the roles that it depends on, so that no daemon logs errors about
	// losing them.
	order := []clusterdir.Role{clusterdir.Tasktracker, clusterdir.Jobtracker, clusterdir.Datanode, clusterdir.Namenode}
	for _, role := range order {
		nodes := slices.DeleteFunc(slices.Clone(running), func(n clusterdir.Node) bool { return n.Role != role })
		err = errors.Join(err, c.stop(ctx, nodes, immediate))
	}
	return len(running), err
}

func (c *Cluster) stop(ctx context.Context, nodes []clusterdir.Node, first stopMode) error {
	for _, how := range []stopMode{first, forced} {
		for _, n := range nodes {
			// SIGCONT follows, because a stopped process must be resumed to handle the signal.
			if err := errors.Join(c.signal(n, how.signal), c.signal(n, syscall.SIGCONT)); err != nil {
				return err
			}
		}
		for deadline := time.Now().Add(how.timeout); time.Now().Before(deadline); {
			if nodes = c.Home.Running(nodes); len(nodes) == 0 {
				return nil
			}
			if err := backoff.Sleep(ctx, pollInterval); err != nil {
				return err
			}
		}
	}
	return fmt.Errorf("%s %s does not stop, even when killed; check its disk", nodes[0].Role, nodes[0].Name)
}
