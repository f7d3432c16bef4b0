package datatransfer

import (
	"net"
	"testing"
	"testing/synctest"
	"time"
)

type idleSocket struct {
	net.Conn
	closed bool
}

func (s *idleSocket) Close() error {
	s.closed = true
	return nil
}

func TestPoolClosesAllThatItDoesNotHandOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var pool Pool
		sockets := make([]idleSocket, maxKept+1)
		for i := range sockets {
			pool.put("a", &sockets[i])
		}
		if !sockets[maxKept].closed {
			t.Error("a socket past the limit was left open")
		}
		if pool.take("b") != nil {
			t.Error("got a socket for another address")
		}
		taken := pool.take("a")
		if taken != &sockets[maxKept-1] {
			t.Error("did not get the socket that was kept last")
		}
		time.Sleep(keepFor)
		synctest.Wait()
		for i := range sockets {
			if s := &sockets[i]; s.closed == (s == taken) {
				t.Errorf("socket %d: closed is %t", i, s.closed)
			}
		}
		if pool.take("a") != nil {
			t.Error("got an expired socket")
		}
	})
}
