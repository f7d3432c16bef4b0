package clientprotocol

import (
	"context"
	"errors"

	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/internal/hadoop/compat"
	"github.com/tusk/tusk/internal/hadoop/delegation"
	"github.com/tusk/tusk/internal/net/auth"
	"github.com/tusk/tusk/proto/fspb"
	"github.com/tusk/tusk/proto/hadooppb"
)

// GetToken issues a delegation token to the caller. A caller who presented a token gets none, because
// a new token would outlive the one presented. Nor does any caller during an upgrade from a release
// without tokens. In both cases the reply is empty and not an error, since many programs ask for
// tokens routinely and carry on without them.
func (s *Server) GetToken(ctx context.Context, req *hadooppb.GetTokenRequest) (*hadooppb.TokenReply, error) {
	if compat.IsTokenHolder(ctx) {
		return &hadooppb.TokenReply{}, nil
	}
	issued, err := s.tokens.IssueToken(ctx, &fspb.IssueTokenRequest{Renewer: req.GetRenewer()})
	switch {
	case errors.Is(err, errcode.Unsupported):
		return &hadooppb.TokenReply{}, nil
	case err != nil:
		return nil, err
	}
	return &hadooppb.TokenReply{Token: &hadooppb.Token{
		Identifier: issued.Identifier, Password: issued.Password,
		Kind: new(string(delegation.IPC)), Service: new(""), // the client fills in the service
	}}, nil
}

// RenewToken extends a delegation token, and returns its new expiry.
func (s *Server) RenewToken(ctx context.Context, req *hadooppb.TokenRequest) (*hadooppb.NumberReply, error) {
	if compat.IsTokenHolder(ctx) {
		return nil, compat.AccessControl.Errorf("a caller who is authenticated by a token cannot renew tokens")
	}
	holder, err := s.verify(req.Token)
	if err != nil {
		return nil, err
	}
	renewed, err := s.tokens.RenewToken(ctx, &fspb.RenewTokenRequest{Owner: holder.Name, Id: holder.Token})
	return &hadooppb.NumberReply{Value: new(renewed.GetExpiresMs())}, compat.ForToken(err)
}

// CancelToken ends a delegation token.
func (s *Server) CancelToken(ctx context.Context, req *hadooppb.TokenRequest) (*hadooppb.Empty, error) {
	holder, err := s.verify(req.Token)
	if err != nil {
		return nil, err
	}
	_, err = s.tokens.CancelToken(ctx, &fspb.CancelTokenRequest{Owner: holder.Name, Id: holder.Token})
	return &hadooppb.Empty{}, compat.ForToken(err)
}

// verify checks the signature of a delegation token that a caller wants to renew or cancel, and returns the token's
// user. It rejects a job token.
func (s *Server) verify(t *hadooppb.Token) (auth.User, error) {
	holder, err := delegation.Token{Identifier: t.GetIdentifier(), Password: t.GetPassword()}.Verify(s.secret)
	if holder.Job != "" {
		return holder, compat.AccessControl.Errorf(
			"the token of %s ends with that job, and cannot be renewed or cancelled", holder.Job)
	}
	return holder, compat.ForToken(err)
}
