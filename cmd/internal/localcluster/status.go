package localcluster

import (
	"context"
	"sync"

	"github.com/tusk/tusk/internal/hdfs/clusterdir"
)

// A NodeStatus describes one daemon. Scripts rely on its JSON form.
type NodeStatus struct {
	Name   string          `json:"name"`
	Role   clusterdir.Role `json:"role"`
	PID    int             `json:"pid"` // 0 if the daemon is down
	Addr   string          `json:"addr"`
	HTTP   string          `json:"http"`
	Dir    string          `json:"dir"`
	Up     bool            `json:"up"`
	Leader bool            `json:"leader"`
	// Waiting says why a daemon that is up is not ready.
	Waiting string `json:"waiting,omitempty"`
}

// Status describes every daemon. It returns within a second, even if some daemon is frozen.
func (c *Cluster) Status(ctx context.Context) ([]NodeStatus, error) {
	record, err := c.Home.Load()
	if err != nil {
		return nil, err
	}
	nodes := make([]NodeStatus, len(record.Nodes))
	var probes sync.WaitGroup
	for i, n := range record.Nodes {
		s := &nodes[i]
		*s = NodeStatus{Name: n.Name, Role: n.Role, Addr: n.Addr, HTTP: "http://" + n.HTTP, Dir: c.Home.DataDir(n)}
		if s.PID, s.Up = c.Home.Process(n); !s.Up {
			continue
		}
		probes.Go(func() {
			health, err := probe(ctx, n)
			if s.Leader, s.Waiting = health.Leader, health.Waiting; err != nil {
				s.Waiting = "it does not answer"
			}
		})
	}
	probes.Wait()
	return nodes, nil
}
