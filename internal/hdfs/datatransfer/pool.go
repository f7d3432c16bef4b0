package datatransfer

import (
	"net"
	"slices"
	"sync"
	"time"
)

const (
	// keepFor is well inside the time that a datanode waits for the next request.
	keepFor = 2 * time.Second
	maxKept = 64 // for one address
)

// A Pool keeps the connections of finished writes for a moment, since setting
// one up costs as much as writing a small block. It needs no closing. The zero
// value is ready, and safe for concurrent use; a nil one keeps nothing.
type Pool struct {
	mu   sync.Mutex
	kept map[string][]net.Conn // by address, oldest first
	// expiry closes each of those when its time is up.
	expiry map[net.Conn]*time.Timer
}

// put takes over socket.
func (p *Pool) put(addr string, socket net.Conn) {
	if p == nil {
		_ = socket.Close()
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.kept[addr]) == maxKept {
		_ = socket.Close()
		return
	}
	if p.kept == nil {
		p.kept, p.expiry = map[string][]net.Conn{}, map[net.Conn]*time.Timer{}
	}
	p.kept[addr] = append(p.kept[addr], socket)
	p.expiry[socket] = time.AfterFunc(keepFor, func() { p.expire(addr, socket) })
}

// take returns the connection to addr that was used last, or nil.
func (p *Pool) take(addr string) net.Conn {
	if p == nil {
		return nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if n := len(p.kept[addr]); n > 0 {
		return p.remove(addr, n-1)
	}
	return nil
}

func (p *Pool) expire(addr string, socket net.Conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if i := slices.Index(p.kept[addr], socket); i >= 0 {
		_ = p.remove(addr, i).Close()
	}
}

func (p *Pool) remove(addr string, i int) net.Conn {
	socket := p.kept[addr][i]
	p.expiry[socket].Stop()
	delete(p.expiry, socket)
	if p.kept[addr] = slices.Delete(p.kept[addr], i, i+1); len(p.kept[addr]) == 0 {
		delete(p.kept, addr)
	}
	return socket
}
