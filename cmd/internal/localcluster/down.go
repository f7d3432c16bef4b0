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

// A manner is the signal that stops a daemon, and how long it has before it is killed.
type manner struct {
	signal   syscall.Signal
	patience time.Duration
}

var (
	gently   = manner{syscall.SIGTERM, 30 * time.Second} // it hands on its work first
	promptly = manner{syscall.SIGINT, 10 * time.Second}
	forcibly = manner{syscall.SIGKILL, 10 * time.Second}
)

// Down stops the daemons, and returns how many were up. Their data stays.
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
	// Each kind goes before those that it needs, and so never has to report them lost.
	for _, role := range []clusterdir.Role{clusterdir.Tasktracker, clusterdir.Jobtracker, clusterdir.Datanode, clusterdir.Namenode} {
		err = errors.Join(err, c.stop(ctx, slices.DeleteFunc(slices.Clone(running), func(n clusterdir.Node) bool { return n.Role != role }), promptly))
	}
	return len(running), err
}

func (c *Cluster) stop(ctx context.Context, nodes []clusterdir.Node, first manner) error {
	for _, how := range []manner{first, forcibly} {
		for _, n := range nodes {
			// A paused daemon must wake to see the signal.
			if err := errors.Join(c.signal(n, how.signal), c.signal(n, syscall.SIGCONT)); err != nil {
				return err
			}
		}
		for deadline := time.Now().Add(how.patience); time.Now().Before(deadline); {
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
