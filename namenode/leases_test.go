package namenode

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/internal/net/rpc"
	"github.com/tusk/tusk/proto/fspb"
)

// flushed leaves a file open, with bytes that only its datanodes know about.
func (f *fakeDatanodes) flushed(path string, length int64) (*fspb.Lease, *fspb.Block) {
	lease := f.create(path, 0)
	return lease, must(f.store(f.addBlock(lease, nil), length, writing))(f.t)
}

func (f *fakeDatanodes) awaitClosed(path string, length int64) {
	f.t.Helper()
	eventually(f.t, path+" to be closed", func() bool { return !f.stat(path).Open })
	if got := f.stat(path).Length; got != length {
		f.t.Errorf("%s was closed at %d bytes, want %d", path, got, length)
	}
}

func TestOpenFileShowsItsFlushedBytes(t *testing.T) {
	f := newCluster(t, 1, nil).fakeDatanodes(2)
	f.flushed("/f", 700)
	for _, d := range f.datanodes {
		if got := f.locate("/f"); got.Status.Length != 700 || got.Blocks[0].Block.Length != 700 || !got.Blocks[0].Open {
			t.Errorf("got %v", got)
		}
		d.stop()
	}
	wantKind(t, errOf(f.Locate(f.ctx, &fspb.LocateRequest{Path: "/f"})), errcode.NoDatanodes)
}

func TestDeadWritersFileIsClosedAndALiveOnesIsNot(t *testing.T) {
	f := newCluster(t, 1, func(cfg *Config) { cfg.leaseSoftLimit, cfg.LeaseLimit = time.Second, 2*time.Second }).fakeDatanodes(3)
	alive, _ := f.flushed("/alive", 1)
	dead, last := f.flushed("/dead", 700)
	f.addBlock(f.create("/never written", 0), nil)
	eventually(t, "the dead writers' files to be closed", func() bool {
		must(f.RenewLease(f.ctx, &fspb.RenewLeaseRequest{Holder: alive.Holder}))(t)
		return !f.stat("/dead").Open && !f.stat("/never written").Open
	})
	if !f.stat("/alive").Open {
		t.Error("a live writer lost its file")
	}
	f.awaitClosed("/dead", 700)
	f.awaitClosed("/never written", 0)
	f.awaitCopies("/dead", 3)
	wantKind(t, errOf(f.Complete(f.ctx, &fspb.CompleteRequest{Lease: dead, Last: last})), errcode.LeaseLost)
}

func TestRivalWriterGetsTheFileAfterTheSoftLimit(t *testing.T) {
	for limit, want := range map[time.Duration]errcode.Kind{time.Hour: errcode.Leased, minDuration: errcode.Recovering} {
		t.Run(limit.String(), func(t *testing.T) {
			f := newCluster(t, 1, func(cfg *Config) { cfg.leaseSoftLimit, cfg.LeaseLimit = limit, time.Hour }).fakeDatanodes(2)
			f.flushed("/f", 700)
			rival := &fspb.AppendRequest{Path: "/f", Holder: "rival"}
			eventually(t, string(want), func() bool { return errors.Is(errOf(f.Append(f.ctx, rival)), want) })
			if want == errcode.Leased {
				must(f.RecoverLease(f.ctx, &fspb.RecoverLeaseRequest{Path: "/f"}))(t)
			}
			f.awaitClosed("/f", 700)
			if last := must(f.Append(f.ctx, rival))(t).Last; last.GetBlock().GetLength() != 700 || len(last.Nodes) != 2 {
				t.Errorf("the rival got %v", last)
			}
		})
	}
}

func TestRecoveryWaitsForASilentPipelineAcrossARestart(t *testing.T) {
	f := newCluster(t, 1, nil).fakeDatanodes(1)
	f.flushed("/f", 700)
	d := f.datanodes["dn0"]
	d.stop()
	must(f.RecoverLease(f.ctx, &fspb.RecoverLeaseRequest{Path: "/f"}))(t)
	f.namenodes[0].stop()
	f.start(f.namenodes[0])
	f.grow() // a node outside the pipeline, whose "none" must not count
	d.start()
	f.awaitClosed("/f", 700)
}

func TestAnEmptyBlockIsDroppedOnceTheRestOfItsPipelineIsDead(t *testing.T) {
	f := newCluster(t, 1, dieQuickly).fakeDatanodes(2)
	b := f.addBlock(f.create("/f", 2), nil)
	f.datanodes[b.Nodes[0].Name].stop()
	must(f.RecoverLease(f.ctx, &fspb.RecoverLeaseRequest{Path: "/f"}))(t)
	f.awaitClosed("/f", 0)
}

func TestAStuckRecoverySaysWhyAndLogsNothingMore(t *testing.T) {
	f := newCluster(t, 1, nil).fakeDatanodes(2)
	b := f.addBlock(f.create("/f", 2), nil)
	away, asked := f.datanodes[b.Nodes[0].Name], f.datanodes[b.Nodes[1].Name]
	away.stop()
	must(f.RecoverLease(f.ctx, &fspb.RecoverLeaseRequest{Path: "/f"}))(t)
	var stamps []uint64
	eventually(t, "three attempts", func() bool {
		f.locked(func() { stamps = slices.Clone(asked.recoveries) })
		return len(stamps) >= 3
	})
	if stamps[2] != stamps[0] {
		t.Errorf("attempts that could not succeed took the stamps %v", stamps)
	}
	if why := f.locate("/f").RecoveryFailure; !strings.Contains(why, away.info.Addr) {
		t.Errorf("the reason is %q", why)
	}
	away.start()
	f.awaitClosed("/f", 0)
}

func TestTruncateAndAppendWithOneNodeStopped(t *testing.T) {
	f := newCluster(t, 1, nil).fakeDatanodes(3)
	f.write("/truncated", 3, 3)
	f.write("/appended", 3, 1)
	away := f.datanodes["dn2"]
	away.stop()
	away.await(fspb.Liveness_LIVENESS_SILENT)

	must(f.Truncate(f.ctx, &fspb.TruncateRequest{Path: "/truncated", Length: 150}))(t)
	f.awaitClosed("/truncated", 150)
	resp := must(f.Append(f.ctx, &fspb.AppendRequest{Path: "/appended", Holder: "w"}))(t)
	last := must(f.store(resp.Last, 200, finalized))(t) // under the same stamp
	must(f.Complete(f.ctx, &fspb.CompleteRequest{Lease: &fspb.Lease{FileId: resp.Status.Id, Holder: "w"}, Last: last}))(t)

	away.start()
	f.awaitCopies("/truncated", 3)
	f.awaitCopies("/appended", 3)
}

func TestWriteOutlivesANodeOfItsPipeline(t *testing.T) {
	f := newCluster(t, 1, nil).fakeDatanodes(4)
	lease := f.create("/f", 3)
	b := f.addBlock(lease, nil)
	must(f.store(b, 100, writing))(t)

	add := &fspb.AddPipelineNodeRequest{Lease: lease, BlockId: b.Block.Id, Pipeline: []string{b.Nodes[1].StorageId, b.Nodes[2].StorageId}}
	add.Exclude = []string{b.Nodes[0].StorageId}
	added := must(f.AddPipelineNode(f.ctx, add))(t).Node
	add.Exclude = append(add.Exclude, added.StorageId)
	wantKind(t, errOf(f.AddPipelineNode(f.ctx, add)), errcode.NoDatanodes)
	stamp := must(f.NewStamp(f.ctx, &fspb.NewStampRequest{Lease: lease, BlockId: b.Block.Id}))(t)
	b.Block.Stamp, b.Token, b.Nodes[0] = stamp.Stamp, stamp.Token, added
	last := must(f.store(b, 200, finalized))(t)
	must(f.UpdatePipeline(f.ctx, &fspb.UpdatePipelineRequest{Lease: lease, BlockId: last.Id, Stamp: last.Stamp, Pipeline: append(add.Pipeline, added.StorageId)}))(t)
	must(f.Complete(f.ctx, &fspb.CompleteRequest{Lease: lease, Last: last}))(t)
	f.awaitCopies("/f", 3)
}

func TestRecursiveDeleteChecksEveryDirectory(t *testing.T) {
	c := newCluster(t, 1, nil)
	must(c.SetAttributes(c.ctx, &fspb.SetAttributesRequest{Path: "/", Mode: new(uint32(0o777))}))(t)
	bob := rpc.WithUser(c.ctx, "bob")
	must(c.Mkdir(bob, &fspb.MkdirRequest{Path: "/bob", Mode: 0o755}))(t)
	c.mkdir("/bob/not/his")
	remove := &fspb.DeleteRequest{Path: "/bob", Recursive: true}
	wantKind(t, errOf(c.Delete(bob, remove)), errcode.Permission)

	// If the delete were logged under a request ID that was already used, only a retry cache entry,
	// which may expire, would keep it from running.
	again := rpc.WithRequestID(bob, "used")
	must(c.Mkdir(again, &fspb.MkdirRequest{Path: "/other"}))(t)
	applied := func() uint64 { return must(c.Status(c.ctx, &fspb.StatusRequest{}))(t).AppliedIndex }
	before := applied()
	const tries = 20 // more entries than the leader adds by itself
	for range tries {
		must(c.Delete(again, remove))(t)
	}
	if logged := applied() - before; logged >= tries {
		t.Errorf("%d entries were logged for a delete that is denied", logged)
	}

	must(c.Delete(c.ctx, &fspb.DeleteRequest{Path: "/bob/not/his"}))(t)
	must(c.Delete(bob, remove))(t)
}

func TestStandbyJobtrackerTakesOverOnlyAnUnrenewedLease(t *testing.T) {
	c := newCluster(t, 1, nil)
	acquire := func(name string) (*fspb.AcquireJobLeaseResponse, error) {
		return c.AcquireJobLease(c.ctx, &fspb.AcquireJobLeaseRequest{Jobtracker: &fspb.Jobtracker{Name: name}})
	}
	restart := func(term time.Duration) {
		c.namenodes[0].stop()
		c.start(c.namenodes[0], func(cfg *Config) { cfg.jobLeaseTerm = term })
	}
	wantKind(t, errOf(c.FindJobtracker(c.ctx, &fspb.FindJobtrackerRequest{})), errcode.NotFound)
	renewal := &fspb.RenewJobLeaseRequest{Epoch: must(acquire("active"))(t).Epoch}

	restart(time.Hour) // a new leader restarts the holder's timer
	wantKind(t, errOf(acquire("standby")), errcode.Leased)
	find := func() *fspb.FindJobtrackerResponse {
		return must(c.FindJobtracker(c.ctx, &fspb.FindJobtrackerRequest{}))(t)
	}
	if found := find(); len(found.Standbys) != 1 || found.Standbys[0].Name != "standby" {
		t.Errorf("got %v", found)
	}
	must(c.RenewJobLease(c.ctx, renewal))(t)

	restart(minDuration)
	eventually(t, "the standby to take over", func() bool { return errOf(acquire("standby")) == nil })
	wantKind(t, errOf(c.RenewJobLease(c.ctx, renewal)), errcode.Fenced)
	if found := find(); found.Jobtracker.Name != "standby" || len(found.Standbys) > 0 {
		t.Errorf("got %v", found)
	}
	_, _ = acquire("gone")
	_, _ = acquire("standby")
	eventually(t, "one that has stopped asking to be dropped", func() bool { return len(find().Standbys) == 0 })
}
