package compat

import (
	"context"
	"errors"
	"net/netip"
	"strings"
	"testing"

	"google.golang.org/grpc"

	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/internal/net/auth"
	"github.com/tusk/tusk/internal/net/loopback"
	"github.com/tusk/tusk/internal/net/rpc"
	"github.com/tusk/tusk/proto/fspb"
)

// A namenode knows only who its superuser is, and how a check of a token ends.
type namenode struct {
	fspb.NamespaceServiceClient
	fspb.UserServiceClient
	superuser string
	failure   error
}

func (n namenode) Settings(ctx context.Context, _ *fspb.SettingsRequest, _ ...grpc.CallOption) (*fspb.SettingsResponse, error) {
	return &fspb.SettingsResponse{Superuser: rpc.User(rpc.AsIncoming(ctx)) == n.superuser}, nil
}

func (n namenode) CheckUser(_ context.Context, req *fspb.CheckUserRequest, _ ...grpc.CallOption) (*fspb.CheckUserResponse, error) {
	if n.failure != nil {
		return nil, n.failure
	}
	return &fspb.CheckUserResponse{Superuser: req.Name == n.superuser}, nil
}

func owner() (loopback.Account, error)   { return loopback.Account{Name: "tusk", Trusted: true}, nil }
func bob() (loopback.Account, error)     { return loopback.Account{Name: "bob"}, nil }
func unknown() (loopback.Account, error) { return loopback.Account{}, errors.New("no idea") }

func networks(text string) []netip.Prefix { return []netip.Prefix{netip.MustParsePrefix(text)} }

func TestOnlyTheOwnerAndListedNetworksMayStateAName(t *testing.T) {
	usual := Gate{Namenode: namenode{superuser: "root"}, TokenNetworks: networks("10.2.0.0/16")}
	always, open := usual, usual
	always.Secret = auth.Secret("secret").WithPolicy(auth.Always)
	alwaysWithTokens := always
	alwaysWithTokens.TokenNetworks, open.Networks = networks("127.0.0.0/8"), networks("127.0.0.0/8")
	const local = "127.0.0.1:1"
	for i, c := range []struct {
		gate                    Gate
		peer                    Peer
		asserted, user, wantErr string
	}{
		{usual, Peer{local, owner}, "root", "root", ""},
		{usual, Peer{local, bob}, "root", "bob", ""},
		{usual, Peer{local, bob}, "", "bob", ""},
		{usual, Peer{local, unknown}, "ann", "", `(no idea): run "tusk hadoop-conf DIR"`},
		{usual, Peer{local, unknown}, "", "", "needs a delegation token"},
		{usual, Peer{"10.2.0.1:1", owner}, "ann", "", "needs a delegation token"},
		{usual, Peer{"10.2.0.1:1", owner}, "", "", "needs a delegation token"},
		{usual, Peer{"10.3.0.1:1", owner}, "ann", "", "--hadoop-token-networks"},
		{always, Peer{local, owner}, "ann", "", "closed to 127.0.0.1"},
		{alwaysWithTokens, Peer{local, owner}, "ann", "", "needs a delegation token"},
		{open, Peer{local, owner}, "root", "root", ""},
		{open, Peer{local, bob}, "ann", "ann", ""},
		{open, Peer{local, unknown}, "ann", "ann", ""},
		{open, Peer{local, bob}, "root", "", "--hadoop-superuser"},
	} {
		user, err := c.gate.Identify(t.Context(), c.peer, c.asserted)
		if user != c.user || (err == nil) != (c.wantErr == "") || err != nil && !strings.Contains(err.Error(), c.wantErr) {
			t.Errorf("case %d: %q, %v; want %q, %q", i, user, err, c.user, c.wantErr)
		}
	}
}

func TestWhereATokenIsGood(t *testing.T) {
	for _, c := range []struct {
		peer, user string
		failure    error
		want       Class
	}{
		{"127.0.0.1:1", "root", nil, ""},
		{"10.1.0.1:1", "ann", nil, ""},
		{"10.1.0.1:1", "root", nil, AccessControl},
		{"10.2.0.1:1", "root", nil, ""},
		{"10.3.0.1:1", "ann", nil, AccessControl},
		{"10.2.0.1:1", "ann", errcode.Unauthenticated, InvalidToken},
		{"10.2.0.1:1", "ann", errcode.Unavailable, Standby},
	} {
		g := Gate{
			Networks: networks("10.1.0.0/16"), TokenNetworks: networks("10.2.0.0/16"),
			Users: namenode{superuser: "root", failure: c.failure},
		}
		var got Class
		if err := g.CheckToken(t.Context(), c.peer, auth.User{Name: c.user, Token: 1}); err != nil {
			got = Translate(err, "").Class
		}
		if got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}

func TestWhoMayCallAndAsWhom(t *testing.T) {
	closed := Gate{Namenode: namenode{superuser: "root"}}
	open := closed
	open.Networks = []netip.Prefix{netip.MustParsePrefix("10.1.0.0/16"), netip.MustParsePrefix("fe80::/10")}
	trusting := open
	trusting.Superuser = true
	for _, c := range []struct {
		gate           Gate
		peer, asserted string
		user, wantErr  string
	}{
		{closed, "127.0.0.1:1", "root", "root", ""},
		{closed, "[::1]:1", "ann", "ann", ""},
		{closed, "[::ffff:127.0.0.2]:1", "ann", "ann", ""},
		{closed, "10.1.2.3:1", "ann", "", "--hadoop-networks"},
		{closed, "", "ann", "", "--hadoop-networks"},
		{open, "10.1.2.3:1", "ann", "ann", ""},
		{open, "[::ffff:10.1.2.3]:1", "ann", "ann", ""},
		{open, "[fe80::1%eth0]:1", "ann", "ann", ""},
		{open, "10.2.0.1:1", "ann", "", "--hadoop-networks"},
		{open, "10.1.2.3:1", "root", "", "--hadoop-superuser"},
		{trusting, "10.1.2.3:1", "root", "root", ""},
		{trusting, "10.2.0.1:1", "root", "", "--hadoop-networks"},
		{closed, "127.0.0.1:1", "", "dr.who", ""},
		{Gate{Namenode: namenode{superuser: "dr.who"}}, "127.0.0.1:1", "", "", "name a user"},
		{closed, "127.0.0.1:1", strings.Repeat("x", 256), "", "at most 255 bytes"},
		{closed, "127.0.0.1:1", "\xff", "", "UTF-8"},
	} {
		user, err := c.gate.Identify(t.Context(), Peer{c.peer, owner}, c.asserted)
		if user != c.user || (err == nil) != (c.wantErr == "") || err != nil && !strings.Contains(err.Error(), c.wantErr) {
			t.Errorf("%q from %q through %v: %q, %v; want %q, %q", c.asserted, c.peer, c.gate.Networks, user, err, c.user, c.wantErr)
		}
	}
}
