package namenode

import (
	"context"
	"math/rand/v2"
	"net"
	"sync"
	"testing"
	"time"

	"github.com/tusk/tusk/internal/base/backoff"
	"github.com/tusk/tusk/internal/net/portmux"
)

// A link is a proxy to one address that can delay, hold back or drop traffic, like a faulty
// network.
type link struct {
	net.Listener
	target string

	mu     sync.Mutex
	whole  chan struct{} // closed unless the link is cut
	delay  time.Duration // at most, for each message
	noRaft bool
	conns  context.Context // cancelling it closes the open connections
	reset  context.CancelFunc
}

func newLink(t *testing.T, target string) *link {
	l := &link{Listener: listen(t), target: target, whole: make(chan struct{})}
	close(l.whole)
	l.conns, l.reset = context.WithCancel(context.Background())
	var carriers sync.WaitGroup
	carriers.Go(func() {
		for conn, err := l.Accept(); err == nil; conn, err = l.Accept() {
			carriers.Go(func() { l.serve(t.Context(), conn) })
		}
	})
	t.Cleanup(func() {
		_ = l.Close()
		carriers.Wait()
	})
	return l
}

func (l *link) locked(fn func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	fn()
}

// cut holds back all messages until heal, when they arrive late.
func (l *link) cut() (heal func()) {
	whole := make(chan struct{})
	l.locked(func() { l.whole = whole })
	return func() { close(whole) }
}

// hangUp breaks every connection, and loses what was on its way.
func (l *link) hangUp() {
	l.locked(func() {
		l.reset()
		l.conns, l.reset = context.WithCancel(context.Background())
	})
}

func (l *link) serve(ctx context.Context, near net.Conn) {
	defer near.Close()
	far, err := net.Dial("tcp", l.target)
	if err != nil {
		return
	}
	defer far.Close()
	ctx, end := context.WithCancel(ctx)
	var conns context.Context
	l.locked(func() { conns = l.conns })
	defer context.AfterFunc(conns, end)()
	var ways sync.WaitGroup
	ways.Go(func() { defer end(); l.carry(ctx, far, near, true) })
	ways.Go(func() { defer end(); l.carry(ctx, near, far, false) })
	<-ctx.Done()
	_, _ = near.Close(), far.Close()
	ways.Wait()
}

func (l *link) carry(ctx context.Context, to, from net.Conn, greeting bool) {
	for buf := make([]byte, 32<<10); ; greeting = false {
		n, err := from.Read(buf)
		var whole chan struct{}
		var delay time.Duration
		var noRaft bool
		l.locked(func() { whole, delay, noRaft = l.whole, l.delay, l.noRaft })
		select {
		case <-whole:
		case <-ctx.Done():
		}
		if err != nil || ctx.Err() != nil || greeting && noRaft && buf[0] == byte(portmux.Raft) {
			return
		}
		if delay > 0 && backoff.Sleep(ctx, rand.N(delay)) != nil {
			return
		}
		if _, err := to.Write(buf[:n]); err != nil {
			return
		}
	}
}
