package rpcserver

import (
	"cmp"
	"context"
	"time"

	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/namenode/internal/fsm"
	"github.com/tusk/tusk/namenode/internal/fsmpb"
	"github.com/tusk/tusk/namenode/internal/heartbeat"
	"github.com/tusk/tusk/proto/fspb"
)

// leaderlessInterval is the heartbeat interval that a datanode is asked to use while this namenode
// follows no leader and does not itself count the datanode as live, so that a new leader hears from
// the datanode quickly.
const leaderlessInterval = 50 * time.Millisecond

func (s *Service) Heartbeat(stream fspb.ClusterService_HeartbeatServer) error {
	beats := receive(stream)
	var heard *heartbeat.Stream
	var lastRevocation uint64 // the log index of the last revocation sent on this stream
	for {
		var beat *fspb.HeartbeatRequest
		select {
		case <-s.stopped:
			return errcode.Unavailable.Errorf("the namenode is stopping")
		case beat = <-beats:
		}
		if beat == nil {
			return nil
		}
		err := cmp.Or(
			s.checkCluster(beat.ClusterId),
			s.checkRestoreEpoch(beat.ClusterId, beat.Era),
			fsm.CheckLabel("storage ID", beat.StorageId),
		)
		if err != nil {
			return err
		}
		if heard == nil {
			heard = s.cfg.Heartbeats.Open(beat.StorageId)
			defer heard.Close()
		}
		resp, err := s.answerBeat(stream.Context(), beat, heard)
		if err == nil {
			lastRevocation, err = s.addRevocations(resp, lastRevocation)
		}
		if err == nil {
			err = stream.Send(resp)
		}
		if err != nil {
			return err
		}
	}
}

// receive reads heartbeats in a goroutine that ends with the stream, which gRPC closes when the
// handler returns. Nothing else interrupts Recv, so a handler that called Recv itself would hold up
// the namenode's shutdown.
func receive(stream fspb.ClusterService_HeartbeatServer) <-chan *fspb.HeartbeatRequest {
	beats := make(chan *fspb.HeartbeatRequest)
	go func() {
		defer close(beats)
		for {
			beat, err := stream.Recv()
			if err != nil {
				return
			}
			select {
			case beats <- beat:
			case <-stream.Context().Done():
				return
			}
		}
	}()
	return beats
}

// answerBeat records a heartbeat and returns the reply. If this namenode is the leader and finds
// that the datanode must not count as live, the heartbeat is not recorded.
func (s *Service) answerBeat(
	ctx context.Context, beat *fspb.HeartbeatRequest, heard *heartbeat.Stream,
) (*fspb.HeartbeatResponse, error) {
	s.termStart.RLock()
	defer s.termStart.RUnlock()
	l := s.leading.Load()
	if l != nil {
		if err := s.checkHistory(ctx, l, beat); err != nil {
			return nil, err
		}
	}
	members, err := s.cfg.Node.Namenodes()
	if err != nil {
		return nil, err
	}
	d, err := s.datanode(beat.StorageId)
	if err != nil {
		return nil, err
	}
	resp := &fspb.HeartbeatResponse{Era: s.cfg.State.RestoreEpoch(), NowMs: time.Now().UnixMilli()}
	if l != nil {
		// Ask the datanode to register again if the state does not have it at this address: a
		// restore has lost the datanode's record, or a clone of the datanode has taken the record
		// over.
		resp.RegisterAgain = beat.Addr != "" && beat.Addr != d.GetInfo().GetAddr()
		resp.Leader = d != nil && !d.Dead && !resp.RegisterAgain
		resp.Position = s.cfg.State.Position()
	}
	if !resp.RegisterAgain {
		heard.Beat(beat)
	}
	if l != nil && d.GetInfo().GetForgotten() {
		return nil, errcode.Fenced.Errorf("this datanode has been forgotten; restart it to have it register again")
	}
	interval := s.cfg.Heartbeats.Interval()
	if !resp.Leader && s.cfg.Node.Leader() == "" {
		interval = min(interval, leaderlessInterval)
	}
	resp.IntervalMs = max(1, interval.Milliseconds())
	for _, m := range members {
		resp.NamenodeAddrs = append(resp.NamenodeAddrs, m.Addr)
	}
	return resp, nil
}

// addRevocations adds to resp the next page of revocations after the log index sent, and returns the
// index of the last revocation that has then been sent.
func (s *Service) addRevocations(resp *fspb.HeartbeatResponse, sent uint64) (uint64, error) {
	err := s.cfg.State.View(func(v *fsm.View) error {
		if resp.Revocations = v.RevocationsAfter(sent); len(resp.Revocations) > 0 {
			sent = resp.Revocations[len(resp.Revocations)-1].Index
			resp.MoreRevocations = len(v.RevocationsAfter(sent)) > 0
		}
		return nil
	})
	return sent, err
}

// datanode returns the datanode that has a storage ID in this namenode's own state, or nil.
func (s *Service) datanode(storageID string) (*fsmpb.Datanode, error) {
	return fsm.Read(s.cfg.State, func(v *fsm.View) *fsmpb.Datanode { return v.Datanode(storageID) })
}
