package datanode

import (
	"errors"
	"testing"
	"time"

	"github.com/tusk/tusk/internal/hdfs/datatransfer"
)

// putThrough writes a block to all nodes, of which none may fail.
func (c *cluster) putThrough(client *datatransfer.Client, data []byte) *lease {
	l := c.allocate(len(c.nodes))
	w := c.create(client, l)
	c.write(w, data)
	c.close(w, l)
	if failed := w.Failed(); len(failed) > 0 {
		c.t.Fatalf("the write dropped %v", failed)
	}
	return l
}

func TestWritesShareConnections(t *testing.T) {
	c, data := newCluster(t, 3), sample(4096)
	pooled := &datatransfer.Client{Timeout: time.Minute, Pool: &datatransfer.Pool{}}
	accepted := func() (n int64) {
		for _, node := range c.nodes {
			n += node.proxy.accepted.Load()
		}
		return n
	}
	var l *lease
	await(t, "a write that needs no new connection", func() bool {
		before := accepted()
		l = c.putThrough(pooled, data)
		return accepted() == before
	})
	c.wantDurable(l.block, data, 0, 1, 2)
}

func TestKeptConnectionToRestartedNodeIsNoFailure(t *testing.T) {
	c, data := newCluster(t, 3), sample(4096)
	pooled := &datatransfer.Client{Timeout: time.Minute, Pool: &datatransfer.Pool{}}
	for i, n := range c.nodes {
		c.putThrough(pooled, data)
		c.restart(i, n.disk.Kill())
	}
	c.wantDurable(c.putThrough(pooled, data).block, data, 0, 1, 2)
}

func TestKeptConnectionToFrozenNodeBlamesIt(t *testing.T) {
	c := newCluster(t, 3)
	pooled := &datatransfer.Client{Timeout: time.Minute, Pool: &datatransfer.Pool{}}
	c.putThrough(pooled, sample(1))
	c.nodes[1].proxy.freeze()
	pooled.Timeout = impatientClient.Timeout
	l := c.allocate(3)
	_, err := pooled.Create(t.Context(), l.block, l)
	if e, ok := errors.AsType[*datatransfer.NodeError](err); !ok || e.Node.GetName() != "node1" {
		t.Fatalf("got error %v, want one that blames node1", err)
	}
}
