package portmux

import (
	"context"
	"net"
	"testing"
	"testing/synctest"
	"time"
)

func TestAConnectionWaitsTenSecondsForABusyServer(t *testing.T) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer l.Close()
	peer, err := net.Dial("tcp", l.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	defer peer.Close()
	if _, err := peer.Write([]byte{byte(Shuffle)}); err != nil {
		t.Fatal(err)
	}
	conn, err := l.Accept()
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()

	synctest.Test(t, func(t *testing.T) {
		m, start := New(l, "secret"), time.Now()
		lane := m.Listen(Shuffle)
		if taken := m.route(t.Context(), conn); taken || time.Since(start) != 10*time.Second {
			t.Errorf("after %v, taken is %t", time.Since(start), taken)
		}
		time.AfterFunc(9*time.Second, func() { _, _ = lane.Accept() })
		if !m.route(t.Context(), conn) {
			t.Error("it was not handed to a server that became free")
		}
	})
}

func TestSilentConnectionsGiveWayToANewOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		u, start := unrouted{slots: make(chan struct{}, 2)}, time.Now()
		oldest, remove := u.add(t.Context())
		context.AfterFunc(oldest, remove)
		younger, _ := u.add(t.Context())
		u.add(t.Context())
		if waited := time.Since(start); waited != time.Second || oldest.Err() == nil || younger.Err() != nil {
			t.Errorf("after %s, the oldest has error %v, and the next %v", waited, oldest.Err(), younger.Err())
		}
	})
}
