package client_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/tusk/tusk/client"
	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/internal/hdfs/checksum"
	"github.com/tusk/tusk/internal/hdfs/datatransfer"
	"github.com/tusk/tusk/internal/hdfs/failover"
	"github.com/tusk/tusk/internal/net/auth"
	"github.com/tusk/tusk/internal/net/rpc"
	"github.com/tusk/tusk/proto/fspb"
	"github.com/tusk/tusk/proto/hadooppb"
)

// A rawClient makes the namenode's and the datanodes' calls one by one, as the user ada, in orders that
// package client never uses.
type rawClient struct {
	t      *testing.T
	ctx    context.Context
	cfg    client.Config // ada's
	root   *client.Client
	secret auth.Secret // the cluster credential
	admin  *failover.Conn
	blocks datatransfer.Client
	fspb.WriterServiceClient
	fspb.NamespaceServiceClient
}

func newRawClient(t *testing.T) *rawClient {
	cfg := startCluster(t, time.Hour, "", "")
	c := &rawClient{t: t, ctx: t.Context(), cfg: cfg, root: connect(t, cfg), secret: auth.Secret(cfg.Credential)}
	c.admin = c.dial(c.secret)
	check(t, c.root.Chmod(c.ctx, "/", 0o777))
	c.newCredential("first")
	return c
}

func (c *rawClient) dial(secret auth.Secret) *failover.Conn {
	conn := must(failover.Dial(c.cfg.Namenodes, secret))
	c.t.Cleanup(func() { _ = conn.Close() })
	return conn
}

// newCredential gives ada a credential, which replaces any earlier one.
func (c *rawClient) newCredential(serial string) {
	must(fspb.NewUserServiceClient(c.admin).AddUser(c.ctx, &fspb.AddUserRequest{User: &fspb.User{Name: "ada", Serial: serial}, Replace: true}))
	credential := c.secret.Issue(auth.User{Name: "ada", Serial: serial})
	c.cfg.Credential, c.cfg.User = string(credential), "ada"
	conn := c.dial(credential)
	c.WriterServiceClient, c.NamespaceServiceClient = fspb.NewWriterServiceClient(conn), fspb.NewNamespaceServiceClient(conn)
}

// create opens a new file, and allocates its first block.
func (c *rawClient) create(path string) (*fspb.Lease, *fspb.LocatedBlock) {
	file := must(c.Create(c.ctx, &fspb.CreateRequest{Path: path, Holder: "raw", Mode: 0o644}))
	lease := &fspb.Lease{FileId: file.Status.Id, Holder: "raw"}
	return lease, must(c.AddBlock(c.ctx, &fspb.AddBlockRequest{Lease: lease})).Block
}

// start writes and flushes n bytes to the new block b.
func (c *rawClient) start(b *fspb.LocatedBlock, n int) *datatransfer.Writer {
	w := must(c.blocks.Create(c.ctx, b, nil))
	c.t.Cleanup(w.Abort)
	must(w.Write(randomBytes(n)))
	check(c.t, w.Flush())
	return w
}

func (c *rawClient) complete(lease *fspb.Lease, b *fspb.LocatedBlock, length int64) error {
	_, err := c.Complete(c.ctx, &fspb.CompleteRequest{Lease: lease, Last: &fspb.Block{Id: b.Block.Id, Stamp: b.Block.Stamp, Length: length}})
	return err
}

// reopen tries to set up a pipeline for b, whose replicas have 100 bytes.
func (c *rawClient) reopen(b *fspb.LocatedBlock, token *fspb.BlockToken, stage hadooppb.Stage, stamp uint64) error {
	b = proto.CloneOf(b)
	b.Token = token
	conn, err := c.blocks.Connect(c.ctx, b, datatransfer.Setup{Stage: stage, Checksum: checksum.CRC32C, NewStamp: stamp, MinLength: 100, MaxLength: 100})
	if err == nil {
		conn.Close()
	}
	return err
}

func (c *rawClient) locate(path string) *fspb.LocatedBlock {
	return must(c.Locate(c.ctx, &fspb.LocateRequest{Path: path})).Blocks[0]
}

func (c *rawClient) read(b *fspb.LocatedBlock, length int64) error {
	r, err := c.blocks.Read(c.ctx, b.Nodes[0], b, 0, length)
	if err != nil {
		return err
	}
	defer r.Close()
	_, err = io.Copy(io.Discard, r)
	return err
}

// aged returns b with its token as it would be if it had been issued so long ago.
func (c *rawClient) aged(b *fspb.LocatedBlock, age time.Duration) *fspb.LocatedBlock {
	b = proto.CloneOf(b)
	claims := must(c.secret.OpenToken(b.ClusterId, b.Token))
	claims.ExpiresMs -= age.Milliseconds()
	b.Token = c.secret.IssueToken(b.ClusterId, claims)
	return b
}

func (c *rawClient) want(err error, kind errcode.Kind, why string) {
	c.t.Helper()
	if !errors.Is(err, kind) || !strings.Contains(err.Error(), why) {
		c.t.Errorf("got error %v, want kind %q and %q", err, kind, why)
	}
}

func TestNoTokenReopensAClosedBlock(t *testing.T) {
	c := newRawClient(t)
	lease, b := c.create("/a")
	check(t, c.start(b, 100).Close())
	spare := must(c.NewStamp(c.ctx, &fspb.NewStampRequest{Lease: lease, BlockId: b.Block.Id}))
	check(t, c.complete(lease, b, 100))
	appending := must(c.Append(c.ctx, &fspb.AppendRequest{Path: "/a", Holder: "raw"})).Last
	check(t, c.complete(lease, b, 100))

	tryAll := func(why string) {
		c.want(c.reopen(b, b.Token, hadooppb.Stage_STAGE_CREATE, 0), errcode.Unauthenticated, why)
		c.want(c.reopen(b, appending.Token, hadooppb.Stage_STAGE_APPEND, b.Block.Stamp), errcode.Unauthenticated, why)
		for _, stage := range []hadooppb.Stage{
			hadooppb.Stage_STAGE_APPEND, hadooppb.Stage_STAGE_APPEND_RECOVERY,
			hadooppb.Stage_STAGE_STREAMING_RECOVERY, hadooppb.Stage_STAGE_CLOSE_RECOVERY,
		} {
			c.want(c.reopen(b, spare.Token, stage, spare.Stamp), errcode.Unauthenticated, why)
		}
	}
	tryAll("has been closed")

	// The old tokens stay useless when the block is opened again.
	again := must(c.Append(c.ctx, &fspb.AppendRequest{Path: "/a", Holder: "raw"})).Last
	tryAll("another pipeline")
	wantContent(t, c.root, "/a", randomBytes(100))
	check(t, c.reopen(again, again.Token, hadooppb.Stage_STAGE_APPEND, b.Block.Stamp))
}

func TestNoTokenCreatesADeletedBlock(t *testing.T) {
	c := newRawClient(t)
	lease, b := c.create("/a")
	must(c.AbandonBlock(c.ctx, &fspb.AbandonBlockRequest{Lease: lease, BlockId: b.Block.Id}))
	c.want(c.reopen(b, b.Token, hadooppb.Stage_STAGE_CREATE, 0), errcode.Unauthenticated, "has been deleted")
}

func TestAnotherUsersRequestIDGetsNoUsableToken(t *testing.T) {
	c := newRawClient(t)
	root, known := fspb.NewWriterServiceClient(c.admin), rpc.WithRequestID(c.ctx, "known")
	file := must(root.Create(rpc.WithUser(c.ctx, "root"), &fspb.CreateRequest{Path: "/a", Holder: "root"}))
	add := &fspb.AddBlockRequest{Lease: &fspb.Lease{FileId: file.Status.Id, Holder: "root"}}
	b := must(root.AddBlock(rpc.WithUser(known, "root"), add)).Block
	_, err := c.AddBlock(known, add)
	c.want(err, errcode.Invalid, "another user's request")

	// An entry that the retry cache stored at feature level 1 names no user, and would give ada this token.
	claims := must(c.secret.OpenToken(b.ClusterId, b.Token))
	claims.Holder = &fspb.BlockClaims_Holder{Name: "ada", Serial: "first"}
	b.Token = c.secret.IssueToken(b.ClusterId, claims)
	c.want(c.reopen(b, b.Token, hadooppb.Stage_STAGE_CREATE, 0), errcode.Unauthenticated, "ada did not open")
}

func TestAWriterStoresNoMoreThanItIsChargedFor(t *testing.T) {
	c := newRawClient(t)
	lease, b := c.create("/long")
	w := c.start(b, blockSize)
	c.want(c.complete(lease, b, blockSize), errcode.Invalid, "no datanode has finished it")
	must(w.Write([]byte{1}))
	if err := w.Flush(); err == nil || !strings.Contains(err.Error(), "may have only 1024") {
		t.Errorf("a byte past the block size got error %v", err)
	}

	lease, b = c.create("/short")
	c.want(c.complete(lease, b, 100), errcode.Invalid, "no datanode has finished it")
	check(t, c.start(b, 100).Close())
	c.want(c.complete(lease, b, 1), errcode.Invalid, "no datanode has finished it")
	_, err := c.AddBlock(c.ctx, &fspb.AddBlockRequest{Lease: lease, Previous: &fspb.Block{Id: b.Block.Id, Stamp: b.Block.Stamp, Length: 1}})
	c.want(err, errcode.Invalid, "no datanode has finished it")
	check(t, c.complete(lease, b, 100))
}

func TestAReadTokenDoesNotReachBytesWrittenAfterAChmod(t *testing.T) {
	c := newRawClient(t)
	grow := func(path string, how func(context.Context, string) (*client.Writer, error)) {
		w := must(how(c.ctx, path))
		must(w.Write(randomBytes(50)))
		check(t, w.Close())
	}
	check(t, c.root.WriteFile(c.ctx, "/appended", randomBytes(100), 0o644))
	b := c.locate("/appended")
	grow("/appended", c.root.Append)
	check(t, c.read(b, 150))
	check(t, c.root.Chmod(c.ctx, "/appended", 0o600))
	c.want(c.read(b, 100), errcode.Unauthenticated, "may no longer read")

	check(t, c.root.WriteFile(c.ctx, "/rewritten", randomBytes(100), 0o644))
	b = c.locate("/rewritten")
	check(t, c.root.Chmod(c.ctx, "/rewritten", 0o600))
	check(t, c.root.Truncate(c.ctx, "/rewritten", 50))
	grow("/rewritten", c.root.Append)
	c.want(c.read(b, 100), errcode.Unauthenticated, "may no longer read")

	// The token of an open block is for the bytes that the block had, and a read is sent whole chunks.
	_, open := c.create("/open")
	w := c.start(open, 100)
	b = c.locate("/open")
	check(t, c.root.Chmod(c.ctx, "/open", 0o200))
	check(t, c.read(b, 100))
	must(w.Write(randomBytes(50)))
	check(t, w.Flush())
	c.want(c.read(b, 100), errcode.Unauthenticated, "may no longer read")
}

func TestOnlyAHadoopClientsTokenOutlastsMinutes(t *testing.T) {
	c := newRawClient(t)
	check(t, c.root.WriteFile(c.ctx, "/a", randomBytes(100), 0o644))
	check(t, c.read(c.aged(c.locate("/a"), 4*time.Minute), 100))
	c.want(c.read(c.aged(c.locate("/a"), 6*time.Minute), 100), errcode.Unauthenticated, "expired")

	asHadoop := rpc.WithOrigin(rpc.WithUser(c.ctx, "ada"), rpc.Origin{Protocol: "ipc"})
	b := must(fspb.NewNamespaceServiceClient(c.admin).Locate(asHadoop, &fspb.LocateRequest{Path: "/a"})).Blocks[0]
	check(t, c.read(c.aged(b, 9*time.Hour), 100))
	c.want(c.read(c.aged(b, 11*time.Hour), 100), errcode.Unauthenticated, "expired")
	check(t, c.root.Chmod(c.ctx, "/a", 0o600))
	c.want(c.read(c.aged(b, 6*time.Minute), 100), errcode.Unauthenticated, "may no longer read")

	// The leader knows of a revocation for longer than the datanodes remember it.
	check(t, c.root.Chmod(c.ctx, "/a", 0o644))
	c.newCredential("second")
	claims := must(c.secret.OpenToken(b.ClusterId, b.Token))
	_, err := fspb.NewClusterServiceClient(c.admin).CheckBlockToken(c.ctx, &fspb.CheckBlockTokenRequest{Claims: claims})
	c.want(err, errcode.Unauthenticated, "was revoked")
}

func TestAHadoopClientsBlockTokenIsNotExtendedPastItsDelegationToken(t *testing.T) {
	c := newRawClient(t)
	check(t, c.root.WriteFile(c.ctx, "/a", randomBytes(100), 0o644))
	tokens, asAda := fspb.NewTokenServiceClient(c.admin), rpc.WithUser(c.ctx, "ada")
	id := must(tokens.IssueToken(asAda, &fspb.IssueTokenRequest{})).Token.Id
	asHadoop := rpc.WithOrigin(rpc.WithDelegation(asAda, auth.User{Name: "ada", Token: id}), rpc.Origin{Protocol: "ipc"})
	b := must(fspb.NewNamespaceServiceClient(c.admin).Locate(asHadoop, &fspb.LocateRequest{Path: "/a"})).Blocks[0]
	check(t, c.read(c.aged(b, time.Hour), 100))
	must(tokens.CancelToken(asAda, &fspb.CancelTokenRequest{Owner: "ada", Id: id}))
	c.want(c.read(c.aged(b, time.Hour), 100), errcode.Unauthenticated, "token")
}

func TestAReaderGetsANewTokenWhenOneIsRefused(t *testing.T) {
	c, data := newRawClient(t), randomBytes(3*blockSize)
	check(t, c.root.WriteFile(c.ctx, "/a", data, 0o644))
	forAda := rpc.WithOrigin(c.ctx, rpc.Origin{Protocol: "webhdfs"})
	r := must(c.root.As("ada").Open(forAda, "/a"))
	defer r.Close()
	old := c.locate("/a")
	c.newCredential("second")
	for range old.Nodes {
		await(t, func() bool { return c.read(old, 100) != nil })
		old.Nodes = old.Nodes[1:]
	}
	if got, err := io.ReadAll(r); err != nil || !bytes.Equal(got, data) {
		t.Errorf("read %d bytes: %v", len(got), err)
	}
}

func TestAReplacedCredentialsBlockTokensEnd(t *testing.T) {
	c := newRawClient(t)
	check(t, c.root.WriteFile(c.ctx, "/a", randomBytes(100), 0o644))
	old := c.locate("/a")
	_, b := c.create("/open")
	w := c.start(b, 100)
	c.newCredential("second")
	await(t, func() bool { return c.read(old, 100) != nil })
	c.want(c.read(old, 100), errcode.Unauthenticated, "was revoked")
	await(t, func() bool { return w.Sync() != nil })

	ada, data := connect(t, c.cfg), bytes.Repeat(randomBytes(100), 25)
	check(t, ada.WriteFile(c.ctx, "/b", data[:1500], 0o644))
	more := must(ada.Append(c.ctx, "/b"))
	must(more.Write(data[1500:]))
	check(t, more.Close())
	wantContent(t, ada, "/b", data)
}
