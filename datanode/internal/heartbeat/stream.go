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
	// responseTimeout is how long a namenode may take to answer a heartbeat before the stream is reopened.
	responseTimeout = 10 * time.Second
	// The heartbeat interval that a namenode asks for is clamped to this range.
	minInterval, maxInterval = 10 * time.Millisecond, time.Minute
)

// heartbeatLoop sends heartbeats to the namenode at addr until ctx ends, reopening the stream whenever it
// breaks. It forwards a response to the responses channel if that namenode is the leader, if it asks this
// datanode to register again, or if no leader is known.
func (s *Sender) heartbeatLoop(ctx context.Context, addr string, responses chan<- *fspb.HeartbeatResponse) {
	conn, err := rpc.Dial(addr, s.Secret)
	if err != nil {
		s.Log.Error("cannot send heartbeats", "namenode", addr, "error", err)
		return
	}
	defer conn.Close()

	retry := backoff.Backoff{Min: 10 * time.Millisecond, Max: 500 * time.Millisecond}
	var logged errcode.Kind // the last kind of error logged, so that a persistent failure logs one line
	for {
		err := s.runStream(ctx, fspb.NewClusterServiceClient(conn), func(resp *fspb.HeartbeatResponse) {
			retry.Reset()
			logged = ""
			s.recordLeader(addr, resp.GetLeader())
			if resp.GetLeader() || resp.GetRegisterAgain() || s.Waiting() != "" {
				select {
				case responses <- resp:
				case <-ctx.Done():
				}
			}
		})
		s.recordLeader(addr, false)
		if kind := errcode.KindOf(err); kind != logged && ctx.Err() == nil {
			logged = kind
			s.Log.Warn("heartbeats are not getting through", "namenode", addr, "error", err)
		}
		if retry.Wait(ctx) != nil {
			return
		}
	}
}

// runStream sends heartbeats on one gRPC stream until the stream breaks, and calls onResponse with each
// response.
func (s *Sender) runStream(
	ctx context.Context, namenode fspb.ClusterServiceClient, onResponse func(*fspb.HeartbeatResponse),
) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stalled := time.AfterFunc(responseTimeout, cancel)
	defer stalled.Stop()
	stream, err := namenode.Heartbeat(ctx)
	if err != nil {
		return err
	}
	// Until a leader has answered, heartbeats are sent at a short, growing interval, so that a cluster
	// becomes ready soon after a start or an election.
	startupInterval, restoreEpoch := minInterval, s.observeRestoreEpoch(0)
	for {
		id, usage := s.Store.Identity(), s.Store.Usage()
		usage.Transfers = s.Transfers()
		stalled.Reset(responseTimeout)
		err := stream.Send(&fspb.HeartbeatRequest{
			ClusterId: id.ClusterID, StorageId: id.StorageID, Addr: s.Node.GetAddr(),
			Usage: usage, Inventory: s.Store.Inventory(), BlockTokenVersion: s.Node.GetBlockTokenVersion(),
			Era: restoreEpoch, Position: s.Store.Position(), ReplicaIndex: s.Store.ReplicaIndex(),
		})
		if err != nil && !errors.Is(err, io.EOF) { // after io.EOF, Recv returns the real error
			return err
		}
		resp, err := stream.Recv()
		if err != nil {
			return err
		}
		stalled.Stop()
		restoreEpoch = s.observeRestoreEpoch(resp.GetEra())
		s.Store.AdvancePosition(resp.GetPosition())
		s.Revocations.Update(resp)
		onResponse(resp)

		interval := min(max(time.Duration(resp.GetIntervalMs())*time.Millisecond, minInterval), maxInterval)
		if s.Waiting() != "" {
			interval = min(interval, startupInterval)
			startupInterval = interval + interval/4
		}
		if err := backoff.Sleep(ctx, interval); err != nil {
			return err
		}
	}
}
