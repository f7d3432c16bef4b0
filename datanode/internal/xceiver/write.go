package xceiver

import (
	"context"
	"time"

	"github.com/tusk/tusk/datanode/internal/replicastore"
	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/internal/hdfs/datatransfer"
	"github.com/tusk/tusk/internal/net/auth"
	"github.com/tusk/tusk/proto/fspb"
	"github.com/tusk/tusk/proto/hadooppb"
)

// A sink is where a write's packets go: a replicastore.Writer or a replicastore.Copy.
type sink interface {
	Write(replicastore.Write) error
	Sync() error
	Finish(length int64) error
	Acknowledge(length int64)
	Close()
}

// write sets up this node's link of a pipeline, and runs it. It reports whether
// the connection is kept for another request.
func (c *session) write(ctx context.Context, req *hadooppb.WriteRequest) (kept bool, err error) {
	subject := req.GetHeader().GetSubject()
	claims, err := c.admit(req.GetHeader().GetClient(), subject, auth.Write)
	if err != nil {
		return false, c.refuse(err)
	}
	kind, err := datatransfer.ParseChecksum(req.GetChecksum())
	if err != nil {
		return false, c.refuse(err)
	}
	b := datatransfer.Locate(subject, req.GetTargets())
	setup := datatransfer.Setup{
		Stage: req.GetStage(), Checksum: kind, NewStamp: req.GetNewStamp(),
		MinLength: int64(req.GetMinLength()), MaxLength: int64(req.GetMaxLength()),
	}

	link := link{up: c.conn, checksum: kind, nodes: 1 + len(b.GetNodes())}
	defer link.close()
	stop := c.pulse(c.inProgress)
	hung := time.AfterFunc(diskPatience, c.conn.Close)
	link.sink, err = c.openSink(b.GetBlock(), claims.Index, setup)
	hung.Stop()
	if err == nil && len(b.GetNodes()) > 0 {
		link.down, err = c.downstream().Connect(ctx, b, setup)
	}
	closing := setup.Stage == hadooppb.Stage_STAGE_CLOSE_RECOVERY
	if err == nil && closing {
		hung.Reset(diskPatience)
		err = link.sink.Finish(setup.MinLength)
		hung.Stop()
	}
	stop()
	if err != nil {
		link.close()
		return false, c.refuse(err)
	}
	if err := c.conn.SendMessage(datatransfer.NewReply(nil)); err != nil {
		return false, err
	}

	if !closing {
		pulse := datatransfer.Ack{Seqno: datatransfer.Pulse}.Append(nil)
		link.stopPulse = c.pulse(func() error { return c.conn.Send(pulse) })
		err = link.run(ctx)
		link.stopPulse()
	}
	finished := !closing && err == nil
	if finished && link.down != nil {
		c.downstream().Keep(link.down)
	}
	link.close()
	if finished && req.GetKeep() {
		return true, nil
	}
	c.linger()
	return false, err
}

func (c *session) openSink(b *fspb.Block, index uint64, s datatransfer.Setup) (sink, error) {
	spec := replicastore.Spec{ID: b.GetId(), Stamp: b.GetStamp(), Index: index, Checksum: s.Checksum}
	claim := replicastore.Claim{ID: b.GetId(), Stamp: b.GetStamp(), NewStamp: s.NewStamp, MinLength: s.MinLength, MaxLength: s.MinLength}
	switch s.Stage {
	case hadooppb.Stage_STAGE_CREATE:
		return asSink(c.Store.Create(spec))
	case hadooppb.Stage_STAGE_COPY_OPEN, hadooppb.Stage_STAGE_COPY_FINALIZED:
		return asSink(c.Store.Receive(spec, b.GetLength(), s.Stage == hadooppb.Stage_STAGE_COPY_FINALIZED))
	case hadooppb.Stage_STAGE_APPEND:
		claim.Finalized = true
	case hadooppb.Stage_STAGE_STREAMING_RECOVERY:
		claim.MaxLength = s.MaxLength
	case hadooppb.Stage_STAGE_APPEND_RECOVERY, hadooppb.Stage_STAGE_CLOSE_RECOVERY:
	default:
		return nil, errcode.Unsupported.Errorf("a write cannot begin at stage %d", s.Stage)
	}
	return asSink(c.Store.Reopen(claim))
}

// asSink keeps a nil pointer from becoming a sink that is not nil.
func asSink[S sink](s S, err error) (sink, error) {
	if err != nil {
		return nil, err
	}
	return s, nil
}

// copy sends all that is held of a replica to nodes that will join its pipeline.
func (c *session) copy(ctx context.Context, req *hadooppb.CopyRequest) error {
	subject := req.GetHeader().GetSubject()
	r, err := c.open(req.GetHeader().GetClient(), subject, auth.Write, subject.GetBlock().GetLength())
	if err != nil {
		return c.refuse(err)
	}
	defer r.Close()
	b, replica := datatransfer.Locate(subject, req.GetTargets()), r.Replica()
	b.Block = replica.GetBlock()

	stop := c.pulse(c.inProgress)
	hung := time.AfterFunc(diskPatience, c.conn.Close)
	progress := func(ctx context.Context, _ int) error {
		hung.Reset(diskPatience)
		return context.Cause(ctx)
	}
	err = c.downstream().Copy(ctx, b, r.Stream(ctx, progress), r.Checksum(), replica.GetState() == fspb.ReplicaState_REPLICA_STATE_FINALIZED)
	hung.Stop()
	stop()
	if err != nil {
		return c.refuse(err)
	}
	return c.conn.SendMessage(datatransfer.NewReply(nil))
}
