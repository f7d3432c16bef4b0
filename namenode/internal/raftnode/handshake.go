package raftnode

import (
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"io"
	"net"
	"slices"
	"time"

	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/internal/net/portmux"
)

// A connection between namenodes starts with a handshake, which proves that both ends hold the
// cluster's secret and that the listener has the Raft ID that the dialer wants. A namenode that has
// taken over an address therefore never answers for the namenode that was there before.
//
//	dialer:   'R' | version (1) | nonce (16)
//	listener: version (1) | nonce (16) | MAC("raft listener", the dialer's bytes | nonce | its Raft ID)
//	dialer:   MAC("raft dialer", the same)
//
// If the dialer has another version, the listener sends only its own version and hangs up.
const (
	handshakeVersion = 1
	nonceSize        = 16
	helloSize        = 2 + nonceSize
	listenerPurpose  = "raft listener"
	dialerPurpose    = "raft dialer"

	handshakeTimeout = 2 * time.Second
	maxHandshakes    = 64
)

var errWrongPeer = errors.New("it is another namenode, or has another credential")

func nonce() []byte {
	b := make([]byte, nonceSize)
	_, _ = rand.Read(b) // crypto/rand.Read never fails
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

// acceptHandshake runs the listener's side of the handshake.
func (p *peers) acceptHandshake(conn net.Conn) error {
	if err := conn.SetDeadline(time.Now().Add(handshakeTimeout)); err != nil {
		return err
	}
	hello, err := exchange(conn, nil, helloSize)
	if err != nil {
		return err
	}
	if hello[1] != handshakeVersion {
		_, _ = conn.Write([]byte{handshakeVersion}) // the connection is closed whether or not this arrives
		return errWrongPeer
	}
	mine := nonce()
	signed := slices.Concat(hello, mine, []byte(p.self))
	reply := slices.Concat([]byte{handshakeVersion}, mine, p.secret.Sign(listenerPurpose, signed))
	proof, err := exchange(conn, reply, sha256.Size)
	if err != nil || !p.secret.Signed(dialerPurpose, signed, proof) {
		return errWrongPeer
	}
	return conn.SetDeadline(time.Time{})
}

// dialHandshake runs the dialer's side of the handshake, and fails unless the listener has the
// given Raft ID.
func (p *peers) dialHandshake(conn net.Conn, id string) error {
	if err := conn.SetDeadline(time.Now().Add(handshakeTimeout)); err != nil {
		return err
	}
	hello := append([]byte{byte(portmux.Raft), handshakeVersion}, nonce()...)
	version, err := exchange(conn, hello, 1)
	if err != nil {
		return err
	}
	if version[0] != handshakeVersion {
		return errcode.Unsupported.Errorf("it speaks version %d of the namenodes' protocol and this one %d; "+
			"run the same release on both", version[0], handshakeVersion)
	}
	reply := make([]byte, nonceSize+sha256.Size)
	if _, err := io.ReadFull(conn, reply); err != nil {
		return err
	}
	signed := slices.Concat(hello, reply[:nonceSize], []byte(id))
	if !p.secret.Signed(listenerPurpose, signed, reply[nonceSize:]) {
		return errWrongPeer
	}
	if _, err := conn.Write(p.secret.Sign(dialerPurpose, signed)); err != nil {
		return err
	}
	return conn.SetDeadline(time.Time{})
}
