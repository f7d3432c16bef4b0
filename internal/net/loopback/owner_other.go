//go:build !linux

package loopback

import (
	"errors"
	"net"
	"net/netip"
)

func peerOwner(net.Conn, netip.AddrPort, netip.AddrPort) (uid uint32, trusted bool, _ error) {
	return 0, false, errors.New("only Linux says which account owns a connection")
}

func isListenerTrusted(_, _ netip.AddrPort) bool { return true }
