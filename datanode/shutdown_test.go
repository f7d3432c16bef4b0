package datanode

import (
	"testing"
	"time"

	"github.com/tusk/tusk/datanode/internal/vfs/memfs"
	"github.com/tusk/tusk/internal/base/shutdown"
)

func (n *node) awaitExit(t *testing.T) {
	t.Helper()
	await(t, "the datanode to stop", func() bool { return shutdown.Requested(n.done) })
	check(t, n.err)
}

func TestGracefulShutdownStopsHeartbeatsAndFinishesTransfers(t *testing.T) {
	c, data, asked := newCluster(t, 0), sample(100_000), make(chan struct{})
	n := c.add(Config{Leave: asked, Grace: time.Hour}, memfs.New())
	l := c.allocate(1)
	w := c.create(client, l)
	c.write(w, data[:100])
	check(t, w.Flush())

	close(asked)
	c.namenode.await(t, "the heartbeats to end", func() bool { return c.namenode.streams == 0 })
	c.write(w, data[100:])
	c.close(w, l)
	n.awaitExit(t)
	c.wantDurable(l.block, data, 0)
}

func TestAWriterThatOutlastsTheGraceCarriesOnWithoutTheDatanode(t *testing.T) {
	c, data, asked := newCluster(t, 2), sample(100_000), make(chan struct{})
	n := c.add(Config{Leave: asked, Grace: time.Millisecond}, memfs.New())
	l := c.allocate(3)
	w := c.create(client, l)
	c.write(w, data[:100])
	check(t, w.Flush())

	close(asked)
	n.awaitExit(t)
	c.write(w, data[100:])
	c.close(w, l)
	c.wantDurable(l.block, data, 0, 1)
}
