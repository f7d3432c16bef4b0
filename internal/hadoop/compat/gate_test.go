package compat

import (
	"context"
	"net/netip"
	"strings"
	"testing"

	"google.golang.org/grpc"

	"github.com/tusk/tusk/internal/net/rpc"
	"github.com/tusk/tusk/proto/fspb"
)

// A namenode knows only who its superuser is.
type namenode struct {
	fspb.NamespaceServiceClient
	superuser string
}

func (n namenode) Settings(ctx context.Context, _ *fspb.SettingsRequest, _ ...grpc.CallOption) (*fspb.SettingsResponse, error) {
	return &fspb.SettingsResponse{Superuser: rpc.User(rpc.AsIncoming(ctx)) == n.superuser}, nil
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
		user, err := c.gate.Identify(t.Context(), c.peer, c.asserted)
		if user != c.user || (err == nil) != (c.wantErr == "") || err != nil && !strings.Contains(err.Error(), c.wantErr) {
			t.Errorf("%q from %q through %v: %q, %v; want %q, %q", c.asserted, c.peer, c.gate.Networks, user, err, c.user, c.wantErr)
		}
	}
}
