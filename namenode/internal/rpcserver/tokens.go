package rpcserver

import (
	"cmp"
	"context"
	"math/rand/v2"

	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/internal/hadoop/delegation"
	"github.com/tusk/tusk/internal/net/rpc"
	"github.com/tusk/tusk/namenode/internal/fsmpb"
	"github.com/tusk/tusk/proto/fspb"
)

func (s *Service) IssueToken(ctx context.Context, req *fspb.IssueTokenRequest) (*fspb.IssueTokenResponse, error) {
	caller := rpc.Caller(ctx)
	if caller.Job != "" {
		return nil, errcode.Permission.Errorf("a task cannot get a delegation token, which would outlive its job; " +
			"Hadoop's clients in a task use the job's token")
	}
	req.Serial = cmp.Or(caller.Serial, req.Serial)
	op := &fsmpb.IssueToken{Request: req, Id: 1 + rand.Uint64N(delegation.MaxID)}
	r, err := s.change(ctx, &fsmpb.Command{Op: &fsmpb.Command_IssueToken{IssueToken: op}})
	if err != nil {
		return nil, err
	}
	if r.Token == nil { // the retry cache returned the result of another kind of call
		return nil, errcode.Invalid.Errorf("the request's ID has been used for another kind of call")
	}
	token := delegation.Sign(s.cfg.Secret, r.Token)
	return &fspb.IssueTokenResponse{Token: r.Token, Identifier: token.Identifier, Password: token.Password}, nil
}

func (s *Service) RenewToken(ctx context.Context, req *fspb.RenewTokenRequest) (*fspb.RenewTokenResponse, error) {
	r, err := s.change(ctx, &fsmpb.Command{Op: &fsmpb.Command_RenewToken{RenewToken: req}})
	return &fspb.RenewTokenResponse{ExpiresMs: r.GetToken().GetExpiresMs()}, err
}

func (s *Service) CancelToken(ctx context.Context, req *fspb.CancelTokenRequest) (*fspb.CancelTokenResponse, error) {
	_, err := s.change(ctx, &fsmpb.Command{Op: &fsmpb.Command_CancelToken{CancelToken: req}})
	return &fspb.CancelTokenResponse{}, err
}
