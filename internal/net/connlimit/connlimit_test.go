package connlimit

import (
	"fmt"
	"net"
	"net/netip"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

type fakeConn struct {
	net.Conn
	ip     string
	closed atomic.Bool
}

func (c *fakeConn) RemoteAddr() net.Addr {
	return net.TCPAddrFromAddrPort(netip.AddrPortFrom(netip.MustParseAddr(c.ip), 1))
}

func (c *fakeConn) Close() error {
	c.closed.Store(true)
	return nil
}

func TestOnePeerCannotTakeEveryConnection(t *testing.T) {
	table := New("test", Limits{Total: 4, PerAddress: 1, Loopback: 2})
	admit := func(ip, refusal string) Slot {
		t.Helper()
		slot := table.Admit(&fakeConn{ip: ip})
		t.Cleanup(slot.Release)
		if got := fmt.Sprint(slot.Refusal); !strings.Contains(got, refusal) {
			t.Errorf("%s got %s, want %s", ip, got, refusal)
		}
		return slot
	}
	first := admit("192.0.2.1", "nil")
	admit("192.0.2.1", "limit of 1 test connections from 192.0.2.1")
	admit("127.0.0.1", "nil")
	admit("::1", "nil")
	admit("127.0.0.2", "limit of 2 test connections from 127.0.0.1")
	admit("192.0.2.2", "nil")
	admit("192.0.2.3", "limit of 4 test connections;")
	first.Release()
	first.Release()
	admit("192.0.2.1", "nil")
	admit("192.0.2.3", "limit of 4 test connections;")
}

func TestRefusedConnectionsAreFewAndBrief(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		table := New("test", Limits{})
		var last, next *fakeConn
		for range maxRefused + 1 {
			last, next = next, &fakeConn{ip: "192.0.2.1"}
			table.Admit(next)
		}
		if last.closed.Load() || !next.closed.Load() {
			t.Errorf("closed at once: the last within the bound %t, the next %t", last.closed.Load(), next.closed.Load())
		}
		if time.Sleep(refusalTimeout + time.Millisecond); !last.closed.Load() {
			t.Error("a refused connection is still open")
		}
	})
}
