// Package portmux serves several protocols on one port, telling them apart by
// the first byte that the client sends.
//
// The byte is peeked at, not read, so in plain text a server gets the bare *net.TCPConn
// and keeps sendfile. A client that stays silent, or starts with an unknown
// byte, is disconnected.
//
// TLS shares the port too, and the same protocols are told apart inside it. Where
// the credential's policy calls for TLS, Tusk's own protocols are not served without.
package portmux

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"sync"
	"syscall"
	"time"

	"github.com/tusk/tusk/internal/net/auth"
)

// A Protocol is known by the first byte of a connection.
type Protocol byte

// The protocols that share ports.
const (
	GRPC     Protocol = 'P' // HTTP/2's "PRI * HTTP/2.0"
	Transfer Protocol = 0   // the high byte of Hadoop's data transfer version
	IPC      Protocol = 'h' // Hadoop IPC's "hrpc"
	Raft     Protocol = 'R'
	Shuffle  Protocol = 'S'

	handshake Protocol = 22 // TLS
	plainHTTP Protocol = 'G'
)

const (
	greetingTimeout = 10 * time.Second
	// maxGreeting bounds the connections that have not been handed on yet.
	maxGreeting = 1024
	// acceptPause gives a shortage of file descriptors time to pass.
	acceptPause = 50 * time.Millisecond
)

// A Mux shares out the connections of one TCP listener.
type Mux struct {
	root  net.Listener
	lanes map[Protocol]*lane
	// sort finds the lane of a connection that starts with a byte.
	sort func(net.Conn, Protocol) (net.Conn, Protocol, error)
}

// New returns a Mux that owns l, the port of a daemon that holds secret.
func New(l net.Listener, secret auth.Secret) *Mux {
	config := secret.ServerTLS()
	return &Mux{root: l, lanes: map[Protocol]*lane{}, sort: func(conn net.Conn, p Protocol) (net.Conn, Protocol, error) {
		switch {
		case p == handshake:
			return accept(conn, config)
		case p == Transfer || p == IPC: // Hadoop's clients have no TLS, and meet a gate instead
		case secret.NeedsTLS(conn.RemoteAddr().String()):
			return nil, p, errors.ErrUnsupported
		}
		return conn, p, nil
	}}
}

// NewHTTP returns a Mux that owns l, and its listeners for HTTP without and with TLS.
func NewHTTP(l net.Listener, config *tls.Config) (m *Mux, plain, secure net.Listener) {
	m = &Mux{root: l, lanes: map[Protocol]*lane{}, sort: func(conn net.Conn, p Protocol) (net.Conn, Protocol, error) {
		if p != handshake {
			p = plainHTTP
		}
		return conn, p, nil
	}}
	return m, m.Listen(plainHTTP), tls.NewListener(m.Listen(handshake), config)
}

// Listen returns the listener for p. It must be called before Serve.
func (m *Mux) Listen(p Protocol) net.Listener {
	closed := make(chan struct{})
	l := &lane{addr: m.root.Addr(), conns: make(chan net.Conn), closed: closed, close: sync.OnceFunc(func() { close(closed) })}
	m.lanes[p] = l
	return l
}

// Serve accepts connections until ctx ends, then closes every listener.
func (m *Mux) Serve(ctx context.Context) error {
	var greeters sync.WaitGroup
	defer greeters.Wait()
	for _, l := range m.lanes {
		defer l.close()
	}
	defer context.AfterFunc(ctx, func() { _ = m.root.Close() })()

	slots := make(chan struct{}, maxGreeting)
	for {
		conn, err := m.root.Accept()
		switch {
		case err == nil:
			slots <- struct{}{}
			greeters.Go(func() {
				defer func() { <-slots }()
				if !m.route(ctx, conn) {
					_ = conn.Close()
				}
			})
		case ctx.Err() != nil:
			return nil
		case errors.Is(err, net.ErrClosed):
			return err
		default:
			time.Sleep(acceptPause)
		}
	}
}

// route reports whether it handed conn to a server.
func (m *Mux) route(ctx context.Context, conn net.Conn) bool {
	ctx, cancel := context.WithTimeout(ctx, greetingTimeout)
	defer cancel()
	keep := context.AfterFunc(ctx, func() { _ = conn.Close() })
	first, err := peek(conn)
	sorted, p := conn, Protocol(first)
	if err == nil {
		sorted, p, err = m.sort(conn, p)
	}
	l := m.lanes[p]
	if !keep() || err != nil || l == nil {
		return false
	}
	select {
	case l.conns <- sorted:
		return true
	case <-l.closed:
	case <-ctx.Done():
	}
	return false
}

func peek(conn net.Conn) (byte, error) {
	socket, ok := conn.(syscall.Conn)
	if !ok {
		return 0, errors.ErrUnsupported
	}
	raw, err := socket.SyscallConn()
	if err != nil {
		return 0, err
	}
	var b [1]byte
	var n int
	err = raw.Read(func(fd uintptr) (done bool) {
		var err error
		n, _, err = syscall.Recvfrom(int(fd), b[:], syscall.MSG_PEEK)
		return !errors.Is(err, syscall.EAGAIN)
	})
	if err == nil && n != 1 {
		err = io.ErrUnexpectedEOF
	}
	return b[0], err
}

// A lane is the listener of one protocol.
type lane struct {
	addr   net.Addr
	conns  chan net.Conn
	closed <-chan struct{}
	close  func()
}

func (l *lane) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *lane) Addr() net.Addr { return l.addr }

func (l *lane) Close() error {
	l.close()
	return nil
}
