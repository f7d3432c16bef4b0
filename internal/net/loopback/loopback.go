// Package loopback asks the kernel which account owns the other end of a TCP connection on this machine. Daemons
// use the answer to identify callers who present no credential, and clients use it to decide whether a credential
// may be sent in plain text.
//
// Every answer errs toward distrust: if anything is in doubt, Identify returns an error and no account. Only Linux
// can answer. On other systems Identify always fails.
package loopback

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os/user"
	"strconv"
)

// An Account is the Unix account that owns the other end of a connection.
type Account struct {
	// Name is the account's login name. It is empty only for a Trusted account that has no login name.
	Name string
	// Trusted marks root and the account of this process. Both can read the cluster credential, so they may
	// assert any user name.
	Trusted bool
}

// Identify returns the account that owns the other end of conn, which is a TCP connection or a TLS connection over
// one. The error says why the system cannot tell. The answer holds for the life of the connection.
func Identify(conn net.Conn) (Account, error) {
	local, remote, err := endpoints(conn)
	if err != nil {
		return Account{}, err
	}
	uid, trusted, err := peerOwner(conn, local, remote)
	if err != nil {
		return Account{}, err
	}
	account, err := user.LookupId(strconv.FormatUint(uint64(uid), 10))
	switch {
	case err == nil && account.Username != "":
		return Account{Name: account.Username, Trusted: trusted}, nil
	case trusted:
		return Account{Trusted: true}, nil
	}
	return Account{}, fmt.Errorf("the caller's user ID, %d, has no login name", uid)
}

// IsServerTrusted reports whether the server that accepted conn, which this process dialed, runs as root or as this
// process's account. On a system other than Linux it reports true for every loopback connection.
func IsServerTrusted(conn net.Conn) bool {
	local, remote, err := endpoints(conn)
	return err == nil && isListenerTrusted(local, remote)
}

// endpoints returns both ends of a loopback connection, with IPv4-mapped addresses as plain IPv4.
func endpoints(conn net.Conn) (local, remote netip.AddrPort, _ error) {
	here, _ := conn.LocalAddr().(*net.TCPAddr)
	there, _ := conn.RemoteAddr().(*net.TCPAddr)
	if here == nil || there == nil || !there.IP.IsLoopback() {
		return local, remote, errors.New("the caller is not on loopback")
	}
	return unmap(here.AddrPort()), unmap(there.AddrPort()), nil
}

func unmap(a netip.AddrPort) netip.AddrPort { return netip.AddrPortFrom(a.Addr().Unmap(), a.Port()) }
