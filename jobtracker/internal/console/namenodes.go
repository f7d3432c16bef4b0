package console

import (
	"context"
	"slices"
	"sync"

	"github.com/tusk/tusk/proto/fspb"
)

type namenode struct {
	Name    string `json:"name"`
	Addr    string `json:"addr"`
	Up      bool   `json:"up"`
	Leader  bool   `json:"leader"`
	Applied int64  `json:"applied_index"`
	// Lag is how many applied Raft log entries this namenode is behind the most up-to-date
	// namenode.
	Lag int64 `json:"lag"`
}

// namenodes asks every namenode for its status directly, not through the leader, so that the list is shown even
// without a quorum.
func (c *Console) namenodes(ctx context.Context) []namenode {
	answers := map[string]*fspb.StatusResponse{}
	c.askNamenodes(ctx, c.cfg.Namenodes, answers)
	members, addrs := mostUpToDate(answers).GetNamenodes(), []string{}
	for _, m := range members {
		addrs = append(addrs, m.GetAddr())
	}
	c.askNamenodes(ctx, addrs, answers)
	if members == nil {
		for _, addr := range c.cfg.Namenodes {
			members = append(members, &fspb.Namenode{Name: addr, Addr: addr})
		}
	}

	list, head := make([]namenode, len(members)), mostUpToDate(answers).GetAppliedIndex()
	for i, m := range members {
		status := answers[m.GetAddr()]
		list[i] = namenode{
			Name: m.GetName(), Addr: m.GetAddr(),
			Up: status != nil, Leader: status.GetLeader(), Applied: int64(status.GetAppliedIndex()),
		}
		if status != nil {
			list[i].Lag = int64(head - status.GetAppliedIndex())
		}
	}
	slices.SortFunc(list, func(a, b namenode) int { return byName(a.Name, b.Name) })
	return list
}

// askNamenodes asks, in parallel, each of addrs that is not yet in answers for its status. It stores nil for a
// namenode that does not answer.
func (c *Console) askNamenodes(ctx context.Context, addrs []string, answers map[string]*fspb.StatusResponse) {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	got := make([]*fspb.StatusResponse, len(addrs))
	var asking sync.WaitGroup
	for i, addr := range addrs {
		var asked bool
		if got[i], asked = answers[addr]; asked {
			continue
		}
		asking.Go(func() {
			if conn, err := c.cfg.Pool.Get(addr); err == nil {
				got[i], _ = fspb.NewClusterServiceClient(conn).Status(ctx, &fspb.StatusRequest{})
			}
		})
	}
	asking.Wait()
	for i, addr := range addrs {
		answers[addr] = got[i]
	}
}

func mostUpToDate(answers map[string]*fspb.StatusResponse) (best *fspb.StatusResponse) {
	for _, status := range answers {
		if status.GetAppliedIndex() > best.GetAppliedIndex() {
			best = status
		}
	}
	return best
}
