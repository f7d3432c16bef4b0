// Package portmux serves several protocols on one port, telling them apart by
// the first byte that the client sends.
//
// The Mux peeks at that byte without consuming it. So a server gets a plain-text connection as the
// bare *net.TCPConn, and can still use sendfile. A client that stays silent, or starts with an
// unknown byte, is disconnected.
//
// TLS shares the port too, and the same protocols are told apart by the first byte inside TLS.
// Where the credential's policy requires TLS, Tusk's own protocols are refused in plain text.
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

// A Protocol is identified by the first byte that its clients send.
type Protocol byte

// The protocols that share ports.
const (
	GRPC     Protocol = 'P' // HTTP/2's "PRI * HTTP/2.0"
	Transfer Protocol = 0   // the high byte of Hadoop's data transfer version
	IPC      Protocol = 'h' // Hadoop IPC's "hrpc"
	Raft     Protocol = 'R'
	Shuffle  Protocol = 'S'

	handshake Protocol = 22 // the type of TLS's first record
	plainHTTP Protocol = 'G'
)

const (
	routeTimeout = 10 * time.Second
	// maxUnrouted bounds the connections that have been accepted but not yet handed to a server.
	maxUnrouted = 1024
	// acceptPause is the wait after a failed Accept, which gives a shortage of file descriptors
	// time to pass.
	acceptPause = 50 * time.Millisecond
)

// A Mux distributes the connections of one TCP listener among several servers, by protocol.
type Mux struct {
	root      net.Listener
	listeners map[Protocol]*protocolListener
	// classify takes a connection and its first byte, and returns the connection to serve, which
	// may be wrapped in TLS, and its protocol.
	classify func(net.Conn, Protocol) (net.Conn, Protocol, error)
}

// New returns a Mux for a daemon's RPC port. The Mux owns l, and secret gives the TLS certificate
// and policy.
func New(l net.Listener, secret auth.Secret) *Mux {
	config := secret.ServerTLS()
	classify := func(conn net.Conn, p Protocol) (net.Conn, Protocol, error) {
		switch {
		case p == handshake:
			return accept(conn, config)
		case p == Transfer || p == IPC: // Hadoop's clients have no TLS, and compat.Gate decides whether to admit them
		case secret.NeedsTLS(conn.RemoteAddr().String()):
			return nil, p, errors.ErrUnsupported
		}
		return conn, p, nil
	}
	return &Mux{root: l, listeners: map[Protocol]*protocolListener{}, classify: classify}
}

// NewHTTP returns a Mux that owns l, and its listeners for HTTP without and with TLS.
func NewHTTP(l net.Listener, config *tls.Config) (m *Mux, plain, secure net.Listener) {
	classify := func(conn net.Conn, p Protocol) (net.Conn, Protocol, error) {
		if p != handshake {
			p = plainHTTP
		}
		return conn, p, nil
	}
	m = &Mux{root: l, listeners: map[Protocol]*protocolListener{}, classify: classify}
	return m, m.Listen(plainHTTP), tls.NewListener(m.Listen(handshake), config)
}

// Listen returns the listener for p. It must be called before Serve.
func (m *Mux) Listen(p Protocol) net.Listener {
	closed := make(chan struct{})
	l := &protocolListener{
		addr:   m.root.Addr(),
		conns:  make(chan net.Conn),
		closed: closed,
		close:  sync.OnceFunc(func() { close(closed) }),
	}
	m.listeners[p] = l
	return l
}

// Serve accepts connections until ctx ends, then closes every listener.
func (m *Mux) Serve(ctx context.Context) error {
	var routers sync.WaitGroup
	defer routers.Wait()
	for _, l := range m.listeners {
		defer l.close()
	}
	defer context.AfterFunc(ctx, func() { _ = m.root.Close() })()

	waiting := unrouted{slots: make(chan struct{}, maxUnrouted)}
	for {
		conn, err := m.root.Accept()
		switch {
		case err == nil:
			ctx, remove := waiting.add(ctx)
			routers.Go(func() {
				defer remove()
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

// route hands conn to the server of its protocol, and reports whether it did.
func (m *Mux) route(ctx context.Context, conn net.Conn) bool {
	ctx, cancel := context.WithTimeout(ctx, routeTimeout)
	defer cancel()
	keep := context.AfterFunc(ctx, func() { _ = conn.Close() })
	first, err := peek(conn)
	routed, p := conn, Protocol(first)
	if err == nil {
		routed, p, err = m.classify(conn, p)
	}
	l := m.listeners[p]
	if !keep() || err != nil || l == nil {
		return false
	}
	select {
	case l.conns <- routed:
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

// A protocolListener is the net.Listener through which one protocol's server gets its connections.
type protocolListener struct {
	addr   net.Addr
	conns  chan net.Conn
	closed <-chan struct{}
	close  func()
}

func (l *protocolListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *protocolListener) Addr() net.Addr { return l.addr }

func (l *protocolListener) Close() error {
	l.close()
	return nil
}
