package raftnode

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"github.com/tusk/tusk/internal/net/auth"
	"github.com/tusk/tusk/internal/net/portmux"
)

// peers is the raft.StreamLayer: it accepts and dials authenticated connections between namenodes.
// Each raft.ServerAddress is really a Raft ID, which peers resolves to a network address.
type peers struct {
	self     string
	secret   auth.Secret
	listener net.Listener
	hints    func(id string) []string

	ctx      context.Context // cancelling it closes every connection
	cancel   context.CancelFunc
	accepted chan net.Conn
	// inbound counts the accept loop, the goroutine that passes requests to Raft, and the inbound
	// connections that Raft has yet to close.
	inbound  sync.WaitGroup
	lastAddr sync.Map // Raft ID → the address at which that member last answered
}

func newPeers(self string, secret auth.Secret, l net.Listener, hints func(id string) []string) *peers {
	p := &peers{self: self, secret: secret, listener: l, hints: hints, accepted: make(chan net.Conn)}
	p.ctx, p.cancel = context.WithCancel(context.Background())
	p.inbound.Go(p.acceptLoop)
	return p
}

// Close returns once Raft is done with every inbound connection.
func (p *peers) Close() error {
	p.cancel()
	defer p.inbound.Wait()
	return p.listener.Close()
}

func (p *peers) Addr() net.Addr { return memberAddr(p.self) }

type memberAddr string

func (memberAddr) Network() string  { return "raft" }
func (a memberAddr) String() string { return string(a) }

// A peerConn is a connection that is also closed when the stream layer is closed.
type peerConn struct {
	net.Conn
	release func()
}

func (p *peers) track(conn net.Conn, closed func()) net.Conn {
	stop := context.AfterFunc(p.ctx, func() { _ = conn.Close() })
	return peerConn{conn, sync.OnceFunc(func() {
		stop()
		closed()
	})}
}

func (c peerConn) Close() error {
	defer c.release()
	return c.Conn.Close()
}

func (p *peers) Accept() (net.Conn, error) {
	select {
	case conn := <-p.accepted:
		return conn, nil
	case <-p.ctx.Done():
		return nil, net.ErrClosed
	}
}

// acceptLoop accepts connections, and hands the ones that pass the handshake to Accept.
func (p *peers) acceptLoop() {
	slots := make(chan struct{}, maxHandshakes)
	for {
		raw, err := p.listener.Accept()
		if err != nil {
			return // a portmux listener fails only when it is closed
		}
		p.inbound.Add(1)
		conn := p.track(raw, p.inbound.Done)
		slots <- struct{}{}
		// peers.Close also waits for the handshake that this goroutine runs, because p.inbound
		// counts conn until conn is closed.
		go func() {
			defer func() { <-slots }()
			if p.acceptHandshake(conn) == nil {
				select {
				case p.accepted <- conn:
					return
				case <-p.ctx.Done():
				}
			}
			_ = conn.Close()
		}()
	}
}

// Dial finds a member at any of the addresses where it might be.
func (p *peers) Dial(member raft.ServerAddress, _ time.Duration) (net.Conn, error) {
	id := string(member)
	addrs := p.hints(id)
	if last, ok := p.lastAddr.Load(id); ok {
		addrs = slices.Insert(addrs, 0, last.(string))
	}
	firstErr := errors.New("no address is known")
	for i, addr := range addrs {
		if slices.Contains(addrs[:i], addr) {
			continue
		}
		conn, err := p.dialAt(id, addr)
		if err == nil {
			return conn, nil
		}
		if i == 0 {
			firstErr = fmt.Errorf("at %s: %w", addr, err)
		}
	}
	return nil, firstErr
}

func (p *peers) dialAt(id, addr string) (net.Conn, error) {
	raw, err := portmux.Dial(p.ctx, p.secret, addr, handshakeTimeout)
	if err != nil {
		return nil, err
	}
	conn := p.track(raw, func() {})
	if err := p.dialHandshake(conn, id); err != nil {
		_ = conn.Close()
		return nil, err
	}
	p.lastAddr.Store(id, addr)
	return conn, nil
}

// probe returns nil if the given member is running at addr.
func (p *peers) probe(id, addr string) error {
	conn, err := p.dialAt(id, addr)
	if err != nil {
		return err
	}
	return conn.Close()
}
