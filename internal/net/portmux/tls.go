package portmux

import (
	"context"
	"crypto/tls"
	"io"
	"net"
	"time"

	"github.com/tusk/tusk/internal/net/auth"
)

// Dial connects to a daemon's port, through TLS if secret's policy calls for it.
// The timeout covers the handshake too.
func Dial(ctx context.Context, secret auth.Secret, addr string, timeout time.Duration) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	socket, err := new(net.Dialer).DialContext(ctx, "tcp", addr)
	if err != nil || !secret.NeedsTLS(addr) {
		return socket, err
	}
	conn := tls.Client(socket, secret.ClientTLS(addr))
	if err := conn.HandshakeContext(ctx); err != nil {
		_ = socket.Close()
		return nil, err
	}
	return &secured{Conn: conn}, nil
}

// Encrypted reports whether a connection from Dial or a Mux uses TLS.
func Encrypted(conn net.Conn) bool {
	_, ok := conn.(*secured)
	return ok
}

// SameMachine reports whether both ends of conn are on one machine. Only the
// default policy sets such a connection apart from any other.
func SameMachine(secret auth.Secret, conn net.Conn) bool {
	here, _ := conn.LocalAddr().(*net.TCPAddr)
	there, _ := conn.RemoteAddr().(*net.TCPAddr)
	return secret.Policy() == auth.Remote && here != nil && there != nil && (there.IP.IsLoopback() || there.IP.Equal(here.IP))
}

// A secured is a connection whose handshake is done.
type secured struct {
	*tls.Conn
	unread []byte // what the Mux looked at
}

// accept shakes hands, and returns the first byte that the client then sends.
func accept(socket net.Conn, config *tls.Config) (net.Conn, Protocol, error) {
	conn := &secured{tls.Server(socket, config), make([]byte, 1)}
	_, err := io.ReadFull(conn.Conn, conn.unread)
	return conn, Protocol(conn.unread[0]), err
}

func (c *secured) Read(p []byte) (int, error) {
	if len(c.unread) == 0 {
		return c.Conn.Read(p)
	}
	n := copy(p, c.unread)
	c.unread = c.unread[n:]
	return n, nil
}

// Close sends no closing alert, which would wait for a peer that has frozen. Every
// protocol here marks its own end.
func (c *secured) Close() error { return c.NetConn().Close() }
