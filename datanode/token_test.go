package datanode

import (
	"errors"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/tusk/tusk/datanode/internal/vfs/memfs"
	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/internal/hdfs/checksum"
	"github.com/tusk/tusk/internal/hdfs/datatransfer"
	"github.com/tusk/tusk/internal/net/auth"
	"github.com/tusk/tusk/proto/fspb"
	"github.com/tusk/tusk/proto/hadooppb"
)

var errRefused = errcode.Unauthenticated.Errorf("the leader refuses")

func wantRefusal(t *testing.T, err error, why string) {
	t.Helper()
	if wantKind(t, err, errcode.Unauthenticated); !strings.Contains(err.Error(), why) {
		t.Errorf("got error %v, want %q", err, why)
	}
}

// useToRead returns the error of a request for the checksum of b on its first datanode.
func useToRead(t *testing.T, b *fspb.LocatedBlock, token *fspb.BlockToken) error {
	_, err := client.Checksum(t.Context(), b.Nodes[0], with(b, token), false)
	return err
}

// useToWrite returns the error of setting up a pipeline for b.
func useToWrite(t *testing.T, b *fspb.LocatedBlock, stage hadooppb.Stage, newStamp uint64) error {
	conn, err := client.Connect(t.Context(), b, datatransfer.Setup{
		Stage: stage, Checksum: checksum.CRC32C, NewStamp: newStamp, MinLength: b.Block.Length, MaxLength: b.Block.Length,
	})
	if err == nil {
		conn.Close()
	}
	return err
}

// heldBy makes a token a user's, issued at a log index.
func heldBy(user string, index uint64) func(*fspb.BlockClaims) {
	return func(c *fspb.BlockClaims) { c.Holder, c.Index = &fspb.BlockClaims_Holder{Name: user}, index }
}

func TestEveryTransferNeedsItsToken(t *testing.T) {
	c := newCluster(t, 1)
	stored, fresh := c.put(1, sample(100)).block, c.allocate(1).block
	c.namenode.with(func() { c.namenode.refusal = errRefused })
	for why, spoil := range map[string]func(*fspb.BlockClaims) *fspb.BlockToken{
		"no block token": func(*fspb.BlockClaims) *fspb.BlockToken { return nil },
		"was not signed": func(c *fspb.BlockClaims) *fspb.BlockToken { return auth.Secret("other").IssueToken(clusterID, c) },
		"this cluster":   func(c *fspb.BlockClaims) *fspb.BlockToken { return secret.IssueToken("theirs", c) },
		"is for block 9": func(c *fspb.BlockClaims) *fspb.BlockToken { c.Block = 9; return secret.IssueToken(clusterID, c) },
		"leader refuses": func(c *fspb.BlockClaims) *fspb.BlockToken { c.ExpiresMs = 1; return secret.IssueToken(clusterID, c) },
		"expired": func(c *fspb.BlockClaims) *fspb.BlockToken {
			c.ExpiresMs = 1
			return secret.IssueVersion1Token(clusterID, c)
		},
	} {
		spoilt := func(b *fspb.LocatedBlock) *fspb.LocatedBlock {
			claims, err := secret.OpenToken(clusterID, b.Token)
			check(t, err)
			return with(b, spoil(claims))
		}
		_, err := client.Read(t.Context(), stored.Nodes[0], spoilt(stored), 0, 1)
		wantRefusal(t, err, why)
		wantRefusal(t, useToRead(t, stored, spoilt(stored).Token), why)
		wantRefusal(t, useToWrite(t, spoilt(fresh), hadooppb.Stage_STAGE_CREATE, 0), why)
	}
	wantRefusal(t, useToRead(t, stored, token(stored, opCreate, nil)), "does not allow reading")
	check(t, useToRead(t, stored, stored.Token))
	_, err := c.read(&fspb.Datanode{StorageId: "the last one here", Addr: stored.Nodes[0].Addr}, stored, 0, 1)
	wantKind(t, err, errcode.WrongCluster)
}

func TestAWriteTokenIsForOneStageAndOneGenerationStamp(t *testing.T) {
	c := newCluster(t, 1)
	allowed := map[fspb.BlockOperation]string{
		opRead: "", opTransfer: "", opCreate: "CREATE", opAppend: "APPEND", opCopy: "COPY_OPEN COPY_FINALIZED",
		opReopen: "APPEND APPEND_RECOVERY STREAMING_RECOVERY CLOSE_RECOVERY",
	}
	for op, stages := range allowed {
		for number, name := range hadooppb.Stage_name {
			stage, b := hadooppb.Stage(number), c.allocate(1).block
			if stage != hadooppb.Stage_STAGE_CREATE {
				b = c.put(1, sample(100)).block
			}
			newStamp := map[fspb.BlockOperation]uint64{opAppend: 1, opReopen: 5}[op]
			b.Token = token(b, op, func(c *fspb.BlockClaims) { c.NewStamp = 5 })
			if !strings.Contains(" "+stages+" ", " "+strings.TrimPrefix(name, "STAGE_")+" ") {
				wantRefusal(t, useToWrite(t, b, stage, newStamp), "does not allow a write at "+name)
				continue
			}
			later := with(b, b.Token)
			later.Block.Stamp++
			wantRefusal(t, useToWrite(t, later, stage, newStamp+1), "is for generation stamp")
			check(t, useToWrite(t, b, stage, newStamp))
		}
	}
}

func TestAWriterCannotBringAStaleReplicaBack(t *testing.T) {
	c := newCluster(t, 1)
	b := c.put(1, sample(100)).block
	b.Token = token(b, opReopen, func(c *fspb.BlockClaims) { c.Stamp, c.NewStamp = 2, 3 })
	wantKind(t, useToWrite(t, b, hadooppb.Stage_STAGE_APPEND, 3), errcode.NotFound)
}

func TestABlockThatIsClosedWhileItsReplicaIsReopenedTakesNoBytes(t *testing.T) {
	c := newCluster(t, 1)
	b := c.put(1, sample(100)).block
	c.namenode.with(func() { c.namenode.acceptOnce, c.namenode.refusal = true, errRefused })
	b.Token = token(b, opAppend, heldBy("ada", tokenIndex))
	wantRefusal(t, useToWrite(t, b, hadooppb.Stage_STAGE_APPEND, 1), "leader refuses")
}

func TestADatanodeDialsOnlyWhereTheNamenodeChose(t *testing.T) {
	c := newCluster(t, 3)
	first, second, outsider := c.nodes[0].Datanode, c.nodes[1].Datanode, c.nodes[2].Datanode
	elsewhere := &fspb.Datanode{StorageId: second.StorageId, Addr: outsider.Addr}
	through := func(nodes ...*fspb.Datanode) error {
		b := c.allocate(2).block
		b.Nodes = nodes
		return useToWrite(t, b, hadooppb.Stage_STAGE_CREATE, 0)
	}
	wantRefusal(t, through(first, outsider), outsider.Addr+": the namenode did not choose it")
	wantRefusal(t, through(first, elsewhere), "did not choose it")
	wantRefusal(t, through(first, second, second), "did not choose it")
	wantRefusal(t, through(first, first), "did not choose it")
	wantRefusal(t, through(outsider), "not in the pipeline")
	check(t, through(second))

	// A transfer goes only to the datanode that is joining, and never over a replica of the pipeline.
	l := c.put(2, sample(100))
	_, joining, err := l.AddNode(t.Context(), []string{first.StorageId, second.StorageId}, nil)
	check(t, err)
	transfer := func(token *fspb.BlockToken, to *fspb.Datanode) *hadooppb.Reply {
		_, conn := dial(t, c.nodes[0])
		check(t, conn.SendRequest(datatransfer.OpCopy, &hadooppb.CopyRequest{
			Header: readRequest(with(l.block, token), 0, 0).Header, Targets: []*hadooppb.Datanode{datatransfer.DescribeNode(to)},
		}))
		reply := new(hadooppb.Reply)
		check(t, conn.ReadMessage(reply))
		return reply
	}
	for _, reply := range []*hadooppb.Reply{transfer(joining, second), transfer(reopening(l.widened(), 2).Token, outsider)} {
		if reply.GetStatus() != hadooppb.Status_STATUS_BAD_TOKEN {
			t.Errorf("got %v", reply)
		}
	}
	if reply := transfer(joining, outsider); reply.GetStatus() != hadooppb.Status_STATUS_SUCCESS {
		t.Errorf("got %v", reply)
	}
}

func TestTokensExpireByTheLeadersClock(t *testing.T) {
	for _, ahead := range []time.Duration{-time.Hour, time.Hour} {
		c := newCluster(t, 0)
		c.namenode.with(func() { c.namenode.clockAhead = ahead })
		c.add(Config{}, memfs.New())
		b := c.put(1, sample(100)).block
		c.namenode.with(func() { c.namenode.refusal = errRefused })
		expiringIn := func(d time.Duration) *fspb.BlockToken {
			return token(b, opRead, func(c *fspb.BlockClaims) { c.ExpiresMs = time.Now().Add(ahead + d).UnixMilli() })
		}
		check(t, useToRead(t, b, expiringIn(time.Minute)))
		wantRefusal(t, useToRead(t, b, expiringIn(-time.Minute)), "leader refuses")
	}
}

func TestARevocationOrARestoreEndsTokensAndTheirTransfers(t *testing.T) {
	c, data := newCluster(t, 1), sample(32<<20) // more than the sockets can buffer
	b := c.put(1, data).block
	open := func(user string, index uint64) *datatransfer.Reader {
		r, err := client.Read(t.Context(), b.Nodes[0], with(b, token(b, opRead, heldBy(user, index))), 0, int64(len(data)))
		check(t, err)
		t.Cleanup(func() { _ = r.Close() })
		_, err = r.Read(make([]byte, 1)) // by now a short-circuit read has fallen back to packets, with a second request
		check(t, err)
		return r
	}
	awaitRefusal := func(user string, index uint64, why string) {
		var err error
		await(t, "a refusal", func() bool {
			err = useToRead(t, b, token(b, opRead, heldBy(user, index)))
			return errors.Is(err, errcode.Unauthenticated) // a request that is in flight is cut off instead
		})
		wantRefusal(t, err, why)
	}
	wantWhole := func(r io.Reader, want bool) {
		t.Helper()
		if n, err := io.Copy(io.Discard, r); (err == nil) != want {
			t.Errorf("a read returned %d bytes, and error %v", n, err)
		}
	}
	revoked, replaced, other, early := open("ada", 19), open("ada", 20), open("bob", 19), open("bob", 29)
	l := c.allocate(1)
	w, err := client.Create(t.Context(), with(l.block, token(l.block, opCreate, heldBy("ada", 19))), nil)
	check(t, err)
	defer w.Abort()

	c.namenode.with(func() { c.namenode.revocations = []*fspb.Revocation{{User: "ada", Index: 20}} })
	awaitRefusal("ada", 19, "was revoked")
	wantWhole(revoked, false)
	wantWhole(replaced, true)
	wantWhole(other, true)
	wantKind(t, w.Close(), errcode.Unavailable)

	c.namenode.with(func() { c.namenode.restoreEpoch = 30 })
	awaitRefusal("bob", 29, "was restored")
	wantWhole(early, false)
	wantWhole(open("bob", 30), true)
}

func TestARestartedDatanodeAsksTheLeaderUntilItHasHeardTheRevocations(t *testing.T) {
	c := newCluster(t, 1)
	b, old := c.put(1, sample(100)).block, c.nodes[0]
	old.stop()
	c.namenode.with(func() { c.namenode.leads, c.namenode.refusal = false, errRefused })
	n := launch(t, Config{Name: old.GetName(), Namenodes: []string{c.namenode.addr}, Dirs: []string{"/data"}}, old.disk.CutPower(nil), old.proxy)
	wantRefusal(t, useToRead(t, b, token(b, opRead, heldBy("ada", 19))), "leader refuses")

	c.namenode.with(func() { c.namenode.leads = true })
	await(t, "the datanode", func() bool { return n.ready(t) })
	check(t, useToRead(t, b, token(b, opRead, heldBy("ada", 19))))
}
