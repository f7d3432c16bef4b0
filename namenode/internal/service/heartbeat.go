package service

import (
	"cmp"
	"time"

	"github.com/tusk/tusk/internal/fault"
	"github.com/tusk/tusk/namenode/internal/roster"
	"github.com/tusk/tusk/namenode/internal/state"
	"github.com/tusk/tusk/namenode/internal/statepb"
	"github.com/tusk/tusk/proto/fspb"
)

// eagerBeat is the interval asked of a datanode that no leader can use yet.
const eagerBeat = 50 * time.Millisecond

func (s *Service) Heartbeat(stream fspb.ClusterService_HeartbeatServer) error {
	beats := receive(stream)
	var heard *roster.Stream
	for {
		var beat *fspb.HeartbeatRequest
		select {
		case <-s.stopped:
			return fault.Unavailable.Errorf("the namenode is stopping")
		case beat = <-beats:
		}
		if beat == nil {
			return nil
		}
		if err := cmp.Or(s.checkCluster(beat.ClusterId), s.checkEra(beat.ClusterId, beat.Era), state.CheckLabel("storage ID", beat.StorageId)); err != nil {
			return err
		}
		if heard == nil {
			heard = s.cfg.Roster.Open(beat.StorageId)
			defer heard.Close()
		}
		heard.Beat(beat.Usage, beat.Inventory)
		resp, err := s.answerBeat(beat.StorageId)
		if err == nil {
			err = stream.Send(resp)
		}
		if err != nil {
			return err
		}
	}
}

// receive delivers beats until the stream ends, as it does when its handler
// returns. Nothing else interrupts Recv, so a handler that called it itself
// would hold up the namenode's stop.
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

func (s *Service) answerBeat(storageID string) (*fspb.HeartbeatResponse, error) {
	members, err := s.cfg.Node.Namenodes()
	if err != nil {
		return nil, err
	}
	d, err := state.Read(s.cfg.State, func(v *state.View) *statepb.Datanode { return v.Datanode(storageID) })
	leading := s.leading.Load() != nil
	if leading && d.GetInfo().GetForgotten() {
		return nil, fault.Fenced.Errorf("this datanode has been forgotten; restart it to have it register again")
	}
	resp := &fspb.HeartbeatResponse{Leader: leading && d != nil && !d.Dead, Era: s.cfg.State.Era()}
	interval := s.cfg.Roster.Interval()
	if !resp.Leader && s.cfg.Node.Leader() == "" {
		interval = min(interval, eagerBeat)
	}
	resp.IntervalMs = max(1, interval.Milliseconds())
	for _, m := range members {
		resp.NamenodeAddrs = append(resp.NamenodeAddrs, m.Addr)
	}
	return resp, err
}
