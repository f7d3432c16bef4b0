package loopback

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

var errClosed = errors.New("the caller has already closed its socket")

// peerOwner returns the user ID that owns the other end of conn, and whether the owner is trusted.
func peerOwner(conn net.Conn, local, remote netip.AddrPort) (uid uint32, trusted bool, _ error) {
	peer, err := findSocket(remote, local)
	switch {
	case errors.Is(err, unix.ENOENT):
		return 0, false, errClosed
	case err != nil:
		return 0, false, fmt.Errorf("the kernel's sock_diag interface does not answer: %w", err)
	case !peer.connects(remote, local) || peer.inode == 0:
		// The kernel reports user ID 0 for a socket that no process holds, and answers with a listener when it has
		// no socket with the exact addresses.
		return 0, false, errClosed
	}
	// If conn had been reset, another account could have reused its port, and peer would be that account's socket.
	if err := checkConnected(conn); err != nil {
		return 0, false, err
	}
	switch self := thisProcess(); self.classify(peer.uid) {
	case unmappedUser:
		return 0, false, errors.New("the caller's account is outside this daemon's user namespace")
	case otherUser:
		return peer.uid, false, nil
	case ownUser:
		if !isHeldByUnconfinedProcess(self.uid, peer.inode) {
			return 0, false, errors.New("the caller is a confined task, or a process that this daemon cannot inspect")
		}
	case rootUser:
	}
	return peer.uid, true, nil
}

// checkConnected fails if the kernel no longer has a connection for conn.
func checkConnected(conn net.Conn) error {
	for {
		wrapper, ok := conn.(interface{ NetConn() net.Conn })
		if !ok {
			break
		}
		conn = wrapper.NetConn()
	}
	socket, ok := conn.(syscall.Conn)
	if !ok {
		return fmt.Errorf("a %T does not give access to its socket", conn)
	}
	raw, err := socket.SyscallConn()
	if err != nil {
		return err
	}
	var peerErr error
	if err := raw.Control(func(fd uintptr) { _, peerErr = unix.Getpeername(int(fd)) }); err != nil || peerErr != nil {
		return errClosed
	}
	return nil
}

// isListenerTrusted reports whether root or this account owns the server's end of the connection from local to remote.
func isListenerTrusted(local, remote netip.AddrPort) bool {
	// A connection has no owner until the server accepts it, so the listener's owner stands in. The listener is
	// looked up first: a connection that is still queued afterwards has had the same listener all along.
	listener, listenerErr := findSocket(remote, netip.AddrPortFrom(local.Addr(), 0))
	server, err := findSocket(remote, local)
	if err != nil || !server.connects(remote, local) {
		return false
	}
	if server.inode == 0 {
		if server.state != tcpEstablished || listenerErr != nil || listener.state != tcpListen {
			return false
		}
		server = listener
	}
	class := thisProcess().classify(server.uid)
	return class == rootUser || class == ownUser
}

// A userClass says how a socket's user ID relates to this process.
type userClass int

const (
	rootUser     userClass = iota
	ownUser                // this process's user ID, which its confined tasks may have too
	otherUser              // any other account
	unmappedUser           // an account that has no user ID in this user namespace
)

// A userNamespace describes this process's user ID and the user namespace that the ID belongs to.
type userNamespace struct {
	uid uint32
	// mapped is the number of user IDs that the namespace maps.
	mapped uint64
	// overflow is the user ID that the kernel reports for every account that the namespace does not map.
	overflow uint32
}

// allUserIDs is the number of user IDs in the initial user namespace.
const allUserIDs = 1<<32 - 1

func (ns userNamespace) classify(uid uint32) userClass {
	switch {
	case uid == ns.overflow && ns.mapped < allUserIDs:
		return unmappedUser
	case uid == 0 && ns.mapped > 1:
		// This case needs more than one mapped user ID. In a user namespace with only one, root cannot run its tasks under
		// another ID, so root counts as ownUser there.
		return rootUser
	case uid == ns.uid:
		return ownUser
	}
	return otherUser
}

var thisProcess = sync.OnceValue(func() userNamespace {
	ns := userNamespace{uid: uint32(os.Geteuid()), mapped: allUserIDs, overflow: 65534}
	// A kernel without user namespaces has no uid_map.
	if text, err := os.ReadFile("/proc/self/uid_map"); err == nil {
		ns.mapped = 0
		fields := strings.Fields(string(text)) // each range is: first ID inside, first ID outside, length
		for i := 2; i < len(fields); i += 3 {
			length, _ := strconv.ParseUint(fields[i], 10, 32)
			ns.mapped += length
		}
	}
	text, _ := os.ReadFile("/proc/sys/kernel/overflowuid")
	if uid, err := strconv.ParseUint(strings.TrimSpace(string(text)), 10, 32); err == nil {
		ns.overflow = uint32(uid)
	}
	return ns
})
