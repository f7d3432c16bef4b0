package xceiver

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tusk/tusk/datanode/internal/replicastore"
	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/internal/hdfs/checksum"
	"github.com/tusk/tusk/internal/hdfs/datatransfer"
)

// maxPending bounds the packets that await their ack. Only headers are kept.
const maxPending = 128

// A link is one node's part of a pipeline. One goroutine passes each packet on
// and then stores it, so that all nodes write and sync at the same time. Another
// acknowledges it, once it is stored both here and downstream.
type link struct {
	up, down  *datatransfer.Conn // down is nil at the last node
	sink      sink
	checksum  checksum.Type
	nodes     int // from this one on
	stopPulse func()

	// A packet enters pending before it is passed on, as that may block on a
	// frozen node, which only the wait for its ack finds out.
	pending chan pending
	stored  chan error // the outcome of each of them
}

type pending struct {
	datatransfer.Header
	refused error
}

// run returns nil once the block has ended, or else why the pipeline broke.
func (l *link) run(ctx context.Context) error {
	l.pending, l.stored = make(chan pending, maxPending), make(chan error, maxPending+2)
	ctx, broke := context.WithCancelCause(ctx)
	defer broke(nil)
	received := make(chan struct{})
	go func() {
		defer close(received)
		defer close(l.pending)
		if err := l.receive(ctx); err != nil {
			broke(err)
			l.up.Close()
			l.closeDownstream()
		}
	}()
	if err := l.respond(); err != nil {
		broke(err)
		l.closeDownstream()
		// A peer that ignores the failure is cut off, which ends receive.
		defer time.AfterFunc(datatransfer.DefaultTimeout, l.up.Close).Stop()
	}
	<-received
	return context.Cause(ctx)
}

func (l *link) closeDownstream() {
	if l.down != nil {
		l.down.Close()
	}
}

func (l *link) close() {
	l.closeDownstream()
	if l.sink != nil {
		l.sink.Close()
		l.sink = nil
	}
}

// receive fails only if the upstream peer is lost. It leaves other failures for
// respond to report.
func (l *link) receive(ctx context.Context) error {
	var p datatransfer.Packet
	defer p.Release()
	for ctx.Err() == nil {
		err := l.up.ReadPacket(&p)
		if err != nil && !errors.Is(err, errcode.Invalid) && !errors.Is(err, errcode.Limit) {
			return err
		}
		if err == nil {
			err = l.verify(&p)
		}
		select {
		case l.pending <- pending{p.Header, err}:
		case <-ctx.Done():
			return nil
		}
		if err != nil {
			return nil
		}
		if l.down != nil {
			_ = l.down.Send(p.Frame) // the missing ack tells respond
		}
		err = l.store(&p)
		l.stored <- err
		if err != nil || p.Last {
			break
		}
	}
	return nil
}

func (l *link) verify(p *datatransfer.Packet) error {
	if good := l.checksum.Verify(p.Sums, p.Data); good < len(p.Data) {
		return errcode.Corrupt.Errorf("a packet arrived damaged at byte %d", p.Offset+int64(good))
	}
	return nil
}

func (l *link) store(p *datatransfer.Packet) error {
	err := l.sink.Write(replicastore.Write{Offset: p.Offset, Data: p.Data, Sums: p.Sums, Checksum: l.checksum})
	switch {
	case err != nil:
		return err
	case p.Last:
		return l.sink.Finish(p.End())
	case p.Sync:
		return l.sink.Sync()
	}
	return nil
}

func (l *link) respond() error {
	hung := time.NewTimer(diskPatience)
	defer hung.Stop()
	var frame []byte
	for p := range l.pending {
		hung.Reset(diskPatience)
		ack := l.await(p, hung.C)
		if ack.Err == nil {
			l.sink.Acknowledge(p.End())
		}
		if p.Last {
			l.stopPulse() // one that followed the ack would be taken for a reply
		}
		frame = ack.Append(frame[:0])
		err := l.up.Send(frame)
		switch {
		case ack.Err != nil && ack.Good > 0:
			return fmt.Errorf("node %d after this one: %w", ack.Good, ack.Err)
		case ack.Err != nil:
			return ack.Err
		case err != nil:
			return err
		}
	}
	return nil
}

// await returns the ack for p, of this node and those after it.
func (l *link) await(p pending, hung <-chan time.Time) datatransfer.Ack {
	fail := func(good int, err error) datatransfer.Ack {
		return datatransfer.Ack{Seqno: datatransfer.Failure, Good: good, Err: err}
	}
	if p.refused != nil {
		return fail(0, p.refused)
	}
	if l.down != nil {
		switch ack := l.down.ReadAck(); {
		case ack.Err != nil && ack.Good < l.nodes-1:
			return fail(1+ack.Good, ack.Err)
		case ack.Err != nil || ack.Good != l.nodes-1 || ack.Seqno != p.Seqno:
			return fail(1, errcode.Invalid.Errorf("sent a wrong ack for packet %d", p.Seqno))
		}
	}
	select {
	case err := <-l.stored:
		if err != nil {
			return fail(0, err)
		}
		return datatransfer.Ack{Seqno: p.Seqno, Good: l.nodes}
	case <-hung:
		return fail(0, errcode.Unavailable.Errorf("its disk has not answered for %s", diskPatience))
	}
}
