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
	// Lag is how many log entries it is behind the one that is furthest on.
	Lag int64 `json:"lag"`
}

// namenodes asks each namenode itself, so that it works without a quorum.
func (c *Console) namenodes(ctx context.Context) []namenode {
	answers := map[string]*fspb.StatusResponse{}
	c.askNamenodes(ctx, c.cfg.Namenodes, answers)
	members, addrs := furthest(answers).GetNamenodes(), []string{}
	for _, m := range members {
		addrs = append(addrs, m.GetAddr())
	}
	c.askNamenodes(ctx, addrs, answers)
	if members == nil {
		for _, addr := range c.cfg.Namenodes {
			members = append(members, &fspb.Namenode{Name: addr, Addr: addr})
		}
	}

	list, head := make([]namenode, len(members)), furthest(answers).GetAppliedIndex()
	for i, m := range members {
		status := answers[m.GetAddr()]
		list[i] = namenode{Name: m.GetName(), Addr: m.GetAddr(), Up: status != nil, Leader: status.GetLeader(), Applied: int64(status.GetAppliedIndex())}
		if status != nil {
			list[i].Lag = int64(head - status.GetAppliedIndex())
		}
	}
	slices.SortFunc(list, func(a, b namenode) int { return byName(a.Name, b.Name) })
	return list
}

// askNamenodes adds the answers that are lacking, with nil for silence.
func (c *Console) askNamenodes(ctx context.Context, addrs []string, answers map[string]*fspb.StatusResponse) {
	ctx, cancel := context.WithTimeout(ctx, askPatience)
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

func furthest(answers map[string]*fspb.StatusResponse) (best *fspb.StatusResponse) {
	for _, status := range answers {
		if status.GetAppliedIndex() > best.GetAppliedIndex() {
			best = status
		}
	}
	return best
}
