package datanode

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"go.uber.org/goleak"
	"google.golang.org/protobuf/proto"

	"github.com/tusk/tusk/datanode/internal/vfs"
	"github.com/tusk/tusk/datanode/internal/vfs/memfs"
	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/internal/hdfs/datatransfer"
	"github.com/tusk/tusk/internal/net/auth"
	"github.com/tusk/tusk/internal/net/httpserver"
	"github.com/tusk/tusk/internal/net/rpc"
	"github.com/tusk/tusk/proto/fspb"
)

const (
	secret    = auth.Secret("the credential")
	clusterID = "ours"
	// tokenIndex is the log index in the tokens that tests start with.
	tokenIndex = 10
)

var (
	client = &datatransfer.Client{Name: "test", Timeout: time.Minute}
	// impatientClient has a short timeout, for the tests that wait for one to expire.
	impatientClient = &datatransfer.Client{Name: "test", Timeout: time.Second}
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantKind(t testing.TB, err error, kind errcode.Kind) {
	t.Helper()
	if !errors.Is(err, kind) {
		t.Fatalf("got error %v, want kind %q", err, kind)
	}
}

func await(t testing.TB, what string, cond func() bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !cond(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// sample returns the same n bytes every time.
func sample(n int) []byte {
	b := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{}).Read(b)
	return b
}

// A node is a datanode that runs in this process.
type node struct {
	*fspb.Datanode
	fspb.DatanodeServiceClient
	target *fspb.Target
	disk   *memfs.FS // nil on a real disk
	proxy  *proxy    // nil on a real disk
	http   string
	stop   func()
	done   chan struct{}
	err    error // Run's result, once done is closed
}

// launch starts a datanode without waiting for it to be ready. A datanode on an in-memory disk is reached
// through the proxy g, or a new proxy if g is nil.
func launch(t testing.TB, cfg Config, fsys vfs.FS, g *proxy) *node {
	if cfg.Listener == nil {
		cfg.Listener = listen(t)
	}
	cfg.HTTP, cfg.Credential = listen(t), string(secret)
	cfg.Log = slog.New(slog.DiscardHandler)
	n := &node{http: cfg.HTTP.Addr().String(), done: make(chan struct{})}
	if n.disk, _ = fsys.(*memfs.FS); n.disk != nil {
		if n.proxy = g; g == nil {
			n.proxy = newProxy(t)
		}
		cfg.Listener = n.proxy.front(cfg.Listener)
	}
	ctx, cancel := context.WithCancel(context.WithoutCancel(t.Context()))
	go func() {
		defer close(n.done)
		n.err = run(ctx, cfg, fsys)
	}()
	n.stop = func() {
		cancel()
		<-n.done
	}
	t.Cleanup(n.stop)
	return n
}

func (n *node) ready(t testing.TB) bool {
	health, err := httpserver.Probe(t.Context(), n.http)
	return err == nil && health.Waiting == ""
}

// path returns the path of a low-numbered block's data file, on a node with one volume.
func path(b *fspb.LocatedBlock) string {
	return fmt.Sprintf("/data/blocks/00/blk_%d", b.GetBlock().GetId())
}

type cluster struct {
	t        testing.TB
	namenode *namenode
	nodes    []*node
	blocks   uint64
}

func newCluster(t testing.TB, nodes int) *cluster {
	c := &cluster{t: t, namenode: startNamenode(t, listen(t), clusterID, true)}
	for range nodes {
		c.add(Config{}, memfs.New())
	}
	return c
}

func (c *cluster) add(cfg Config, fsys vfs.FS) *node {
	cfg.Name = fmt.Sprint("node", len(c.nodes))
	n := c.start(cfg, fsys, nil)
	c.nodes = append(c.nodes, n)
	return n
}

// restart stops a node, and starts it again at the same address on image.
func (c *cluster) restart(i int, image *memfs.FS) {
	old := c.nodes[i]
	old.stop()
	c.nodes[i] = c.start(Config{Name: old.GetName()}, image, old.proxy)
}

func (c *cluster) start(cfg Config, fsys vfs.FS, g *proxy) *node {
	if cfg.Namenodes = []string{c.namenode.addr}; cfg.Dirs == nil {
		cfg.Dirs = []string{"/data"}
	}
	n := launch(c.t, cfg, fsys, g)
	await(c.t, cfg.Name, func() bool { return n.ready(c.t) })
	c.namenode.with(func() { n.Datanode = c.namenode.nodes[cfg.Name] })
	conn, err := rpc.Dial(n.GetAddr(), secret)
	check(c.t, err)
	stop := n.stop
	n.stop = func() {
		_ = conn.Close()
		stop()
	}
	c.t.Cleanup(n.stop)
	n.DatanodeServiceClient = fspb.NewDatanodeServiceClient(conn)
	n.target = &fspb.Target{ClusterId: clusterID, StorageId: n.GetStorageId()}
	return n
}

const (
	opRead     = fspb.BlockOperation_BLOCK_OPERATION_READ
	opCreate   = fspb.BlockOperation_BLOCK_OPERATION_CREATE
	opAppend   = fspb.BlockOperation_BLOCK_OPERATION_APPEND
	opReopen   = fspb.BlockOperation_BLOCK_OPERATION_REOPEN
	opTransfer = fspb.BlockOperation_BLOCK_OPERATION_TRANSFER
	opCopy     = fspb.BlockOperation_BLOCK_OPERATION_COPY
)

// token returns a token for op on b and its datanodes. If change is not nil, it edits the claims first.
func token(b *fspb.LocatedBlock, op fspb.BlockOperation, change func(*fspb.BlockClaims)) *fspb.BlockToken {
	c := &fspb.BlockClaims{
		Block: b.Block.Id, Operation: op, Index: tokenIndex, ExpiresMs: time.Now().Add(auth.TokenLifetime).UnixMilli(),
		Stamp: b.Block.Stamp, Length: 1 << 30,
	}
	for _, n := range b.Nodes {
		c.Nodes = append(c.Nodes, &fspb.BlockClaims_Node{StorageId: n.StorageId, Addr: n.Addr})
	}
	if change != nil {
		change(c)
	}
	return secret.IssueToken(clusterID, c)
}

// with returns a copy of b that has the token t.
func with(b *fspb.LocatedBlock, t *fspb.BlockToken) *fspb.LocatedBlock {
	b = proto.CloneOf(b)
	b.Token = t
	return b
}

// reopening returns a copy of b with a token to reopen its replicas under the generation stamp.
func reopening(b *fspb.LocatedBlock, stamp uint64) *fspb.LocatedBlock {
	return with(b, token(b, opReopen, func(c *fspb.BlockClaims) { c.NewStamp = stamp }))
}

// allocate returns the lease on a new block, placed on the first copies nodes.
func (c *cluster) allocate(copies int) *lease {
	c.blocks++
	b := &fspb.LocatedBlock{
		ClusterId: clusterID, Block: &fspb.Block{Id: c.blocks, Stamp: 1}, RequiredCopies: int32(min(2, copies)),
	}
	for _, n := range c.nodes[:copies] {
		b.Nodes = append(b.Nodes, n.Datanode)
	}
	b.Token = token(b, opCreate, nil)
	return &lease{block: b, nodes: c.nodes}
}

func (c *cluster) create(client *datatransfer.Client, l *lease) *datatransfer.Writer {
	w, err := client.Create(c.t.Context(), l.block, l)
	check(c.t, err)
	c.t.Cleanup(w.Abort)
	return w
}

func (c *cluster) write(w *datatransfer.Writer, data []byte) {
	c.t.Helper()
	_, err := w.Write(data)
	check(c.t, err)
}

func (c *cluster) close(w *datatransfer.Writer, l *lease) {
	c.t.Helper()
	check(c.t, w.Close())
	l.block.Block = w.Block()
	l.block.Token = token(l.block, opRead, nil)
}

func (c *cluster) put(copies int, data []byte) *lease {
	l := c.allocate(copies)
	w := c.create(client, l)
	c.write(w, data)
	c.close(w, l)
	return l
}

func (c *cluster) read(n *fspb.Datanode, b *fspb.LocatedBlock, offset, length int) ([]byte, error) {
	r, err := client.Read(c.t.Context(), n, with(b, token(b, opRead, nil)), int64(offset), int64(length))
	if err != nil {
		return nil, err
	}
	defer r.Close()
	return io.ReadAll(r)
}

func (c *cluster) replica(n *node, b *fspb.LocatedBlock) *fspb.Replica {
	c.t.Helper()
	resp, err := n.CheckReplica(c.t.Context(), &fspb.CheckReplicaRequest{Target: n.target, BlockId: b.GetBlock().GetId(), Verify: true})
	check(c.t, err)
	return resp.GetReplica()
}

// wantDurable checks that, after a power failure, exactly the given nodes hold b, finalized and with data.
func (c *cluster) wantDurable(b *fspb.LocatedBlock, data []byte, holders ...int) {
	c.t.Helper()
	var want, got []string
	for _, n := range b.GetNodes() {
		got = append(got, n.GetName())
	}
	for _, i := range holders {
		c.restart(i, c.nodes[i].disk.CutPower(nil))
		n := c.nodes[i]
		want = append(want, n.GetName())
		r := c.replica(n, b)
		if r.GetState() != fspb.ReplicaState_REPLICA_STATE_FINALIZED || r.GetBlock().GetStamp() != b.GetBlock().GetStamp() || r.GetBlock().GetLength() != int64(len(data)) {
			c.t.Fatalf("%s has %v, want %v finalized at %d bytes", n.GetName(), r, b.GetBlock(), len(data))
		}
		if read, err := c.read(n.Datanode, b, 0, len(data)); err != nil || !bytes.Equal(read, data) {
			c.t.Fatalf("%s gives other bytes: %v", n.GetName(), err)
		}
	}
	if !slices.Equal(got, want) {
		c.t.Fatalf("the pipeline is %v, want %v", got, want)
	}
}
