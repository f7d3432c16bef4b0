package rpcserver

import (
	"cmp"
	"context"
	"errors"

	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/internal/net/rpc"
	"github.com/tusk/tusk/namenode/internal/feature"
	"github.com/tusk/tusk/namenode/internal/fsm"
	"github.com/tusk/tusk/namenode/internal/fsmpb"
	"github.com/tusk/tusk/proto/fspb"
)

// retains reports whether the cluster keeps what is deleted, as it does from level 2.
func (s *Service) retains() bool { return s.cfg.State.FeatureLevel() >= feature.Level2 }

func (s *Service) Delete(ctx context.Context, req *fspb.DeleteRequest) (*fspb.DeleteResponse, error) {
	req.Permanent = req.Permanent && s.retains() // otherwise every delete is permanent
	cmd := &fsmpb.Command{Op: &fsmpb.Command_Delete{Delete: req}}
	if req.Recursive {
		return &fspb.DeleteResponse{}, s.deleteTree(ctx, req.Path, s.cfg.State.CheckDelete, cmd)
	}
	_, err := s.change(ctx, cmd)
	return &fspb.DeleteResponse{}, err
}

// A precheck checks all of the tree at a path, which is too much work for a command.
type precheck func(context.Context, *fsmpb.Caller, string) (*fsmpb.Precheck, error)

// checkTree runs check on the current state. It returns a refusal only for what is in
// the tree, and leaves a bad or missing path for a command to refuse.
func (s *Service) checkTree(ctx context.Context, path string, check precheck) (done *fsmpb.Precheck, refusal, err error) {
	if _, err := s.confirmed(ctx); err != nil {
		return nil, nil, err
	}
	done, refusal = check(ctx, s.caller(ctx), path)
	switch {
	case ctx.Err() != nil:
		return nil, nil, ctx.Err() // the walk may have been cut short
	case refusal == nil:
		return done, nil, nil
	case errors.Is(refusal, errcode.Permission), errors.Is(refusal, errcode.Exists):
		return nil, refusal, nil
	}
	return nil, nil, nil
}

// deleteTree is change for a command that deletes the tree at path, if that passes check.
func (s *Service) deleteTree(ctx context.Context, path string, check precheck, cmd *fsmpb.Command) error {
	done, refusal, err := s.checkTree(ctx, path, check)
	if err != nil {
		return err
	}
	if refusal == nil {
		cmd.Precheck = done
		_, err := s.change(ctx, cmd)
		return err
	}
	// A retry is answered here, since its receipt could expire before cmd was applied.
	return s.cfg.State.View(func(v *fsm.View) error {
		if receipt := v.Receipt(rpc.RequestID(ctx)); receipt != nil {
			return receipt.Err()
		}
		return refusal
	})
}

func (s *Service) CheckOverwrite(ctx context.Context, req *fspb.CheckOverwriteRequest) (*fspb.CheckOverwriteResponse, error) {
	_, refusal, err := s.checkTree(ctx, req.Output, s.cfg.State.CheckOverwrite)
	return &fspb.CheckOverwriteResponse{}, cmp.Or(refusal, err)
}

func (s *Service) Undelete(ctx context.Context, req *fspb.UndeleteRequest) (*fspb.UndeleteResponse, error) {
	_, err := s.change(ctx, &fsmpb.Command{Op: &fsmpb.Command_Undelete{Undelete: req}})
	return &fspb.UndeleteResponse{}, err
}

func (s *Service) ListDeleted(ctx context.Context, req *fspb.ListDeletedRequest) (*fspb.ListDeletedResponse, error) {
	who := s.caller(ctx)
	resp, err := read(ctx, s, func(v *fsm.View) (*fspb.ListDeletedResponse, error) { return v.ListDeleted(who, req) })
	for _, d := range resp.GetDeleted() {
		d.ExpiresMs = d.DeletedMs + s.cfg.Retention.Milliseconds()
	}
	return resp, err
}

func (s *Service) PurgeDeleted(ctx context.Context, req *fspb.PurgeDeletedRequest) (*fspb.PurgeDeletedResponse, error) {
	if _, err := s.leader(); err != nil || !s.retains() {
		return &fspb.PurgeDeletedResponse{}, err
	}
	r, err := s.change(ctx, &fsmpb.Command{Op: &fsmpb.Command_PurgeDeleted{PurgeDeleted: req}})
	return &fspb.PurgeDeletedResponse{Next: r.GetNext()}, err
}

func (s *Service) retained(v *fsm.View) *fspb.Retained {
	totals := v.Retained()
	return &fspb.Retained{Names: totals.Names, Space: totals.Space, RetentionMs: s.cfg.Retention.Milliseconds()}
}
