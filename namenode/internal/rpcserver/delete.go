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

// retains reports whether the cluster keeps deleted files for undelete, which it does from feature level 2 on.
func (s *Service) retains() bool { return s.cfg.State.FeatureLevel() >= feature.Level2 }

func (s *Service) Delete(ctx context.Context, req *fspb.DeleteRequest) (*fspb.DeleteResponse, error) {
	// Before feature level 2 every delete is permanent, and a command in the log may not set the
	// Permanent field.
	req.Permanent = req.Permanent && s.retains()
	cmd := &fsmpb.Command{Op: &fsmpb.Command_Delete{Delete: req}}
	if req.Recursive {
		return &fspb.DeleteResponse{}, s.deleteTree(ctx, req.Path, s.cfg.State.CheckDelete, cmd)
	}
	_, err := s.change(ctx, cmd)
	return &fspb.DeleteResponse{}, err
}

// A precheck checks that the caller may delete every inode of the tree at a path. That is too much
// work for the state machine to do in one Raft command.
type precheck func(context.Context, *fsmpb.Caller, string) (*fsmpb.Precheck, error)

// checkTree walks the tree at path with the given precheck, to find out whether the caller may
// delete all of it. rejection is set only if something in the tree may not be deleted. An invalid
// or missing path is no error here, because the state machine rejects it when the delete is
// applied.
func (s *Service) checkTree(
	ctx context.Context, path string, check precheck,
) (done *fsmpb.Precheck, rejection, err error) {
	if _, err := s.confirmedLeader(ctx); err != nil {
		return nil, nil, err
	}
	done, rejection = check(ctx, s.caller(ctx), path)
	switch {
	case ctx.Err() != nil:
		return nil, nil, ctx.Err() // the walk may have been cut short
	case rejection == nil:
		return done, nil, nil
	case errors.Is(rejection, errcode.Permission), errors.Is(rejection, errcode.Exists):
		return nil, rejection, nil
	}
	return nil, nil, nil
}

// deleteTree commits cmd, which deletes the tree at path, if check finds that the caller may delete
// all of the tree.
func (s *Service) deleteTree(ctx context.Context, path string, check precheck, cmd *fsmpb.Command) error {
	done, rejection, err := s.checkTree(ctx, path, check)
	if err != nil {
		return err
	}
	if rejection == nil {
		cmd.Precheck = done
		_, err := s.change(ctx, cmd)
		return err
	}
	// The caller may not delete the tree, but this may be a retry of a request that has already
	// been applied. Look in the retry cache here instead of proposing cmd: the cache entry could
	// expire before cmd was applied, and cmd would then run without the leader's check of the whole
	// tree.
	who := s.caller(ctx)
	return s.cfg.State.View(func(v *fsm.View) error {
		if cached := v.CachedResult(who, rpc.RequestID(ctx)); cached != nil {
			return cached.Err()
		}
		return rejection
	})
}

func (s *Service) CheckOverwrite(
	ctx context.Context, req *fspb.CheckOverwriteRequest,
) (*fspb.CheckOverwriteResponse, error) {
	_, rejection, err := s.checkTree(ctx, req.Output, s.cfg.State.CheckOverwrite)
	return &fspb.CheckOverwriteResponse{}, cmp.Or(rejection, err)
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
