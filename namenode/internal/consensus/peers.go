package consensus

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"github.com/tusk/tusk/internal/auth"
	"github.com/tusk/tusk/internal/fault"
	"github.com/tusk/tusk/internal/portmux"
)

// A connection starts with proof that both ends hold the credential and mean
// the same member, so a namenode that has taken over an address never answers
// for the one that was there before.
//
//	dialer:   'R' | version (1) | nonce (16)
//	listener: version (1) | nonce (16) | MAC("raft listener", the dialer's bytes | nonce | its Raft ID)
//	dialer:   MAC("raft dialer", the same)
//
// To a dialer of another version, the listener sends only its own.
const (
	handshakeVersion = 1
	nonceSize        = 16
	helloSize        = 2 + nonceSize
	listenerPurpose  = "raft listener"
	dialerPurpose    = "raft dialer"

	handshakeTimeout = 2 * time.Second
	maxHandshakes    = 64
)

var errStranger = errors.New("it is another namenode, or has another credential")

// peers is Raft's stream layer. What Raft takes for an address is a Raft ID.
type peers struct {
	self     string
	secret   auth.Secret
	listener net.Listener
	hints    func(id string) []string

	ctx      context.Context // its end breaks every connection
	cancel   context.CancelFunc
	greeted  chan net.Conn
	inbound  sync.WaitGroup // the accepting goroutine, and connections that Raft has yet to close
	lastAddr sync.Map       // Raft ID → where it last answered
}

func newPeers(self string, secret auth.Secret, l net.Listener, hints func(id string) []string) *peers {
	p := &peers{self: self, secret: secret, listener: l, hints: hints, greeted: make(chan net.Conn)}
	p.ctx, p.cancel = context.WithCancel(context.Background())
	p.inbound.Go(p.greet)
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

// A peerConn is closed by its user, or else when the stream layer is.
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
	case conn := <-p.greeted:
		return conn, nil
	case <-p.ctx.Done():
		return nil, net.ErrClosed
	}
}

func (p *peers) greet() {
	slots := make(chan struct{}, maxHandshakes)
	for {
		raw, err := p.listener.Accept()
		if err != nil {
			return // a port's share of connections fails only when it is closed
		}
		p.inbound.Add(1)
		conn := p.track(raw, p.inbound.Done)
		slots <- struct{}{}
		go func() { // it ends before conn is closed
			defer func() { <-slots }()
			if p.answer(conn) == nil {
				select {
				case p.greeted <- conn:
					return
				case <-p.ctx.Done():
				}
			}
			_ = conn.Close()
		}()
	}
}

func nonce() []byte {
	b := make([]byte, nonceSize)
	_, _ = rand.Read(b) // never fails
	return b
}

// exchange sends a message, then reads a reply of the given size.
func exchange(conn net.Conn, send []byte, size int) ([]byte, error) {
	if _, err := conn.Write(send); err != nil {
		return nil, err
	}
	reply := make([]byte, size)
	_, err := io.ReadFull(conn, reply)
	return reply, err
}

func (p *peers) answer(conn net.Conn) error {
	if err := conn.SetDeadline(time.Now().Add(handshakeTimeout)); err != nil {
		return err
	}
	hello, err := exchange(conn, nil, helloSize)
	if err != nil {
		return err
	}
	if hello[1] != handshakeVersion {
		_, _ = conn.Write([]byte{handshakeVersion}) // it is hung up on either way
		return errStranger
	}
	mine := nonce()
	signed := slices.Concat(hello, mine, []byte(p.self))
	proof, err := exchange(conn, slices.Concat([]byte{handshakeVersion}, mine, p.secret.Sign(listenerPurpose, signed)), sha256.Size)
	if err != nil || !p.secret.Signed(dialerPurpose, signed, proof) {
		return errStranger
	}
	return conn.SetDeadline(time.Time{})
}

func (p *peers) introduce(conn net.Conn, id string) error {
	if err := conn.SetDeadline(time.Now().Add(handshakeTimeout)); err != nil {
		return err
	}
	hello := append([]byte{byte(portmux.Raft), handshakeVersion}, nonce()...)
	version, err := exchange(conn, hello, 1)
	if err != nil {
		return err
	}
	if version[0] != handshakeVersion {
		return fault.Unsupported.Errorf("it speaks version %d of the namenodes' protocol and this one %d; run the same release on both", version[0], handshakeVersion)
	}
	reply := make([]byte, nonceSize+sha256.Size)
	if _, err := io.ReadFull(conn, reply); err != nil {
		return err
	}
	signed := slices.Concat(hello, reply[:nonceSize], []byte(id))
	if !p.secret.Signed(listenerPurpose, signed, reply[nonceSize:]) {
		return errStranger
	}
	if _, err := conn.Write(p.secret.Sign(dialerPurpose, signed)); err != nil {
		return err
	}
	return conn.SetDeadline(time.Time{})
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
	if err := p.introduce(conn, id); err != nil {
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
