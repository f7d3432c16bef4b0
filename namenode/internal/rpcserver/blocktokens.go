package rpcserver

import (
	"context"
	"time"

	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/internal/net/rpc"
	"github.com/tusk/tusk/namenode/internal/fsm"
	"github.com/tusk/tusk/namenode/internal/fsmpb"
	"github.com/tusk/tusk/namenode/internal/placement"
	"github.com/tusk/tusk/proto/fspb"
)

// holder returns the user to whom a call's block tokens are issued. It returns nil if the call comes
// from a holder of the cluster credential that is not acting for a Hadoop or WebHDFS client.
func (s *Service) holder(ctx context.Context) *fspb.BlockClaims_Holder {
	u := rpc.EndUser(ctx)
	if u.Scope() == "" && u.Token == 0 && rpc.OriginOf(ctx).Protocol == "grpc" {
		return nil
	}
	return &fspb.BlockClaims_Holder{Name: s.caller(ctx).User, Serial: u.Serial, Job: u.Job, Token: u.Token}
}

// fromHadoopClient reports whether a call's block tokens go to a Hadoop client.
func fromHadoopClient(ctx context.Context) bool { return rpc.OriginOf(ctx).Protocol == "ipc" }

// writeToken issues a token for one operation on the block in a command's result. The block must come
// from the result and never from the request: if the request ID was used before, the result comes from
// the retry cache, and the new request was never checked.
func (s *Service) writeToken(
	ctx context.Context, l *leader, op fspb.BlockOperation, r *fsmpb.Result,
) (*fspb.BlockToken, error) {
	if r.Block == nil {
		return nil, errcode.Invalid.Errorf("the request's ID has been used for another kind of call")
	}
	c := &fspb.BlockClaims{
		Block: r.Block.Id, Operation: op, Index: r.Index, Stamp: r.Block.Stamp, NewStamp: r.Stamp,
		Holder: s.holder(ctx), Extensible: fromHadoopClient(ctx),
	}
	var nodes []placement.Node
	err := l.State.View(func(v *fsm.View) error {
		c.Length = v.StatID(r.Block.File).GetBlockSize()
		for _, number := range r.Block.PipelineAndJoining() {
			n := l.Heartbeats.Node(v.DatanodeNumbered(number))
			if nodes = append(nodes, n); number == r.Node {
				c.Joining = &fspb.BlockClaims_Node{StorageId: n.Info.StorageId, Addr: n.Info.Addr}
			}
		}
		return nil
	})
	return l.Token(c, nodes), err
}

func (s *Service) CheckBlockToken(
	ctx context.Context, req *fspb.CheckBlockTokenRequest,
) (*fspb.CheckBlockTokenResponse, error) {
	if req.Claims == nil {
		return nil, errcode.Invalid.Errorf("no block token was given")
	}
	if req.Claims.Operation != fspb.BlockOperation_BLOCK_OPERATION_READ && s.closing.has(req.Claims.Block) {
		return nil, errcode.Unauthenticated.Errorf("block %d is being closed", req.Claims.Block)
	}
	who := s.callerNamed(req.Claims.Holder.GetName())
	return read(ctx, s, func(v *fsm.View) (*fspb.CheckBlockTokenResponse, error) {
		return &fspb.CheckBlockTokenResponse{}, v.CheckBlockToken(who, req.Claims, time.Now())
	})
}
