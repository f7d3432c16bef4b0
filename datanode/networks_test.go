package datanode

import (
	"net"
	"net/netip"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tusk/tusk/datanode/internal/vfs/memfs"
)

// A fakePeerListener is a listener whose connections seem to come from a chosen address.
type fakePeerListener struct {
	net.Listener
	peer atomic.Value // netip.Addr
}

type fakePeerConn struct {
	*net.TCPConn
	peer net.Addr
}

func (c fakePeerConn) RemoteAddr() net.Addr { return c.peer }

func (m *fakePeerListener) Accept() (net.Conn, error) {
	conn, err := m.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return fakePeerConn{conn.(*net.TCPConn), net.TCPAddrFromAddrPort(netip.AddrPortFrom(m.peer.Load().(netip.Addr), 1))}, nil
}

func TestBlocksTravelOnlyWithinTheListedNetworks(t *testing.T) {
	c, l := newCluster(t, 0), &fakePeerListener{Listener: listen(t)}
	l.peer.Store(netip.IPv6Loopback())
	n := c.add(Config{
		Listener: l, HadoopNetworks: []netip.Prefix{netip.MustParsePrefix("192.0.2.0/24")},
		HadoopTokenNetworks: []netip.Prefix{netip.MustParsePrefix("203.0.113.0/24")},
	}, memfs.New())
	b := c.put(1, sample(100)).block
	for peer, admitted := range map[string]bool{"127.0.0.1": true, "192.0.2.7": true, "203.0.113.7": true, "198.51.100.7": false} {
		l.peer.Store(netip.MustParseAddr(peer))
		r, err := client.Read(t.Context(), n.Datanode, b, 0, 100)
		if err == nil {
			check(t, r.Close())
		}
		if admitted != (err == nil) || err != nil && !strings.Contains(err.Error(), "--hadoop-networks") {
			t.Errorf("a read from %s with a good token: %v", peer, err)
		}
	}
}
