// Package connlimit bounds the connections of one server, in total and for each peer's IP address.
//
// A connection past a bound stays open for a moment, so that the server can say why it is refused in the
// connection's own protocol. The number of those connections is bounded too.
package connlimit

import (
	"net"
	"net/netip"
	"sync"
	"time"

	"github.com/tusk/tusk/internal/base/errcode"
)

const (
	// refusalTimeout is how long a refused connection stays open.
	refusalTimeout = 2 * time.Second
	// maxRefused bounds the refused connections that are open. Any further one is closed at once.
	maxRefused = 256
)

// Limits are the most connections that a server serves at once.
type Limits struct {
	Total int
	// PerAddress limits the connections from each remote IP address. Loopback limits those from all loopback addresses
	// together, and is higher because a local cluster's daemons, tasks and clients all connect from there.
	PerAddress, Loopback int
}

// A Table counts one server's connections. It is safe for concurrent use.
type Table struct {
	protocol string
	limits   Limits

	mu      sync.Mutex
	total   int
	byPeer  map[netip.Addr]int
	refused int
}

// New returns an empty Table. The protocol's name appears in the error for a connection that exceeds a limit.
func New(protocol string, limits Limits) *Table {
	return &Table{protocol: protocol, limits: limits, byPeer: map[netip.Addr]int{}}
}

// A Slot is the result of admitting one connection, which counts against the server's limits until it is released.
type Slot struct {
	// Refusal is set if the connection exceeds a connection limit. The server must then answer each request with this
	// error, until the Table closes the connection.
	Refusal error
	// Release stops counting the connection. It must be called once the connection is closed, and may be called again.
	Release func()
}

// Admit counts a new connection.
func (t *Table) Admit(conn net.Conn) Slot {
	peer, perPeer := t.peerOf(conn)
	t.mu.Lock()
	var refusal error
	const refusalText = "this daemon is at its limit of %d %s connections%s; close some, or try again later"
	switch {
	case t.byPeer[peer] >= perPeer:
		refusal = errcode.Unavailable.Errorf(refusalText, perPeer, t.protocol, " from "+peer.String())
	case t.total >= t.limits.Total:
		refusal = errcode.Unavailable.Errorf(refusalText, t.limits.Total, t.protocol, "")
	default:
		t.total++
		t.byPeer[peer]++
		t.mu.Unlock()
		return Slot{Release: sync.OnceFunc(func() { t.release(peer) })}
	}
	t.refused++
	tooMany := t.refused > maxRefused
	t.mu.Unlock()
	if tooMany {
		_ = conn.Close()
	}
	closer := time.AfterFunc(refusalTimeout, func() { _ = conn.Close() })
	return Slot{Refusal: refusal, Release: sync.OnceFunc(func() {
		closer.Stop()
		t.mu.Lock()
		defer t.mu.Unlock()
		t.refused--
	})}
}

// peerOf returns the address under which conn is counted, and that address's bound. All loopback addresses
// count as one, because any process can connect from any of them.
func (t *Table) peerOf(conn net.Conn) (netip.Addr, int) {
	remote, _ := netip.ParseAddrPort(conn.RemoteAddr().String())
	if remote.Addr().IsLoopback() {
		return netip.AddrFrom4([4]byte{127, 0, 0, 1}), t.limits.Loopback
	}
	return remote.Addr(), t.limits.PerAddress
}

func (t *Table) release(peer netip.Addr) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.total--
	if t.byPeer[peer]--; t.byPeer[peer] == 0 {
		delete(t.byPeer, peer)
	}
}
