package portmux

import (
	"context"
	"crypto/tls"
	"io"
	"net"
	"time"

	"github.com/tusk/tusk/internal/net/auth"
	"github.com/tusk/tusk/internal/net/loopback"
)

// Dial connects to a daemon's port, through TLS if secret's policy calls for it. The timeout covers the
// handshake too.
//
// Under the default policy, Dial also uses TLS on loopback unless the server runs as root or as this
// process's account. Any account can bind the port of a daemon that is down, and in plain text would be
// sent the credential; TLS makes the server prove first that it belongs to the cluster.
func Dial(ctx context.Context, secret auth.Secret, addr string, timeout time.Duration) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	socket, err := new(net.Dialer).DialContext(ctx, "tcp", addr)
	if err != nil || secret.Policy() == auth.Off || !secret.NeedsTLS(addr) && loopback.IsServerTrusted(socket) {
		return socket, err
	}
	conn := tls.Client(socket, secret.ClientTLS(addr))
	if err := conn.HandshakeContext(ctx); err != nil {
		_ = socket.Close()
		return nil, err
	}
	return &tlsConn{Conn: conn}, nil
}

// Encrypted reports whether a connection from Dial or a Mux uses TLS.
func Encrypted(conn net.Conn) bool {
	_, ok := conn.(*tlsConn)
	return ok
}

// SameMachine reports whether both ends of conn are on one machine, which allows short-circuit
// reads. It reports false under any TLS policy but the default.
func SameMachine(secret auth.Secret, conn net.Conn) bool {
	here, _ := conn.LocalAddr().(*net.TCPAddr)
	there, _ := conn.RemoteAddr().(*net.TCPAddr)
	if secret.Policy() != auth.Remote || here == nil || there == nil {
		return false
	}
	return there.IP.IsLoopback() || there.IP.Equal(here.IP)
}

// A tlsConn is a TLS connection whose handshake is done.
type tlsConn struct {
	*tls.Conn
	unread []byte // the first byte, which the Mux read to find the protocol
}

// accept does the server's side of the TLS handshake, and returns the first byte that the client
// then sends.
func accept(socket net.Conn, config *tls.Config) (net.Conn, Protocol, error) {
	conn := &tlsConn{tls.Server(socket, config), make([]byte, 1)}
	_, err := io.ReadFull(conn.Conn, conn.unread)
	return conn, Protocol(conn.unread[0]), err
}

func (c *tlsConn) Read(p []byte) (int, error) {
	if len(c.unread) == 0 {
		return c.Conn.Read(p)
	}
	n := copy(p, c.unread)
	c.unread = c.unread[n:]
	return n, nil
}

// Close closes the socket without sending TLS's close_notify alert, because sending it would block
// on a frozen peer. Every protocol on the port marks the end of its own messages, so a truncation
// is still noticed.
func (c *tlsConn) Close() error { return c.NetConn().Close() }
