package webhdfsops

import (
	"cmp"
	"context"

	"github.com/tusk/tusk/internal/hadoop/delegation"
	"github.com/tusk/tusk/internal/hadoop/webhdfs"
	"github.com/tusk/tusk/proto/hadooppb"
)

// getToken issues a delegation token. As in HDFS, the caller is its renewer unless the request
// names another.
func (s *server) getToken(ctx context.Context, resp *response, req *request) error {
	type token struct {
		URLString string `json:"urlString"`
	}
	reply, err := s.protocol.GetToken(ctx, &hadooppb.GetTokenRequest{Renewer: new(cmp.Or(req.Text("renewer"), req.User))})
	switch {
	case err != nil:
		return err
	case reply.Token == nil:
		return webhdfs.Reply[*token](resp, "Token", nil)
	}
	kind := delegation.WebHDFS
	if req.OverTLS {
		kind = delegation.SecureWebHDFS
	}
	issued := delegation.Token{Identifier: reply.Token.Identifier, Password: reply.Token.Password}
	text := issued.URLString(cmp.Or(delegation.Kind(req.Text("kind")), kind), cmp.Or(req.Text("service"), req.Host))
	return webhdfs.Reply(resp, "Token", token{text})
}

func (s *server) renewToken(ctx context.Context, resp *response, req *request) error {
	about, err := tokenRequest(req)
	if err != nil {
		return err
	}
	expiry, err := s.protocol.RenewToken(ctx, about)
	if err != nil {
		return err
	}
	return webhdfs.Reply(resp, "long", expiry.GetValue())
}

func (s *server) cancelToken(ctx context.Context, _ *response, req *request) error {
	about, err := tokenRequest(req)
	if err == nil {
		_, err = s.protocol.CancelToken(ctx, about)
	}
	return err
}

func tokenRequest(req *request) (*hadooppb.TokenRequest, error) {
	t, err := req.Token("token")
	return &hadooppb.TokenRequest{Token: &hadooppb.Token{Identifier: t.Identifier, Password: t.Password}}, err
}
