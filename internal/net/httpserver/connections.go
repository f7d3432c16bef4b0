package httpserver

import (
	"context"
	"net"
	"net/http"
	"sync"

	"github.com/tusk/tusk/internal/net/connlimit"
)

// connectionLimits bound the connections of each daemon's HTTP address.
var connectionLimits = connlimit.Limits{Total: 4096, PerAddress: 512, Loopback: 2048}

// connections tracks the open connections of an http.Server, and refuses those that exceed connectionLimits.
type connections struct {
	table *connlimit.Table
	open  sync.WaitGroup

	mu       sync.Mutex
	releases map[net.Conn]func()
}

// refusalKey is the context key of the error for a request whose connection exceeds connectionLimits.
type refusalKey struct{}

func newConnections() *connections {
	return &connections{table: connlimit.New("HTTP", connectionLimits), releases: map[net.Conn]func(){}}
}

// admit counts a new connection, and returns the context for its requests.
func (c *connections) admit(ctx context.Context, conn net.Conn) context.Context {
	slot := c.table.Admit(conn)
	c.open.Add(1)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.releases[conn] = slot.Release
	return context.WithValue(ctx, refusalKey{}, slot.Refusal)
}

// observe is the ConnState hook of the http.Server. It stops counting a connection that is closed or hijacked.
func (c *connections) observe(conn net.Conn, state http.ConnState) {
	if state != http.StateClosed && state != http.StateHijacked {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.releases[conn]()
	delete(c.releases, conn)
	c.open.Done()
}

// refusePastLimit answers a request with 503, and disconnects, if the request's connection exceeds connectionLimits.
func refusePastLimit(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		refusal, refused := r.Context().Value(refusalKey{}).(error)
		if !refused {
			next.ServeHTTP(w, r)
			return
		}
		w.Header().Set("Connection", "close")
		w.Header().Set("Retry-After", "1")
		http.Error(w, refusal.Error(), http.StatusServiceUnavailable)
	})
}
