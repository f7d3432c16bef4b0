package datanode

import (
	"context"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"testing"
)

// A proxy forwards TCP connections to a datanode, and can stop forwarding to make the datanode seem frozen.
type proxy struct {
	net.Listener
	mu     sync.Mutex
	behind string
	frozen bool

	accepted atomic.Int64
}

func newProxy(t testing.TB) *proxy {
	g := &proxy{Listener: listen(t)}
	ctx, cancel := context.WithCancel(context.WithoutCancel(t.Context()))
	var relays sync.WaitGroup
	relays.Go(func() {
		for {
			outer, err := g.Accept()
			if err != nil {
				return
			}
			g.accepted.Add(1)
			relays.Go(func() { g.relay(ctx, outer) })
		}
	})
	t.Cleanup(func() {
		cancel()
		_ = g.Close()
		relays.Wait()
	})
	return g
}

// front points the proxy at l, and returns a listener that reports the proxy's address as its own.
func (g *proxy) front(l net.Listener) net.Listener {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.behind = l.Addr().String()
	return fronted{l, g.Addr()}
}

type fronted struct {
	net.Listener
	addr net.Addr
}

func (f fronted) Addr() net.Addr { return f.addr }

func (g *proxy) freeze() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.frozen = true
}

func (g *proxy) state() (behind string, frozen bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.behind, g.frozen
}

func (g *proxy) relay(ctx context.Context, outer net.Conn) {
	defer outer.Close()
	behind, _ := g.state()
	inner, err := net.Dial("tcp", behind)
	if err != nil {
		return
	}
	defer inner.Close()
	defer context.AfterFunc(ctx, func() { _ = errors.Join(outer.Close(), inner.Close()) })()
	pump := func(to, from net.Conn) {
		defer to.(*net.TCPConn).CloseWrite() //nolint:errcheck // the peer may be gone
		buf := make([]byte, 64<<10)
		for {
			n, err := from.Read(buf)
			if _, frozen := g.state(); frozen {
				<-ctx.Done()
			}
			if _, werr := to.Write(buf[:n]); err != nil || werr != nil {
				return
			}
		}
	}
	var back sync.WaitGroup
	back.Go(func() {
		pump(outer, inner)
		_ = outer.Close()
	})
	pump(inner, outer)
	back.Wait()
}
