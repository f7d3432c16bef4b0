package namenode

import (
	"errors"
	"slices"
	"testing"

	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/proto/fspb"
)

func (c *cluster) remove(raftID string) error {
	return errOf(c.RemoveNamenode(c.ctx, &fspb.RemoveNamenodeRequest{RaftId: raftID}))
}

func TestALeaderThatLeavesHasASuccessorFirst(t *testing.T) {
	c := newCluster(t, 5, nil)
	leave := map[*member]chan struct{}{}
	for _, m := range c.namenodes {
		m.stop()
		leave[m] = make(chan struct{})
		c.start(m, func(cfg *Config) { cfg.Leave = leave[m] })
	}
	c.awaitReady(c.namenodes...)
	old, followers := c.roles()
	followers[0].stop() // the one that Raft itself would choose
	close(leave[old])
	if err := <-old.exited; err != nil {
		t.Fatal(err)
	}
	// Without a leadership transfer, the others would go on following the old leader for 700 ms.
	succeeded := slices.ContainsFunc(followers[1:], func(m *member) bool {
		_, err := fspb.NewNamespaceServiceClient(c.direct(m)).Stat(c.ctx, &fspb.StatRequest{Path: "/"})
		failure, refused := errors.AsType[*errcode.Error](err)
		return !refused || failure.Leader != old.addr
	})
	if !succeeded {
		t.Error("every namenode still follows the one that left")
	}
	c.mkdir("/after")
}

func TestNamenodesAreRemovedDownToOneButNeverPastAQuorum(t *testing.T) {
	c := newCluster(t, 3, nil)
	c.mkdir("/kept")
	leader, followers := c.roles()
	away, last := followers[0], followers[1]
	ids := map[*member]string{leader: c.raftID(leader), away: c.raftID(away), last: c.raftID(last)}
	away.stop()
	wantKind(t, c.remove(ids[last]), errcode.Invalid)
	for _, m := range []*member{away, away, leader} {
		if err := c.remove(ids[m]); err != nil {
			t.Fatal(err)
		}
	}
	c.start(away)
	c.wantExit(leader, errcode.Fenced)
	c.wantExit(away, errcode.Fenced)
	wantKind(t, c.remove(ids[last]), errcode.Invalid)
	c.stat("/kept")
	c.mkdir("/alone")
	if members := c.status(last).Namenodes; len(members) != 1 {
		t.Errorf("the members are %v", members)
	}
}
