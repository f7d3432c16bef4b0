// Package compat holds what Hadoop IPC and WebHDFS have in common: access control, and the Java exceptions by
// which their clients distinguish failures.
//
// A caller of either protocol presents a token, or else simply states a user name. A Gate believes a stated name
// only from root and the daemon's own account on loopback, and from the networks that the operator has listed for
// that. Any other account on this machine acts as its login name, and all other callers need a token.
package compat

import (
	"cmp"
	"context"
	"net/netip"
	"slices"

	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/internal/net/auth"
	"github.com/tusk/tusk/internal/net/loopback"
	"github.com/tusk/tusk/internal/net/rpc"
	"github.com/tusk/tusk/proto/fspb"
)

// anonymous is Hadoop's name for a caller that gives none.
const anonymous = "dr.who"

// A Gate decides which hosts may use Hadoop's plain-text protocols, and as which users.
type Gate struct {
	// Secret is the cluster credential, which verifies tokens. If its TLS policy is auth.Always, loopback is
	// admitted only if it is listed in Networks or TokenNetworks.
	Secret auth.Secret
	// Networks are admitted besides loopback. Their callers may state any user name but a superuser's.
	Networks []netip.Prefix
	// Superuser lets callers in Networks act as a superuser.
	Superuser bool
	// TokenNetworks are admitted too, but their callers must present a token.
	TokenNetworks []netip.Prefix
	// Namenode is asked whether a user name belongs to a superuser.
	Namenode fspb.NamespaceServiceClient
	// Users is asked whether a token is still valid.
	Users fspb.UserServiceClient
}

// A Peer is the other end of a connection.
type Peer struct {
	// Addr is a host:port address.
	Addr string
	// Account returns the local account that owns the peer's socket, or says why the system cannot tell.
	Account func() (loopback.Account, error)
}

// A location says which of a Gate's networks an address is in.
type location struct {
	addr                               netip.Addr
	local, inNetworks, inTokenNetworks bool
}

// locate says whether the caller at the host:port address peer is on loopback, in hadoop-networks or in
// hadoop-token-networks, which decides how it must identify itself. It fails if the peer may not call at all.
func (g Gate) locate(peer string) (location, error) {
	addrPort, _ := netip.ParseAddrPort(peer) // an invalid address is in no network
	addr := addrPort.Addr().Unmap().WithZone("")
	contains := func(network netip.Prefix) bool { return network.Contains(addr) }
	at := location{
		addr: addr, local: addr.IsLoopback() && g.Secret.Policy() != auth.Always,
		inNetworks:      slices.ContainsFunc(g.Networks, contains),
		inTokenNetworks: slices.ContainsFunc(g.TokenNetworks, contains),
	}
	if !at.local && !at.inNetworks && !at.inTokenNetworks {
		return at, errcode.Permission.Errorf("Hadoop's protocols are not encrypted, so they are closed to %s; the daemon's "+
			"--hadoop-token-networks opens them to holders of tokens, and --hadoop-networks to anyone", addr)
	}
	return at, nil
}

// CheckPeer fails unless the host:port address peer may call at all.
func (g Gate) CheckPeer(peer string) error {
	_, err := g.locate(peer)
	return err
}

// A trust says which users a caller without a token may act as.
type trust struct {
	// loginName, if set, is the only user that the caller may act as. Otherwise the caller may state a user name.
	loginName string
	// superuser allows the caller to state a superuser's name.
	superuser bool
}

// trustOf returns how far a peer that has no token is believed. It fails if the peer needs a token.
func (g Gate) trustOf(peer Peer) (trust, error) {
	const advice = `run "tusk hadoop-conf DIR" with a Tusk credential and set HADOOP_CONF_DIR=DIR, ` +
		"or give WebHDFS the parameter delegation"
	at, err := g.locate(peer.Addr)
	if err != nil {
		return trust{}, err
	}
	var account loopback.Account
	if at.local {
		account, err = peer.Account()
	}
	switch {
	case err == nil && account.Trusted:
		return trust{superuser: true}, nil
	case at.inNetworks:
		return trust{superuser: g.Superuser}, nil
	case !at.local:
		return trust{}, errcode.Permission.Errorf("a caller at %s needs a delegation token: %s", at.addr, advice)
	case err != nil:
		return trust{}, errcode.Permission.Errorf(
			"this caller needs a delegation token, because its account is not known (%v): %s", err, advice)
	}
	return trust{loginName: account.Name}, nil
}

// MayStateNames reports whether a peer without a token is believed about its user name.
func (g Gate) MayStateNames(peer Peer) bool {
	t, err := g.trustOf(peer)
	return err == nil && t.loginName == ""
}

// Identify returns the user that a peer without a token acts as, given the name that it states. It fails if the
// peer is not admitted, needs a token, or may not act as that user.
func (g Gate) Identify(ctx context.Context, peer Peer, asserted string) (string, error) {
	t, err := g.trustOf(peer)
	switch err := cmp.Or(err, rpc.CheckUser(cmp.Or(t.loginName, asserted))); {
	case err != nil:
		return "", err
	case t.loginName != "":
		return t.loginName, nil
	case t.superuser && asserted != "":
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
	return "", superuserRefused(user)
}

func superuserRefused(user string) error {
	return errcode.Permission.Errorf("%s is a superuser, which callers in --hadoop-networks may not be; "+
		"use another name, or give the daemon --hadoop-superuser", user)
}
