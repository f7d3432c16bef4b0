// Package compat holds what Hadoop IPC and WebHDFS have in common: access control, and the Java exceptions by
// which their clients distinguish failures.
//
// Neither protocol authenticates the caller, who simply states a user name. So a Gate admits only this
// machine unless it is given other networks, and a caller that states no name is never the superuser.
package compat

import (
	"cmp"
	"context"
	"net/netip"
	"slices"

	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/internal/net/auth"
	"github.com/tusk/tusk/internal/net/rpc"
	"github.com/tusk/tusk/proto/fspb"
)

// anonymous is Hadoop's name for a caller that gives none.
const anonymous = "dr.who"

// A Gate decides which hosts may use Hadoop's unauthenticated protocols, and as which users.
type Gate struct {
	// Policy is the TLS policy. With auth.Always, loopback is admitted only if it is listed in Networks.
	Policy auth.Policy
	// Networks are admitted besides loopback.
	Networks []netip.Prefix
	// Superuser lets callers in Networks act as a superuser.
	Superuser bool
	// Namenode is asked whether a user name belongs to a superuser.
	Namenode fspb.NamespaceServiceClient
}

// CheckPeer fails unless the host:port address peer may call at all.
func (g Gate) CheckPeer(peer string) error {
	_, err := g.mayBeSuperuser(peer)
	return err
}

// mayBeSuperuser reports whether a peer may act as a superuser. It fails if the peer may not call at all.
func (g Gate) mayBeSuperuser(peer string) (bool, error) {
	addrPort, _ := netip.ParseAddrPort(peer) // an invalid address is in no network
	addr := addrPort.Addr().Unmap().WithZone("")
	switch {
	case addr.IsLoopback() && g.Policy != auth.Always:
		return true, nil
	case slices.ContainsFunc(g.Networks, func(network netip.Prefix) bool { return network.Contains(addr) }):
		return g.Superuser, nil
	}
	return false, errcode.Permission.Errorf("Hadoop's protocols do not prove who is calling, so they are closed to "+
		"%s; the daemon's --hadoop-networks opens them", addr)
}

// Identify returns the user that a peer acts as, given the name that it states. It fails if the peer is not
// admitted, or may not act as that user.
func (g Gate) Identify(ctx context.Context, peer, asserted string) (string, error) {
	trusted, err := g.mayBeSuperuser(peer)
	if err := cmp.Or(err, rpc.CheckUser(asserted)); err != nil {
		return "", err
	}
	if trusted && asserted != "" {
		return asserted, nil
	}
	user := cmp.Or(asserted, anonymous)
	settings, err := g.Namenode.Settings(rpc.WithUser(ctx, user), &fspb.SettingsRequest{})
	switch {
	case err != nil:
		return "", err
	case !settings.GetSuperuser():
		return user, nil
	case asserted == "":
		return "", errcode.Permission.Errorf(
			"a caller that names no user would be %s, who is a superuser here; name a user", user)
	}
	return "", errcode.Permission.Errorf("%s is a superuser, which only callers on the daemon's own machine may be; "+
		"use another name, or give the daemon --hadoop-superuser", user)
}
