package portmux

import (
	"context"
	"slices"
	"sync"
	"time"
)

// minUnroutedTime is how long a connection is sure to be given to send its first byte, and to finish any TLS
// handshake.
const minUnroutedTime = time.Second

// unrouted holds the connections that have been accepted but not yet handed to a server. When it is full,
// the oldest gives way to a new one, so that a peer cannot close the port to all others by staying silent.
type unrouted struct {
	slots chan struct{}

	mu sync.Mutex
	// waiting has an entry for each connection whose protocol is not yet known. The oldest comes first, because it is the
	// first to be closed when maxUnrouted connections are waiting.
	waiting []*arrival
}

// An arrival is a connection whose protocol is not yet known: when it was accepted, and the function that closes it to
// make room for a newer connection.
type arrival struct {
	at     time.Time
	cancel context.CancelFunc
}

// add waits until fewer than maxUnrouted connections are waiting to be routed, and counts one more. It returns a
// context that ends if the connection must be closed to make room for a newer one, and a function to call once the
// connection has been routed or closed. Only one goroutine may call add.
func (u *unrouted) add(ctx context.Context) (_ context.Context, remove func()) {
	select {
	case u.slots <- struct{}{}:
	default:
		stop := u.evictOldest()
		u.slots <- struct{}{}
		stop()
	}
	ctx, cancel := context.WithCancel(ctx)
	a := &arrival{time.Now(), cancel}
	u.mu.Lock()
	defer u.mu.Unlock()
	u.waiting = append(u.waiting, a)
	return ctx, func() {
		cancel()
		u.mu.Lock()
		defer u.mu.Unlock()
		i := slices.Index(u.waiting, a)
		u.waiting = slices.Delete(u.waiting, i, i+1)
		<-u.slots
	}
}

// evictOldest arranges to close the oldest unrouted connection once it has waited minUnroutedTime, to make room for a
// new one. Calling stop before then cancels the eviction.
func (u *unrouted) evictOldest() (stop func() bool) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if len(u.waiting) == 0 {
		return func() bool { return false }
	}
	return time.AfterFunc(minUnroutedTime-time.Since(u.waiting[0].at), u.waiting[0].cancel).Stop
}
