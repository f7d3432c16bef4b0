package heartbeat

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/tusk/tusk/internal/base/backoff"
	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/internal/net/rpc"
	"github.com/tusk/tusk/proto/fspb"
)

const (
	// answerTimeout is how long a namenode may take over a beat before its
	// stream is opened anew.
	answerTimeout = 10 * time.Second
	// The interval that a namenode asks for is kept within these.
	minInterval, maxInterval = 10 * time.Millisecond, time.Minute
)

// keepBeating sends heartbeats to one namenode until ctx ends. Its answers are sent
// on answers if it leads, or if no other is known to.
func (m *Member) keepBeating(ctx context.Context, addr string, answers chan<- *fspb.HeartbeatResponse) {
	conn, err := rpc.Dial(addr, m.Secret)
	if err != nil {
		m.Log.Error("cannot send heartbeats", "namenode", addr, "error", err)
		return
	}
	defer conn.Close()

	pace := backoff.Backoff{Min: 10 * time.Millisecond, Max: 500 * time.Millisecond}
	var logged errcode.Kind // keeps a lasting failure to one line
	for {
		err := m.beat(ctx, fspb.NewClusterServiceClient(conn), func(resp *fspb.HeartbeatResponse) {
			pace.Reset()
			logged = ""
			m.noteLeader(addr, resp.GetLeader())
			if resp.GetLeader() || resp.GetRegisterAgain() || m.Waiting() != "" {
				select {
				case answers <- resp:
				case <-ctx.Done():
				}
			}
		})
		m.noteLeader(addr, false)
		if kind := errcode.KindOf(err); kind != logged && ctx.Err() == nil {
			logged = kind
			m.Log.Warn("heartbeats are not getting through", "namenode", addr, "error", err)
		}
		if pace.Wait(ctx) != nil {
			return
		}
	}
}

// beat runs one stream until it breaks.
func (m *Member) beat(ctx context.Context, namenode fspb.ClusterServiceClient, answered func(*fspb.HeartbeatResponse)) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stalled := time.AfterFunc(answerTimeout, cancel)
	defer stalled.Stop()
	stream, err := namenode.Heartbeat(ctx)
	if err != nil {
		return err
	}
	// Until a leader has answered, beats come quickly, so that a cluster that
	// has just started or elected is soon ready.
	hurry, era := minInterval, m.noteEra(0)
	for {
		id, usage := m.Store.Identity(), m.Store.Usage()
		usage.Transfers = m.Transfers()
		stalled.Reset(answerTimeout)
		err := stream.Send(&fspb.HeartbeatRequest{
			ClusterId: id.ClusterID, StorageId: id.StorageID, Addr: m.Node.GetAddr(),
			Usage: usage, Inventory: m.Store.Inventory(),
			Era: era, Position: m.Store.Position(), ReplicaIndex: m.Store.ReplicaIndex(),
		})
		if err != nil && !errors.Is(err, io.EOF) { // after io.EOF, Recv has the reason
			return err
		}
		resp, err := stream.Recv()
		if err != nil {
			return err
		}
		stalled.Stop()
		era = m.noteEra(resp.GetEra())
		m.Store.AdvancePosition(resp.GetPosition())
		answered(resp)

		interval := min(max(time.Duration(resp.GetIntervalMs())*time.Millisecond, minInterval), maxInterval)
		if m.Waiting() != "" {
			interval = min(interval, hurry)
			hurry = interval + interval/4
		}
		if err := backoff.Sleep(ctx, interval); err != nil {
			return err
		}
	}
}
